// Before 1.6, libbpf reads the kernel's megabytes of BTF and then copies them, and holding both is
// our peak memory. This takes the place of its function, and copies from the kernel's own pages.
#include "base/memory.h"
#include "collect/kernel.h"

#include <bpf/btf.h>
#include <bpf/libbpf_version.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#if LIBBPF_MAJOR_VERSION == 1 && LIBBPF_MINOR_VERSION < 6
struct btf *btf__load_vmlinux_btf(void)
{
    AUTO_CLOSE int file = open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};

    fstat(file, &status);
    void *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (mapped == MAP_FAILED) // as it does before Linux 6.16
        return btf__parse_raw(KERNEL_BTF_PATH);

    struct btf *types = btf__new(mapped, status.st_size);
    munmap(mapped, status.st_size);
    return types;
}
#endif
