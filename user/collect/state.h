// The collector's state, shared by the files that make it up.
#pragma once

#include "collect/followed.h"
#include "proc/proc.h"

struct collector {
    struct collector_options options;
    struct sink sink;
    struct kernel *kernel; // NULL without BPF
    char *no_kernel_because;
    struct profiler *profiler; // NULL without --profile
    struct runtimes runtimes;
    struct map processes; // of struct followed, by key
    struct map said;      // notices that have been given
    pid_list candidates;  // to be looked at after the ring buffer has been drained
    struct losses losses; // as last reported
    bool polling;         // the timer is set for it
    int epoll, timer, lease_signals;
    int64_t began_since_boot_ns, next_sample_ns;
};

// discovery.c: from a PID or a file to a process that is followed.
int discover_at_start(struct collector *collector);
int discover_by_scan(struct collector *collector);
int discover_candidates(struct collector *collector);

// roster.c: the processes that are followed, from their process record to their summary.
int roster_on_message(void *collector, void *message, size_t size);
int roster_adopt_unannounced(struct collector *collector);
int roster_adopt_without_kernel(struct collector *collector, struct target *target,
                                struct runtime *runtime, const struct proc_stat *stat);
struct followed *roster_find_pid(const struct collector *collector, pid_t pid);
int roster_sample(struct collector *collector, struct followed *followed);
int roster_report_threads(struct collector *collector, bool all);
int roster_end(struct collector *collector, struct followed *followed, enum ending ended);
