// Reads a recording one record at a time, plain or gzip. Recordings may follow one another in one
// file, each with its header. Blank lines and records of unknown types are skipped.
#pragma once

#include "record/record.h"

#define READER_LINE_LIMIT (16 << 20)

struct reader;

// A path of "-" is standard input.
int reader_open(const char *path, struct reader **reader);

// Returns 1, or 0 at the end. The record holds until the next call. It has a time and, if its
// type has one, a PID. An error names the file and the line.
int reader_next(struct reader *reader, struct record *record);

// Once the end is reached: a warning for the user if the recording was cut off, else NULL.
const char *reader_warning(const struct reader *reader);

void reader_close(struct reader *reader);
DEFINE_CLEANUP(struct reader *, reader_close)
#define AUTO_READER CLEANUP(reader_close_pointer)
