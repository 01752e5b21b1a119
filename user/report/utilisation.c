#include "report/utilisation.h"

static int64_t end_of(const struct brief_pause *pause)
{
    return pause->start_ns + pause->duration_ns;
}

// Sliding a window's start back out of a pause, or forward out of a gap, never loses paused time.
// So the worst window starts with a pause, or else ends with the span.
static int64_t most_in_span(struct span span, const struct brief_pause *pauses, size_t count,
                            int64_t window_ns)
{
    uint64_t touched_ns = 0; // the whole of pauses [first, next), which are those in the window
    int64_t most = 0;

    for (size_t i = 0, first = 0, next = 0; i < count; i++) {
        int64_t start_ns = MIN(pauses[i].start_ns, span.end_ns - window_ns);
        int64_t end_ns = start_ns + window_ns;
        while (next < count && pauses[next].start_ns < end_ns)
            touched_ns += pauses[next++].duration_ns;
        while (first < next && end_of(&pauses[first]) <= start_ns)
            touched_ns -= pauses[first++].duration_ns;
        if (first == next)
            continue;

        uint64_t inside_ns = touched_ns - MAX(0, start_ns - pauses[first].start_ns) -
                             MAX(0, end_of(&pauses[next - 1]) - end_ns);
        most = MAX(most, (int64_t)MIN(inside_ns, (uint64_t)window_ns));
    }
    return most;
}

int64_t most_paused_ns(const struct span *spans, size_t span_count,
                       const struct brief_pause *pauses, size_t pause_count, int64_t window_ns)
{
    int64_t most = UNKNOWN;

    for (size_t i = 0, next = 0; i < span_count; i++) {
        size_t first = next;
        while (next < pause_count && pauses[next].start_ns <= spans[i].end_ns)
            next++;
        if (spans[i].end_ns - spans[i].start_ns < window_ns)
            continue;

        int64_t paused =
            next > first ? most_in_span(spans[i], pauses + first, next - first, window_ns) : 0;
        most = MAX(most, paused);
    }
    return most;
}
