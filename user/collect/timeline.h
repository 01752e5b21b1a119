// The kernel stamps with the monotonic clock; records carry Unix time. The offset between them is
// read once, so that a step of the system clock cannot reorder a recording.
#pragma once

#include "base/units.h"

static inline int64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

int64_t unix_us(int64_t monotonic_ns);
int64_t unix_us_since_boot(int64_t boottime_ns);
