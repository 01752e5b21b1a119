// The longest pauses, and what held up all of them.
#pragma once

#include "report/explain.h"

struct long_pause {
    const struct process *process;
    int64_t start_ns, time_us;
    struct pause_record pause; // owns the rival's name
};

struct reason_total {
    int64_t count, total_ns;
};

// All zeroes is empty. Set the limit first.
struct longest {
    size_t limit, seen;
    LIST(struct long_pause) pauses; // longest first, once finished
    struct reason_total reasons[REASON_COUNT];
    struct map rival_totals;
    LIST(const struct rival_total *) rivals; // worst first, once finished
    int64_t to_beat_ns;
};

void longest_add(struct longest *longest, const struct process *process,
                 const struct record *record);
void longest_finish(struct longest *longest);
void longest_release(struct longest *longest);
