// Percentiles by nearest rank: always a value that occurred.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Everything but the count and total is unknown when there are no values.
struct distribution {
    int64_t count, total, p50, p90, p99, p999, max;
};

void sort_integers(int64_t *values, size_t count);

// The smallest value that at least `per_mille` thousandths of the values do not exceed.
int64_t percentile(const int64_t *sorted, size_t count, int per_mille);

// Sorts the values.
struct distribution distribution_of(int64_t *values, size_t count);
