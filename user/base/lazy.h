// Libraries that are loaded at their first call. The XML and HTTP ones bring ICU, libstdc++ and
// GnuTLS with them, which would double the resident size of a collector that uses neither.
#pragma once

// Exits if the library or the function is missing.
void *lazy_function(const char *library, const char *name);

#define LAZY(library, function)                                                                    \
    ({                                                                                             \
        static _Thread_local __typeof__(&(function)) found;                                        \
        found ? found : (found = lazy_function(library, #function));                               \
    })
