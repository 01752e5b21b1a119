// The agent: the collector's loop in one thread, and what the threads that serve requests ask of
// it. They share one lock, which is held only to add a record or take a copy.
#pragma once

#include "collect/collector.h"
#include "profile/stack_table.h"
#include "serve/labels.h"

struct agent_options {
    struct labeller labeller;
    int64_t max_groups, max_pids; // no series for single processes if max_pids is 0
    const char *directory;        // for recordings; may be NULL
    int64_t max_recording_bytes;
};

struct agent;

// Call it before starting threads.
int agent_open(const struct agent_options *options, const struct collector_options *collecting,
               struct agent **agent);
// Collects until a signal asks us to stop.
int agent_run(struct agent *agent);
// Only after every other thread has ended.
void agent_close(struct agent *agent);

// The rest is for any thread.

void agent_write_metrics(struct agent *agent, FILE *out);
bool agent_is_collecting(struct agent *agent);
bool agent_is_profiling(const struct agent *agent);

// Gathers a profile for `duration_ns`, or until `client` hangs up or the agent stops. False if
// too many are being gathered. The caller clears `table`.
bool agent_gather_profile(struct agent *agent, enum profile_kind kind, int64_t duration_ns,
                          int client, struct stack_table *table);
struct stack_table agent_allocation_so_far(struct agent *agent);
