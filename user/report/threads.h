// Time in each state, by thread and by role.
#pragma once

#include "report/run.h"

struct thread_figures {
    const struct process *process; // NULL for a role
    int64_t count;                 // of threads, for a role
    struct thread_record totals;
    int64_t requests, last_to_stop; // pauses
    bool recorded;                  // it has had a thread record
};

// All zeroes is empty.
struct threads {
    LIST(struct thread_figures *) all; // by time on a CPU, once finished
    struct map current;
    struct thread_figures roles[ROLE_COUNT + 1]; // the last is for an unknown role
};

void threads_add(struct threads *threads, const struct process *process,
                 const struct record *record);
void threads_finish(struct threads *threads);
void threads_release(struct threads *threads);
