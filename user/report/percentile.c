#include "report/percentile.h"

#include "base/memory.h"
#include "base/units.h"

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

    return (a > b) - (a < b);
}

void sort_integers(int64_t *values, size_t count)
{
    if (count)
        qsort(values, count, sizeof *values, ascending);
}

int64_t percentile(const int64_t *sorted, size_t count, int per_mille)
{
    size_t rank = (count * per_mille + 999) / 1000;

    return count ? sorted[MAX(rank, 1) - 1] : UNKNOWN;
}

struct distribution distribution_of(int64_t *values, size_t count)
{
    int64_t total = 0;

    sort_integers(values, count);
    for (size_t i = 0; i < count; i++)
        total = known_sum(total, values[i]);
    return (struct distribution){
        .count = count,
        .total = total,
        .p50 = percentile(values, count, 500),
        .p90 = percentile(values, count, 900),
        .p99 = percentile(values, count, 990),
        .p999 = percentile(values, count, 999),
        .max = percentile(values, count, 1000),
    };
}
