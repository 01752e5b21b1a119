// What bench, compare and check share: how they report.
#pragma once

#include "cli/options.h"
#include "gate/outcome.h"

#define DEFAULT_ROW_LIMIT 10

// --format, --name
extern const struct option_spec gate_format_options[];
// -o, for the commands that do not use it for a bench file
extern const struct option_spec gate_output_options[];

// Whether the format carries measurements alone, and no verdict.
bool gate_format_is_data(void);

// Fails if -o names one of these NULL-terminated inputs.
int gate_protect_inputs(char *const *paths);

struct outcome gate_new_outcome(void);

// Writes the outcome, and returns its exit status.
int gate_report(struct outcome *outcome);

// Whether two paths lead to one file, or would once it is made.
bool paths_are_one_file(const char *a, const char *b);
