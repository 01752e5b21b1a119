// The timestamped log: pauses unfolded into their moments, among the other events.
#pragma once

#include "report/run.h"

// The first MOMENT_COUNT are the moments of a pause, and the next EVENT_COUNT the event records.
enum log_kind {
    LOG_EVENT = MOMENT_COUNT,
    LOG_PROCESS_FOUND = LOG_EVENT + EVENT_COUNT,
    LOG_PROCESS_ENDED,
    LOG_DETACHED,
    LOG_PAUSES_LOST,
    LOG_KIND_COUNT,
};

struct log_name {
    const char *id, *words;
};

extern const struct log_name log_names[LOG_KIND_COUNT];

struct log_entry {
    const struct process *process;
    int64_t at_ns, tid, thread_cpu_ns;
    int64_t amount; // of a release, the pause's duration; of a collection's end, the heap in use
    uint32_t order;
    uint8_t kind;
    uint8_t cause; // of a request; CAUSE_COUNT if unknown
};

// All zeroes is empty. Set the limit first.
struct event_log {
    size_t limit, seen;
    LIST(struct log_entry) entries; // the earliest, in order once finished
};

void event_log_add(struct event_log *log, const struct run *run, const struct process *process,
                   const struct record *record);
void event_log_finish(struct event_log *log);

// When a moment of a pause came, from its request; unknown if it did not.
int64_t moment_offset_ns(const struct pause_record *pause, enum moment moment);
