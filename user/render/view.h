// Views of `report` and formats of `export`. To add one, define NAME_view or NAME_export and put
// a line in views.def or exports.def.
#pragma once

#include "cli/options.h"
#include "render/display.h"
#include "report/run.h"

struct view_request {
    const struct run *run; // empty at first, and complete by the time of show() or finish()
    int64_t limit;         // --limit: 0 for no limit, and unknown if not given
    bool on_page;          // it is one of many on the default HTML page, so it should be brief
    FILE *out;             // for an export, and only during finish()
    bool pictures;         // the output is HTML, which shows charts
    bool for_scripts;      // the output is JSON or XML
};

// How many rows of a ranked table to show.
static inline size_t view_limit(const struct view_request *request, size_t usual)
{
    return !known(request->limit) ? usual : request->limit ? (size_t)request->limit : SIZE_MAX;
}

// How a view or an export takes in a recording. Any function may be NULL.
struct consumer {
    const char *name;
    // Its own options, or NULL. Several may share one table; other names must not clash.
    const struct option_spec *options;
    size_t state_size; // the state starts as zeroes
    // Fails, before anything is read, if options are amiss. The request outlives the state.
    int (*start)(void *state, const struct view_request *request);
    int (*add)(void *state, const struct process *process, const struct record *record);
    void (*release)(void *state); // frees what the state holds, but not the state
};

struct view {
    struct consumer consumer;
    // Whether the default page shows it; NULL for always.
    bool (*has_data)(const void *state, const struct view_request *request);
    // Starts with a title of level 1, whose anchor is the view's name. The state outlives the
    // display. Warnings about the recording as a whole are in the display already.
    int (*show)(void *state, const struct view_request *request, struct display *display);
};

struct export_format {
    struct consumer consumer;
    bool binary; // refused on a terminal
    int (*finish)(void *state, const struct view_request *request);
};

// A process's label, linked to its row in the summary.
struct cell process_cell(struct display *display, const struct process *process);
