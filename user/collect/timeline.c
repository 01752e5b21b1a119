#include "collect/timeline.h"

static int64_t monotonic_offset, boottime_offset;

__attribute__((constructor)) static void read_offsets(void)
{
    monotonic_offset = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
    boottime_offset = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
}

int64_t unix_us(int64_t monotonic_ns)
{
    return (monotonic_ns + monotonic_offset) / NS_PER_US;
}

int64_t unix_us_since_boot(int64_t boottime_ns)
{
    return (boottime_ns + boottime_offset) / NS_PER_US;
}
