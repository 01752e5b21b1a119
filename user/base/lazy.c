#include "base/lazy.h"

#include "base/error.h"

#include <dlfcn.h>
#include <stdlib.h>

void *lazy_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY);
    void *function = handle ? dlsym(handle, name) : NULL;

    if (!function) {
        notice("%s; install the package that has %s", dlerror(), library);
        exit(EXIT_ERROR);
    }
    return function;
}
