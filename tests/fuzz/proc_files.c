// Seeds: /proc/self/stat /proc/self/maps /proc/self/status /proc/self/cmdline
// What processes can put in /proc, and what users type as durations and sizes.
#include "base/units.h"
#include "proc/cgroup.h"
#include "proc/proc.h"

#include <fcntl.h>
#include <string.h>

static const char *const names[] = {"stat", "statm", "status", "maps", "cmdline", "cgroup"};
static char path[] = "/tmp/polystat-fuzz-XXXXXX";
static int directory, file;

static void remove_directory(void)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        unlinkat(directory, names[i], 0);
    rmdir(path);
}

// One file, under every name.
__attribute__((constructor)) static void make_directory(void)
{
    directory = open(must_allocate(mkdtemp(path)), O_DIRECTORY);
    file = openat(directory, names[0], O_CREAT | O_WRONLY, 0600);
    for (size_t i = 1; i < COUNT_OF(names); i++)
        if (linkat(directory, names[0], directory, names[i], 0) < 0)
            abort();
    atexit(remove_directory);
}

static int measure_path(const struct mapping *mapping, void *total)
{
    *(size_t *)total += strlen(mapping->path);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = strndup((const char *)data, size);
    struct proc_stat stat;
    size_t path_bytes = 0;
    int64_t value;

    if (pwrite(file, data, size, 0) != (ssize_t)size || ftruncate(file, size) < 0)
        abort();
    proc_stat(directory, &stat);
    proc_rss_bytes(directory);
    proc_labelled_number(directory, "status", "Uid:");
    proc_mappings(directory, measure_path, &path_bytes);
    free(proc_command(directory));
    free(proc_cgroup(directory).path);
    if (path_bytes > size || (parse_duration(text, &value) == 0 && value < 0) ||
        (parse_bytes(text, &value) == 0 && value < 0))
        abort();
    return 0;
}
