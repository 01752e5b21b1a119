// Profiles for other tools: folded stacks and pprof.
#include "profile/pprof.h"
#include "render/profile_parts.h"

#include <inttypes.h>
#include <string.h>

static int start(void *state, const struct view_request *request)
{
    (void)request;
    ((struct stack_table *)state)->kind = chosen_profile();
    return 0;
}

static int add(void *state, const struct process *process, const struct record *record)
{
    (void)process;
    stack_table_add(state, record, NULL);
    return 0;
}

static int add_with_labels(void *state, const struct process *process, const struct record *record)
{
    if (record->type != RECORD_PROFILE)
        return 0;

    AUTO_FREE char *pid = xformat("%" PRId64, process->pid);
    const char *name = process->record.name;
    stack_table_add(state, record,
                    (struct stack_label[]){{"pid", pid}, {name ? "name" : NULL, name}, {0}});
    return 0;
}

static void release(void *state)
{
    stack_table_clear(state);
}

// Neither format has a place where its readers would see these.
static int check(const struct stack_table *table, const struct view_request *request)
{
    if (require_profile(request, table->records) < 0)
        return -1;
    if (table->lost_samples)
        notice("warning: %" PRId64 " samples were lost", table->lost_samples);
    if (!table->total.samples)
        notice("warning: the profile is empty, as nothing was sampled in the selected time");
    else if (table->kind == PROFILE_ALLOCATION)
        notice("the allocation profile is an estimate, from %" PRId64 " collections",
               table->total.samples);
    return 0;
}

static int compare_stacks(const void *left, const void *right, void *names)
{
    const struct merged_stack *a = *(struct merged_stack *const *)left,
                              *b = *(struct merged_stack *const *)right;

    for (size_t i = 0; i < a->depth && i < b->depth; i++)
        if (a->frames[i] != b->frames[i])
            return strcmp(((char **)names)[a->frames[i]], ((char **)names)[b->frames[i]]);
    return (a->depth > b->depth) - (a->depth < b->depth);
}

static void write_frame(const char *name, FILE *out)
{
    for (const char *separator; (separator = strchr(name, ';')); name = separator + 1)
        fprintf(out, "%.*s\\x3b", (int)(separator - name), name);
    fputs(name, out);
}

static int finish_folded(void *state, const struct view_request *request)
{
    const struct stack_table *table = state;
    AUTO_FREE const struct merged_stack **stacks =
        xcalloc(map_count(&table->stacks) + 1, sizeof *stacks);
    size_t count = 0;

    if (check(table, request) < 0)
        return -1;
    MAP_FOR_EACH (struct merged_stack, stack, table->stacks)
        stacks[count++] = stack;
    qsort_r(stacks, count, sizeof *stacks, compare_stacks, table->names.items);
    for (const struct merged_stack **stack = stacks; *stack; stack++) {
        for (size_t i = 0; i < (*stack)->depth; i++) {
            fputs(i ? ";" : "", request->out);
            write_frame(table->names.items[(*stack)->frames[i]], request->out);
        }
        fprintf(request->out, " %" PRId64 "\n",
                table->kind == PROFILE_CPU ? (*stack)->amount.samples : (*stack)->amount.weight);
    }
    return 0;
}

static int finish_pprof(void *state, const struct view_request *request)
{
    size_t size;

    if (check(state, request) < 0)
        return -1;

    AUTO_FREE void *bytes = pprof_encode(state, &size);
    fwrite(bytes, 1, size, request->out);
    return 0;
}

const struct export_format folded_export = {
    {"folded", profile_kind_options, sizeof(struct stack_table), start, add, release},
    .finish = finish_folded,
};

const struct export_format pprof_export = {
    {"pprof", profile_kind_options, sizeof(struct stack_table), start, add_with_labels, release},
    .binary = true,
    .finish = finish_pprof,
};
