// The one error convention: a function that can fail returns a negative number after
// fail() has stored why, and leaves its outputs alone. Only main() prints the message.
#pragma once

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum exit_status {
    EXIT_OK = 0,
    EXIT_GATE_FAILED = 1,
    EXIT_ERROR = 2,
    EXIT_WRAPPER_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

void error_set(const char *format, ...) PRINTF_LIKE(1);

// Stores a message that names the cause and the cure, and yields -1. It keeps errno, "%m"
// works, and error_message() may be an argument, to add context.
#define fail(...) (error_set(__VA_ARGS__), -1)

const char *error_message(void);

// Prints one line on standard error, with control characters made harmless.
void notice(const char *format, ...) PRINTF_LIKE(1);
