// A file or stream that is written in whole lines, so that it is valid at every moment.
#pragma once

#include "record/record.h"

struct output {
    int fd;
    const char *name;
    LIST(char) pending;
    int64_t bytes_written;
    bool pipe_closed;
};

// Borrows `name`, for messages, and `fd`.
struct output output_to(int fd, const char *name);
void output_release(struct output *output);

int output_line(struct output *output, const char *line);
int output_record(struct output *output, const struct record *record); // as JSON

// If a file takes only part of a line, that part is cut off again.
int output_flush(struct output *output);
