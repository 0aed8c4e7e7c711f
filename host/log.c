#include "host/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

static const char *program_name = "tensord";
static td_log_level threshold = TD_LOG_INFO;

void td_log_init(const char *program, td_log_level level)
{
    program_name = program;
    threshold = level;
}

void td_log(td_log_level level, const char *format, ...)
{
    if (level > threshold)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    for (char *next = line; *next; next++)
        if (iscntrl((unsigned char)*next))
            *next = '?';
    const char *label = level == TD_LOG_ERROR     ? "error: "
                        : level == TD_LOG_WARNING ? "warning: "
                                                  : "";
    fprintf(stderr, "%s: %s%s\n", program_name, label, line);
}
