// The profiler's part in the uprobe program.
#pragma once

#include "pause.h"

extern const volatile bool profiling;

// Holds on_request_sample. As a program of its own, it is not even verified without --profile.
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} request_sampler __weak SEC(".maps");

// A thread has asked for the world to stop. When profiling, this does not return.
INLINE void sample_request(const struct hit *hit, const struct pt_regs *registers)
{
    if (profiling)
        bpf_tail_call((void *)registers, &request_sampler, 0);
}
