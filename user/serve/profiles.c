#include "serve/profiles.h"

#define MOST_STACKS 8192
// A full profile shows nothing new, so it starts afresh once it is this old.
#define FULL_PROFILE_KEPT_US (3600 * US_PER_S)

struct stack_table profiles_table(enum profile_kind kind)
{
    return (struct stack_table){.kind = kind, .most_stacks = MOST_STACKS};
}

void profiles_add(struct profiles *profiles, const struct record *record,
                  const struct labels *labels)
{
    struct stack_table *allocation = &profiles->allocation;
    struct stack_label list[LABEL_COUNT + 1] = {0}, *end = list;

    for (size_t label = 0; labels && label < LABEL_COUNT; label++)
        if (labels->values[label][0])
            *end++ = (struct stack_label){label_names[label], labels->values[label]};
    if (map_count(&allocation->stacks) >= MOST_STACKS &&
        record->time_us - allocation->from_us > FULL_PROFILE_KEPT_US)
        stack_table_clear(allocation);
    stack_table_add(allocation, record, list);
    for (size_t i = 0; i < MAX_WINDOWS; i++)
        if (profiles->windows[i])
            stack_table_add(profiles->windows[i], record, list);
    profiles->lost_samples += MAX(record->profile.lost_samples, 0);
}

static bool replace_window(struct profiles *profiles, const struct stack_table *old,
                           struct stack_table *new)
{
    for (size_t i = 0; i < MAX_WINDOWS; i++) {
        if (profiles->windows[i] == old) {
            profiles->windows[i] = new;
            return true;
        }
    }
    return false;
}

bool profiles_open_window(struct profiles *profiles, struct stack_table *window)
{
    return replace_window(profiles, NULL, window);
}

void profiles_close_window(struct profiles *profiles, const struct stack_table *window)
{
    replace_window(profiles, window, NULL);
}

struct stack_table profiles_allocation_so_far(const struct profiles *profiles)
{
    const struct stack_table *from = &profiles->allocation;
    struct stack_table copy = {.kind = from->kind,
                               .lost_samples = from->lost_samples,
                               .from_us = from->from_us,
                               .to_us = from->to_us};

    FOR_EACH (name, from->names)
        stack_table_name(&copy, *name);
    MAP_FOR_EACH (struct merged_stack, stack, from->stacks)
        stack_table_add_stack(&copy, stack->frames, stack->depth, stack->amount, stack->labels);
    return copy;
}
