// The profiles that are being gathered for requests, and the allocation profile so far.
#pragma once

#include "profile/stack_table.h"
#include "serve/labels.h"

#define MAX_WINDOWS 8

struct profiles {
    struct stack_table allocation;
    struct stack_table *windows[MAX_WINDOWS];
    int64_t lost_samples;
};

// An empty table of bounded size.
struct stack_table profiles_table(enum profile_kind kind);

void profiles_add(struct profiles *profiles, const struct record *record,
                  const struct labels *labels);

// Records go to `window` until it is closed. False if too many are open.
bool profiles_open_window(struct profiles *profiles, struct stack_table *window);
void profiles_close_window(struct profiles *profiles, const struct stack_table *window);

// A copy, which can be encoded while collection goes on.
struct stack_table profiles_allocation_so_far(const struct profiles *profiles);
