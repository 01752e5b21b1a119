// Attaching one program at many places in a file, in the quickest way that the kernel has.
#pragma once

#include "base/memory.h"

#include <bpf/libbpf.h>

// Call before the program is loaded. Returns whether one link can hold all the probes, which
// detaches in a tenth of the time that separate perf events take.
bool uprobes_prepare(struct bpf_program *program);

struct uprobe_request {
    const struct bpf_program *program;
    bool multi; // what uprobes_prepare() returned
    int file;
    pid_t pid; // 0 for every process
    const __u64 *offsets, *cookies;
    size_t count;
};

// All zeroes is detached.
struct uprobes {
    LIST(struct bpf_link *) perf_links;
    int multi_link;
};

int uprobes_attach(const struct uprobe_request *request, struct uprobes *uprobes);
void uprobes_detach(struct uprobes *uprobes);
