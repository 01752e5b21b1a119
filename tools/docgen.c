// Writes the manual, the shell completion and the field reference from the program's own tables.
#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "record/fields.h"

#include <string.h>

static void print_roff(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        const char *escape = *text == '-' ? "\\-" : *text == '\\' ? "\\e" : NULL;
        if (*text == '\'')
            escape = "\\(aq";
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
}

static void print_roff_lines(const char *prefix, const char *const *lines)
{
    puts(".PP\n.RS 4\n.nf");
    for (; *lines; lines++) {
        print_roff(prefix);
        print_roff(*lines);
        putchar('\n');
    }
    puts(".fi\n.RE");
}

static void print_roff_option(const struct option_spec *option)
{
    AUTO_FREE char *choices = option->choices ? text_join(option->choices, ", ") : NULL;

    fputs(".TP\n\\fB", stdout);
    if (option->letter)
        printf("\\-%c, ", option->letter);
    print_roff("--");
    print_roff(option->name);
    printf("\\fR \\fI%s\\fR\n", option->argument ?: "");
    print_roff(option->help);
    if (choices)
        printf(": %s", choices);
    putchar('\n');
}

static void print_roff_command(const struct command *command)
{
    printf(".SS %s\n", command->name ?: "Collecting");
    print_roff(command->summary);
    puts(".");
    print_roff_lines("polystat-bpf ", command->usage);
    FOR_EACH_OPTION (option, command)
        print_roff_option(option);
    puts(".PP\nExamples:");
    print_roff_lines("", command->examples);
}

// Copies the template on standard input, with the commands in place of the line @COMMANDS@.
static void print_manual(void)
{
    char line[1024];

    puts(".TH POLYSTAT\\-BPF 8 \"\" \"polystat\\-bpf " POLYSTAT_VERSION "\"");
    while (fgets(line, sizeof line, stdin)) {
        if (strcmp(line, "@COMMANDS@\n") != 0) {
            fputs(line, stdout);
            continue;
        }
        for (size_t i = 0; i < COMMAND_COUNT; i++)
            print_roff_command(commands[i]);
    }
}

static void print_completion_case(const struct command *command)
{
    printf("    %s)\n        words='--help", command->name ?: "*");
    FOR_EACH_OPTION (option, command)
        printf(" --%s", option->name);
    puts("'\n        case $3 in");
    FOR_EACH_OPTION (option, command) {
        AUTO_FREE char *choices = option->choices ? text_join(option->choices, " ") : NULL;
        if (choices)
            printf("        --%s) words='%s' ;;\n", option->name, choices);
    }
    puts("        *) [[ $2 == -* ]] || words= ;;\n        esac\n        ;;");
}

static void print_completion(void)
{
    puts("# bash completion for polystat-bpf\n_polystat_bpf() {\n    local words\n"
         "    case ${COMP_WORDS[1]} in");
    for (size_t i = COMMAND_COUNT; i-- > 0;)
        print_completion_case(commands[i]);
    fputs("    esac\n    ((COMP_CWORD == 1)) && words+='", stdout);
    for (size_t i = 1; i < COMMAND_COUNT; i++)
        printf(" %s", commands[i]->name);
    puts("'\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
         "complete -o default -F _polystat_bpf polystat-bpf");
}

struct printed_table {
    const struct field *fields;
    const char *record, *name;
};

// A table that recurs is printed once.
static LIST(struct printed_table) printed;

static const struct printed_table *printed_before(const struct field *fields, const char *record,
                                                  const char *name)
{
    FOR_EACH (table, printed)
        if (table->fields == fields)
            return table;
    *LIST_ADD(printed) = (struct printed_table){fields, record, name};
    return NULL;
}

static void print_fields(const struct field *fields, const char *record, const char *prefix)
{
    static const char *const type_names[] = {
        [FIELD_INTEGER] = "integer", [FIELD_TIME] = "time",  [FIELD_FLAG] = "boolean",
        [FIELD_CHOICE] = "text",     [FIELD_TEXT] = "text",  [FIELD_OBJECT] = "object",
        [FIELD_ARRAY] = "array",     [FIELD_LIST] = "array", [FIELD_OTHERS] = "integer",
    };

    FOR_EACH_FIELD (field, fields) {
        const struct field *inner =
            field->type == FIELD_LIST ? field->fields->fields : field->fields;
        if (field->type == FIELD_INLINE) {
            if (inner == totals_fields && printed_before(inner, record, field->name))
                puts("| | | The totals of a `sample`, from `observed_ns` to `lost_events` |");
            else
                print_fields(inner, record, prefix);
            continue;
        }

        const struct printed_table *same =
            inner ? printed_before(inner, record, field->name) : NULL;
        AUTO_FREE char *choices = field->choices ? text_join(field->choices, "`, `") : NULL;
        printf("| `%s%s` | %s | %s", prefix, field->name, type_names[field->type], field->help);
        if (choices)
            printf(". One of `%s`", choices);
        if (same)
            printf(". Fields as in `%s` of a `%s`", same->name, same->record);
        puts(" |");
        if (inner && !same) {
            AUTO_FREE char *path = xformat("%s%s.", prefix, field->name);
            print_fields(inner, record, path);
        }
    }
}

static void print_reference(void)
{
    puts("# Record fields\n\n"
         "<!-- Written by `make docs` from user/record/fields.c. -->\n\n"
         "A recording and `--format json` are JSON Lines: one object a line, named by its `type`.\n"
         "Times are Unix seconds with microseconds. Durations are nanoseconds from the monotonic\n"
         "clock. What was not measured is `null` or absent, never 0. Skip types and fields that\n"
         "you do not know: later versions add some. In text that a process controls, control\n"
         "characters and bytes that are not UTF-8 stand as `\\xNN`.");
    for (size_t i = 0; i < RECORD_TYPE_COUNT; i++) {
        const struct record_schema *schema = &record_schemas[i];
        printf("\n## %s\n\n%s\n\n| Field | Type | Meaning |\n|---|---|---|\n", schema->name,
               schema->help);
        print_fields(schema->fields, schema->name, "");
    }
}

int main(int argc, char **argv)
{
    static void (*const printers[])(void) = {print_manual, print_completion, print_reference};
    int which =
        argc == 2 ? text_index((const char *[]){"man", "completion", "fields", NULL}, argv[1]) : -1;

    if (which < 0) {
        notice("usage: docgen man|completion|fields");
        return EXIT_ERROR;
    }
    printers[which]();
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_OK : EXIT_ERROR;
}
