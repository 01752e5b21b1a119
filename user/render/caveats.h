// What every view says about the recording as a whole.
#pragma once

#include "render/view.h"

// What was recorded, in a few words.
const char *describe_subject(const struct run *run, struct display *display);

// Warnings about what is missing, and a note of what the filter selects.
void show_caveats(const struct run *run, struct display *display);

// Says that a table of `total` rows has only `shown`, if so. `which` is as in "the first".
void show_cut(struct display *display, size_t shown, size_t total, const char *which,
              const char *view);

// Anchors that several views link to.
const char *process_anchor(struct display *display, const struct process *process);
const char *thread_anchor(struct display *display, const struct process *process, int64_t tid);
const char *pause_anchor(struct display *display, const struct process *process, int64_t start_ns);

// A cell that only a recording of several processes needs: unknown otherwise, to hide its column.
struct cell process_cell_if_many(struct display *display, const struct run *run,
                                 const struct process *process);
