// Every command. Each is defined in a file of its own.
#pragma once

#include "cli/options.h"

extern const struct command trace_command __attribute__((weak)), ps_command __attribute__((weak)),
    doctor_command __attribute__((weak)), decode_command __attribute__((weak)),
    report_command __attribute__((weak)), export_command __attribute__((weak)),
    serve_command __attribute__((weak)), bench_command __attribute__((weak)),
    compare_command __attribute__((weak)), check_command __attribute__((weak));

#define COMMAND_COUNT 10

// The first is the collector.
extern const struct command *const commands[COMMAND_COUNT];
