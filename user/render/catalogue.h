// Every view and export format, and the steps from a recording to their output.
#pragma once

#include "render/view.h"

// NULL-terminated, and in the same order.
extern const struct view *const views[];
extern const char *const view_names[];
extern const struct export_format *const export_formats[];
extern const char *const export_names[];

struct job {
    const char *path; // of the recording
    const struct filter *filter;
    int64_t limit;
    // Called once the recording has been read, so that an error leaves an existing file alone.
    FILE *(*open_output)(void);
};

// Without a view it writes the default one or, as HTML, a page of every view that has data.
int write_report(const struct job *job, const struct view *view, enum display_format format);

int write_export(const struct job *job, const struct export_format *format);
