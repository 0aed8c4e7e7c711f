#include "host/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

static const struct {
    const char *name, *label;
    int priority;
} levels[] = {
    [TD_LOG_ERROR] = {"error", "error: ", LOG_ERR},
    [TD_LOG_WARNING] = {"warning", "warning: ", LOG_WARNING},
    [TD_LOG_INFO] = {"info", "", LOG_INFO},
    [TD_LOG_DEBUG] = {"debug", "", LOG_DEBUG},
};

static const char *program_name = "tensord";
static _Atomic td_log_level threshold = TD_LOG_INFO;
static bool is_in_journal;
static td_journal_fn *send_to_journal;

/* The variable may have been inherited past a redirection. */
static bool stderr_is_journal(void)
{
    const char *named = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!named || fstat(STDERR_FILENO, &status) != 0)
        return false;
    char actual[48];
    snprintf(actual, sizeof actual, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(named, actual) == 0;
}

void td_log_init(const char *program, td_log_level level)
{
    program_name = program;
    threshold = level;
    is_in_journal = stderr_is_journal();
}

void td_log_use_journal(td_journal_fn *send)
{
    send_to_journal = send;
}

void td_log_set_level(td_log_level level)
{
    threshold = level;
}

td_log_level td_log_threshold(void)
{
    return threshold;
}

bool td_log_level_named(const char *name, td_log_level *level)
{
    for (td_log_level each = TD_LOG_ERROR; each <= TD_LOG_DEBUG; each++) {
        if (strcasecmp(name, levels[each].name) == 0) {
            *level = each;
            return true;
        }
    }
    return false;
}

void td_log_event(td_log_level level, const char *event, const char *subject, const char *format,
                  ...)
{
    if ((unsigned)level > (unsigned)threshold)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    for (char *next = line; *next; next++)
        if (iscntrl((unsigned char)*next))
            *next = '?';
    if (!is_in_journal)
        fprintf(stderr, "%s: %s%s\n", program_name, levels[level].label, line);
    else if (send_to_journal)
        send_to_journal(levels[level].priority, event, subject, line);
    else
        fprintf(stderr, "<%d>%s: %s\n", levels[level].priority, program_name, line);
}
