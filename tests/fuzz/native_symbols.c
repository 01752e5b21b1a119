// The symbols of a library that anyone may have written.
// Seeds: /usr/lib/x86_64-linux-gnu/libdl.so.2
#include "base/memory.h"
#include "runtime/native_files.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct native_files files = {0};
    int fd = memfd_create("library", 0);

    if (write(fd, data, size) != (ssize_t)size)
        abort();

    struct native_file *file = native_file_get(&files, fd, "/lib/library.so");
    for (size_t offset = 0; offset < size; offset += 64)
        free(native_file_frame(&files, file, offset, false));
    native_file_put(&files, file);
    native_files_clear(&files);
    return 0;
}
