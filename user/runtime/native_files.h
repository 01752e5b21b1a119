// The programs and libraries that processes have mapped, and their function symbols. Each file
// is held once, however many processes map it, and the symbols in memory are bounded.
#pragma once

#include "base/map.h"

#include <stdbool.h>
#include <stdint.h>

struct native_file;

// All zeroes is empty.
struct native_files {
    struct map by_identity; // the least recently used first
    size_t symbol_bytes;
};

// Takes over `fd`. Returns NULL if too many files are in use. Pair it with native_file_put().
struct native_file *native_file_get(struct native_files *files, int fd, const char *path);
void native_file_put(struct native_files *files, struct native_file *file);
void native_files_clear(struct native_files *files);

bool native_file_read(const struct native_file *file, uint64_t offset, void *buffer, size_t size);

// The frame for the code at `offset`, malloc'd and printable: "function [file]". Where no symbol
// covers it, that is "[file]", or NULL if `symbol_only`.
char *native_file_frame(struct native_files *files, struct native_file *file, uint64_t offset,
                        bool symbol_only);
