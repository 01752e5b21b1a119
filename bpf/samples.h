// The profiler's part in the uprobe program.
#pragma once

#include "pause.h"

// A thread has asked for the world to stop; its task data is the second argument.
INLINE void sample_request(const struct hit *hit, const struct pt_regs *registers)
{
}
