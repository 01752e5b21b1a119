// Minimum mutator utilisation: the least share of any window that lies outside pauses.
#pragma once

#include "report/run.h"

// The most paused time in any window of this length that lies within one span. Unknown if no span
// is that long. Both lists are in order and without overlaps, and each pause lies in a span.
int64_t most_paused_ns(const struct span *spans, size_t span_count,
                       const struct brief_pause *pauses, size_t pause_count, int64_t window_ns);
