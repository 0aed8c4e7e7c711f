/* The log of a program that hosts plugins. Thread-safe; one call is one line on stderr, or one
 * entry in the journal. */
#pragma once

#include <tensord/plugin.h>

#include "core/util.h"

/* `event` and `subject` may be NULL. */
typedef void td_journal_fn(int priority, const char *event, const char *subject, const char *line);

/* Call before any thread starts. `program` is borrowed for good. */
void td_log_init(const char *program, td_log_level level);

/* Likewise. If stderr leads to the journal, entries go through this function instead. */
void td_log_use_journal(td_journal_fn *send);

void td_log_set_level(td_log_level level);
td_log_level td_log_threshold(void);

/* False if no level has that name. */
bool td_log_level_named(const char *name, td_log_level *level);

/* Control characters in the result are replaced, so no argument can forge a line. `event` is a word
 * to search the journal by, and `subject` is the address, file or backend that it is about. */
void td_log_event(td_log_level level, const char *event, const char *subject, const char *format,
                  ...) TD_PRINTF(4);

#define td_log(level, ...) td_log_event(level, NULL, NULL, __VA_ARGS__)
