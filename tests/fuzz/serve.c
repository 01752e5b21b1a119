// Text as a listen address, a list of labels, and a process's name and cgroup on their way into
// the metrics, where it must stay inside its quotes.
// Seeds: tests/fuzz/serve.seeds/*
#include "base/text.h"
#include "serve/listener.h"
#include "serve/metrics.h"

#include <regex.h>
#include <string.h>

#define LABEL "[a-z]+=\"([^\"\\\\]|\\\\[\"\\\\])+\""

static void check_lines(char *text)
{
    static regex_t series;

    if (!series.re_nsub &&
        regcomp(&series, "^polyml_[a-z_]+(\\{" LABEL "(," LABEL ")*\\})? [0-9]+$", REG_EXTENDED) !=
            0)
        abort();
    for (char *line; (line = strtok_r(NULL, "\n", &text));) {
        AUTO_FREE char *printable = text_printable(line, strlen(line));
        if (strcmp(printable, line) != 0 ||
            (text_starts_with(line, "polyml_processes{") && regexec(&series, line, 0, NULL, 0)))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(labeller_release) struct labeller labeller = {.in_use = {true, true, true, true}};
    CLEANUP(fleet_release) struct fleet fleet = {.max_groups = 1};
    AUTO_FREE char *text = text_printable((const char *)data, size);
    AUTO_FREE char *metrics = NULL;
    struct addrinfo *address;
    struct record record;

    if (listener_parse(text, &address) == 0)
        freeaddrinfo(address);
    labeller_choose(&labeller, text);
    record_init(&record, RECORD_PROCESS);
    record.pid = 1;
    record.process.name = record.process.cgroup = text;

    struct labels labels = labels_of(&labeller, &record.process);
    fleet_admit(&fleet, &record, &labels);

    CLEANUP(fleet_snapshot_release) struct fleet_snapshot snapshot = fleet_snapshot(&fleet, 1);
    FILE *out = open_memstream(&metrics, &size);
    metrics_write(out, &snapshot, &(struct agent_figures){0});
    fclose(out);
    check_lines(metrics);
    return 0;
}
