// The rules that make findings. docs/reports.md lists their thresholds.
#pragma once

#include "report/advice.h"

struct patient {
    const struct process *process;
    const struct evidence *evidence;
    int64_t memory_bytes; // what the machine and its cgroup have for it; may be unknown
};

struct rule {
    const char *id, *title;
    bool urgent;
    // If the rule applies it sets the finding's texts, and its cost if that can be estimated.
    bool (*apply)(const struct patient *patient, struct finding *finding);
};

extern const struct rule rules[]; // ends with an entry that has no id
