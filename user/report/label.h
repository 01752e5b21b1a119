// Names for processes that are all called `poly` or `hol`.
#pragma once

#include "record/record.h"

// The program and its arguments, without directories and without the runtime's own options, as
// "poly --script churn.sml". It is the same from run to run and after a change of heap flags.
// With `directory_parts`, that many last parts of the working directory follow, as
// "hol run listScript.uo (src/list)". The result is malloc'd.
char *process_label(const struct process_record *process, int directory_parts);

// Short malloc'd labels that tell these processes apart as far as their commands and directories
// can. Words that all have in common go first when a label is too long.
void process_labels(const struct process_record *const *processes, size_t count, char **labels);
