/* The log of a program that hosts plugins. Thread-safe; one call is one line on stderr. */
#pragma once

#include <tensord/plugin.h>

#include "core/util.h"

/* Call before any thread starts. `program` is borrowed for good. */
void td_log_init(const char *program, td_log_level level);

/* Control characters in the result are replaced, so no argument can forge a line. */
void td_log(td_log_level level, const char *format, ...) TD_PRINTF(2);
