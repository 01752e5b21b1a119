// The metrics, described once, in Prometheus's text format.
#pragma once

#include "serve/fleet.h"

enum loss_kind {
    LOSS_EVENTS,
    LOSS_PROCESSES,
    LOSS_THREADS,
    LOSS_SAMPLES,
    LOSS_RECORDS,
    LOSS_KIND_COUNT,
};

// The agent's own state, in the units of records; UNKNOWN for what is switched off.
struct agent_figures {
    int64_t has_bpf, runtimes, began_us, sampled_us, cpu_ns, rss_bytes, descriptors;
    int64_t lost[LOSS_KIND_COUNT], recording_bytes;
};

void metrics_write(FILE *out, const struct fleet_snapshot *fleet,
                   const struct agent_figures *agent);
