#include "report/totals.h"

#include "record/fields.h"

#include <math.h>

#define MEMBER_COUNT (sizeof(struct totals) / sizeof(int64_t))
#define MEMBER(name) (offsetof(struct totals, name) / sizeof(int64_t))

// Every other member only grows, by adding.
static const bool is_level[MEMBER_COUNT] = {
    [MEMBER(max_pause_ns)] = true,
    [MEMBER(peak_heap_bytes)] = true,
    [MEMBER(live_bytes)] = true,
    [MEMBER(peak_live_bytes)] = true,
};

static int64_t *members(const struct totals *totals)
{
    return (int64_t *)totals;
}

int64_t scale(int64_t value, double factor)
{
    if (!known(value) || factor == 1)
        return value;
    return fabs(value * factor) < 0x1p62 ? llround(value * factor) : UNKNOWN;
}

int64_t per_second(int64_t amount, int64_t ns)
{
    return ns > 0 ? scale(amount, (double)NS_PER_S / ns) : UNKNOWN;
}

void totals_clear(struct totals *totals)
{
    schema_clear(totals_fields, totals);
}

void totals_add(struct totals *sum, const struct totals *more)
{
    for (size_t i = 0; i < MEMBER_COUNT; i++)
        (is_level[i] ? raise_to : accumulate)(&members(sum)[i], members(more)[i]);
}

void totals_add_growth(struct totals *sum, struct totals *last, const struct totals *now,
                       double share)
{
    for (size_t i = 0; i < MEMBER_COUNT; i++) {
        int64_t value = members(now)[i];
        if (!known(value))
            continue;
        if (!is_level[i])
            accumulate(&members(sum)[i],
                       scale(known_difference(value, or_zero(members(last)[i])), share));
        members(last)[i] = value;
    }
}

static void count_in_histogram(int64_t histogram[HISTOGRAM_BUCKETS], int64_t ns)
{
    unsigned bucket = 0;

    if (ns < 0)
        return;
    while (bucket < HISTOGRAM_BUCKETS - 1 && (uint64_t)ns > histogram_bound_ns(bucket))
        bucket++;
    accumulate(&histogram[bucket], 1);
}

void totals_add_pause(struct totals *sum, const struct pause_record *pause)
{
    accumulate(&sum->pause_count, 1);
    accumulate(&sum->minor_count, pause->kind == KIND_MINOR || pause->escalated == true);
    accumulate(&sum->major_count, pause->kind == KIND_MAJOR);
    accumulate(&sum->out_of_store_count, pause->out_of_store == true);
    accumulate(&sum->pause_ns, pause->duration_ns);
    accumulate(&sum->safepoint_ns, pause->safepoint_ns);
    accumulate(&sum->gc_ns, pause->gc_ns);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        accumulate(&sum->phase_ns[phase], pause->phase_ns[phase]);
    count_in_histogram(sum->pause_histogram, pause->duration_ns);
    count_in_histogram(sum->safepoint_histogram, pause->safepoint_ns);
    accumulate(&sum->promoted_bytes, pause->promoted_bytes);
    accumulate(&sum->shared_bytes, pause->shared_bytes);
    accumulate(&sum->gc_cpu_ns, pause->gc.cpu_ns);
    accumulate(&sum->gc_runqueue_wait_ns, pause->gc.runqueue_wait_ns);
    raise_to(&sum->max_pause_ns, pause->duration_ns);
    raise_to(&sum->peak_heap_bytes, MAX(pause->heap_before_bytes, pause->heap_after_bytes));
    if (pause->kind == KIND_MAJOR && known(pause->used_after_bytes)) {
        sum->live_bytes = pause->used_after_bytes;
        raise_to(&sum->peak_live_bytes, sum->live_bytes);
    }
}

void totals_forget_pauses(struct totals *totals)
{
    for (size_t i = 0; i < MEMBER_COUNT; i++) {
        bool of_pauses = (i >= MEMBER(minor_count) && i <= MEMBER(shared_bytes) &&
                          i != MEMBER(allocated_bytes)) ||
                         i == MEMBER(gc_cpu_ns) || i == MEMBER(gc_runqueue_wait_ns);
        if (of_pauses && known(members(totals)[i]))
            members(totals)[i] = 0;
    }
}

void totals_merge(struct totals *totals, const struct totals *from_pauses, bool prefer_pauses)
{
    for (size_t i = 0; i < MEMBER_COUNT; i++) {
        int64_t value = members(from_pauses)[i];
        if (known(value) && (prefer_pauses || !known(members(totals)[i])))
            members(totals)[i] = value;
        else if (is_level[i] && i != MEMBER(live_bytes))
            raise_to(&members(totals)[i], value);
    }
}
