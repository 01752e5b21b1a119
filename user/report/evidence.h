// What the advice needs to know about a process's pauses, beyond its totals.
#pragma once

#include "report/run.h"

struct live_data {
    int64_t at_ns, bytes;
};

struct straggler {
    int64_t tid, pauses, wait_ns;
};

// All zeroes is empty.
struct evidence {
    int64_t forced_count, forced_ns; // collections that allocation forced, less any sharing pass
    int64_t sharing_count, sharing_ns, shared_bytes, sharing_input_bytes;
    int64_t straggler_ns, max_straggler_ns;
    int64_t starved_ns, throttled_ns, wait_ns; // the second is the part of the first due to a quota
    int64_t paging_ns, gc_major_faults;
    struct map stragglers, rivals;
    LIST(struct live_data) live; // after major collections, thinned if there are very many
    size_t majors, live_stride;
    struct live_data last_live;
    int64_t last_used_bytes; // after the latest collection of any kind
};

void evidence_add(struct evidence *evidence, const struct process *process,
                  const struct pause_record *pause);
void evidence_release(struct evidence *evidence);
