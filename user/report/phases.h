// The run as alternating mutator and GC phases.
#pragma once

#include "report/run.h"

enum counter {
    COUNTER_TIME,
    COUNTER_CPU,
    COUNTER_WAIT,
    COUNTER_SWITCHES,
    COUNTER_MINOR_FAULTS,
    COUNTER_MAJOR_FAULTS,
    COUNTER_COUNT,
};

// A mutator phase and the pause that ends it. The last of a process has no pause.
struct phase_pair {
    const struct process *process;
    int64_t number;   // from 1 in each process
    int64_t start_ns; // of the pause; unknown if there is none
    int64_t mutator[COUNTER_COUNT], safepoint_ns, gc[COUNTER_COUNT];
    int64_t allocated_bytes;
    int64_t kind, cause;
    bool estimated;  // the mutator phase is selected only in part
    bool incomplete; // lost pauses lie in it
};

struct process_phases {
    int64_t count;
    struct phase_pair sum;
};

// All zeroes is empty. Set the limit first: it is on the pairs kept, not on those in the total.
struct phases {
    size_t limit, seen;
    LIST(struct phase_pair) pairs; // by process and number, once finished
    LIST(struct process_phases) by_process;
    struct phase_pair total;
};

void phases_add(struct phases *phases, const struct process *process, const struct record *record);
void phases_finish(struct phases *phases, const struct run *run);
void phases_release(struct phases *phases);
