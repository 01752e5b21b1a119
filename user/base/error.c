#include "base/error.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[2048];

void error_set(const char *format, ...)
{
    int saved_errno = errno;
    char composed[sizeof message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(composed, sizeof composed, format, arguments);
    va_end(arguments);
    memcpy(message, composed, sizeof message);
    errno = saved_errno;
}

const char *error_message(void)
{
    return message;
}

void notice(const char *format, ...)
{
    char composed[sizeof message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(composed, sizeof composed, format, arguments);
    va_end(arguments);
    AUTO_FREE char *line = text_printable(composed, strlen(composed));
    fprintf(stderr, "polystat-bpf: %s\n", line);
}
