#include "collect/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>

// From Linux 6.6. libbpf 1.1 and its kernel headers know neither.
#define TRACE_UPROBE_MULTI 48
struct multi_link_attributes {
    __u32 program, target, attach_type, flags;
    __u64 path, offsets, reference_counters, cookies;
    __u32 count, probe_flags, pid, unused;
};

static int create_multi_link(int program, const char *path, const struct uprobe_request *request)
{
    struct multi_link_attributes attributes = {
        .program = program,
        .attach_type = TRACE_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)request->offsets,
        .cookies = (uintptr_t)request->cookies,
        .count = request->count,
        .pid = request->pid,
    };

    return syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes);
}

// Both attempts name a directory, so neither can attach.
static bool multi_links_work(void)
{
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = TRACE_UPROBE_MULTI);
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
                                           COUNT_OF(return_zero), &options);
    struct uprobe_request request = {.offsets = &(__u64){0}, .count = 1};

    if (program < 0 || create_multi_link(program, "/", &request) >= 0 || errno != EBADF)
        return false;
    // The change that made the PID filter cover all of a process's threads also made a negative
    // PID invalid.
    request.pid = -1;
    return create_multi_link(program, "/", &request) < 0 && errno == EINVAL;
}

bool uprobes_prepare(struct bpf_program *program)
{
    return multi_links_work() &&
           bpf_program__set_expected_attach_type(program, TRACE_UPROBE_MULTI) == 0;
}

int uprobes_attach(const struct uprobe_request *request, struct uprobes *uprobes)
{
    AUTO_FREE char *path = xformat("/proc/self/fd/%d", request->file);

    if (request->multi) {
        int link = create_multi_link(bpf_program__fd(request->program), path, request);
        if (link < 0)
            return fail("%m");
        uprobes->multi_link = link;
        return 0;
    }
    for (size_t i = 0; i < request->count; i++) {
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = request->cookies[i]);
        struct bpf_link *link = bpf_program__attach_uprobe_opts(
            request->program, request->pid ?: -1, path, request->offsets[i], &options);
        if (!link) {
            error_set("%m");
            uprobes_detach(uprobes);
            return -1;
        }
        *LIST_ADD(uprobes->perf_links) = link;
    }
    return 0;
}

void uprobes_detach(struct uprobes *uprobes)
{
    if (uprobes->multi_link)
        close(uprobes->multi_link);
    FOR_EACH (link, uprobes->perf_links)
        bpf_link__destroy(*link);
    free(uprobes->perf_links.items);
    *uprobes = (struct uprobes){0};
}
