#include "base/text.h"
#include "cli/commands.h"
#include "record/json.h"
#include "runtime/stats_block.h"

#include <string.h>

// A block's length has two bytes.
#define MAX_BLOCK_BYTES (4 + 0xffff)

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
};

static int format;

static const struct option_spec options[] = {
    {"format", 0, "FORMAT", "how to print it", option_choice, &format,
     .choices = (const char *[]){"text", "json", NULL}},
    {0},
};

static const char *const unit_names[] = {"count", "bytes", "microseconds"};

static void print_text(const statistic_list *statistics)
{
    printf("%3s  %-22s %20s  %s\n", "ID", "NAME", "VALUE", "UNIT");
    FOR_EACH (statistic, *statistics) {
        AUTO_FREE char *name = text_printable(statistic->name, statistic->name_length);
        printf("%3s  %-22s %20s  %s\n", format_count(statistic->id).text, name,
               format_count(statistic->value).text, unit_names[statistic->unit]);
    }
}

static void print_json(const statistic_list *statistics)
{
    AUTO_JSON json_object *all = must_allocate(json_object_new_array());

    FOR_EACH (statistic, *statistics) {
        AUTO_FREE char *name = text_printable(statistic->name, statistic->name_length);
        json_object *entry = must_allocate(json_object_new_object());
        json_object_object_add(entry, "id", json_object_new_int64(statistic->id));
        json_object_object_add(entry, "name", json_object_new_string(name));
        json_object_object_add(entry, "value",
                               known(statistic->value) ? json_object_new_int64(statistic->value)
                                                       : NULL);
        json_object_object_add(entry, "unit", json_object_new_string(unit_names[statistic->unit]));
        json_object_array_add(all, entry);
    }
    puts(json_object_to_json_string_ext(all, JSON_ONE_LINE));
}

static int decode(const struct arguments *arguments)
{
    const char *path = arguments->operands[0];
    AUTO_FCLOSE FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    AUTO_FREE uint8_t *block = xcalloc(MAX_BLOCK_BYTES, 1);
    size_t size = file ? fread(block, 1, MAX_BLOCK_BYTES, file) : 0;
    statistic_list statistics = {0};

    if (!file || ferror(file))
        return fail("cannot read %s: %m", path);

    int result = stats_block_decode(block, size, &statistics);
    AUTO_FREE void *items = statistics.items;
    if (result < 0)
        return fail("%s is not a whole statistics block: %s; copy the file poly-stats-PID while "
                    "its process runs",
                    path, error_message());
    (format == FORMAT_JSON ? print_json : print_text)(&statistics);
    return EXIT_OK;
}

const struct command decode_command = {
    .name = "decode",
    .summary = "Print a saved statistics block",
    .usage = (const char *[]){"decode FILE [--format text|json]", NULL},
    .options = (const struct option_spec *[]){options, NULL},
    .examples = (const char *[]){"polystat-bpf decode ~/.polyml/poly-stats-4242", NULL},
    .least_operands = 1,
    .most_operands = 1,
    .run = decode,
};
