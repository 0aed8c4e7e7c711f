/* Lines of NAME = VALUE, as the config file and the tokens file have them. */
#pragma once

#include <tensord/status.h>

/* The value has lost any comment after it, and any quotes around it. */
typedef td_code td_ini_fn(void *context, const char *name, const char *value, td_error *error);

/* Stops at the first error, and puts SOURCE:LINE before it. It never quotes a line, which may hold
 * a secret. Not thread-safe. */
td_code td_ini_parse(const char *source, const char *text, td_ini_fn *take, void *context,
                     td_error *error);
