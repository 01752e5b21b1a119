#include "collect/profiler.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
int profiler_prepare(struct collector_bpf *skeleton, const struct collector_options *options)
{
    return 0;
}
int profiler_open(struct kernel *kernel, const struct collector_options *options, struct sink sink,
                  struct profiler **profiler)
{
    return fail("--profile is not built yet");
}
void profiler_close(struct profiler *profiler)
{
}
int profiler_fd(const struct profiler *profiler)
{
    return -1;
}
int profiler_drain(struct profiler *profiler)
{
    return 0;
}
bool profiler_follow(struct profiler *profiler, struct followed *followed,
                     const struct process *entry)
{
    return false;
}
void profiler_on_pause(struct profiler *profiler, struct followed *followed,
                       const struct record *pause)
{
}
int profiler_report(struct profiler *profiler, struct followed *followed)
{
    return 0;
}
void profiler_forget(struct profiler *profiler, struct followed *followed)
{
}
