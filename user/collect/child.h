// Running a command under the collector, and the signals that reach us meanwhile.
#pragma once

#include "collect/collector.h"

#include <sys/resource.h>

// Each process costs a few descriptors. Commands get the original limit back.
void raise_descriptor_limit(void);

// From now on SIGINT, SIGTERM and their like go to the running command or, if there is none,
// ask us to stop. They interrupt a blocked write, and a closed pipe is an error, not a signal.
void signals_catch(void);

// The last of those signals to arrive, or 0.
int signals_received(void);

// Waits until `fd` is readable, a signal or a child's exit arrives, or the monotonic clock
// reaches `deadline_ns`. A negative `fd` and an UNKNOWN deadline are left out.
void signals_wait(int fd, int64_t deadline_ns);

struct child {
    pid_t pid;
    bool has_exited;
    int wait_status;
    struct rusage usage; // its own and that of all that it waited for
};

// Starts the command as the user behind sudo. `output`, unless -1, becomes its standard output.
// Returns 0, or with a message EXIT_NOT_FOUND, EXIT_CANNOT_RUN or EXIT_WRAPPER_FAILED.
int child_start(char *const *command, int output, struct child *child);

// Reaps orphans too. Returns child->has_exited.
bool child_poll(struct child *child);

// As a shell would report it.
int child_exit_status(const struct child *child);
