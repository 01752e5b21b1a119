// What bench, compare and check have to say, and the formats that they say it in.
#pragma once

#include "gate/budget.h"
#include "gate/comparison.h"

struct test_case {
    const char *name, *message; // they belong to the display
    enum {
        CASE_PASSED,
        CASE_FAILED,
        CASE_SKIPPED,
    } state;
};

// Start from {.name = ...}.
struct outcome {
    const char *name;               // of the benchmark; may be NULL
    const struct bench *base, *new; // there may be no base
    struct display display;
    LIST(struct test_case) cases;
    bool failed;
};

void outcome_release(struct outcome *outcome);
#define AUTO_OUTCOME CLEANUP(outcome_release)

void show_bench(const struct bench *bench, struct outcome *outcome);

// `limit` is the most processes, and functions, to show for each metric.
void show_comparison(const struct comparison *comparison, size_t limit, struct outcome *outcome);

// Judges the median of the runs, or else the worst. Fails if a metric is missing.
int show_budgets(const struct bench *bench, const budget_list *budgets, bool worst,
                 struct outcome *outcome);

enum outcome_format {
    OUTCOME_TEXT,
    OUTCOME_MARKDOWN,
    OUTCOME_JSON,
    OUTCOME_JUNIT,
    OUTCOME_BENCHSTAT,
    OUTCOME_GITHUB_BENCHMARK,
};

extern const char *const outcome_format_names[]; // NULL-terminated

// Errors stay in the stream.
void outcome_write(struct outcome *outcome, enum outcome_format format, FILE *out);
