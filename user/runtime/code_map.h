// The files that one process has mapped. They name its native code, and the ML code in its
// executable, even after it has gone.
#pragma once

#include "base/memory.h"
#include "runtime/native_files.h"
#include "runtime/target.h"

struct code_range {
    uint64_t start, end, offset;
    struct native_file *file; // NULL for the vDSO
};

struct code_map {
    const struct target *target;
    struct native_files *files;
    LIST(struct code_range) ranges;
    int64_t read_ns;
};

// Reads the mappings now. If the process has gone, those read before stay.
void code_map_refresh(struct code_map *map);
void code_map_clear(struct code_map *map);

// These return a malloc'd, printable frame name, or NULL.
char *code_map_native_frame(struct code_map *map, uint64_t address, bool symbol_only);

// Names the ML code at `address` if it is part of a file. Such code is never freed and its name
// never moves, so it is safe to read late. `name_address` is 0 unless it is known already.
char *code_map_ml_frame(struct code_map *map, uint64_t address, uint64_t name_address);
