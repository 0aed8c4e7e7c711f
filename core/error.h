/* Writing errors. */
#pragma once

#include <stddef.h>

#include <tensord/status.h>

#include "core/util.h"

void td_error_set(td_error *error, td_code code, const char *format, ...) TD_PRINTF(3);

/* Puts "CONTEXT: " before the message of an error that is already set. */
void td_error_prefix(td_error *error, const char *format, ...) TD_PRINTF(2);

/* Returns `code`. If it is a failure in a graph of several steps, the message gains the step. */
static inline td_code td_blame_step(td_code code, size_t step, size_t step_count, td_error *error)
{
    if (code != TD_OK && step_count > 1)
        td_error_prefix(error, "steps[%zu]", step);
    return code;
}

/* Macros, so that a static analyser sees which code is returned. `code` is evaluated twice. */
#define td_fail(error, code, ...) (td_error_set(error, code, __VA_ARGS__), (code))
#define td_invalid(error, ...) td_fail(error, TD_INVALID_ARGUMENT, __VA_ARGS__)
#define td_out_of_memory(error) td_fail(error, TD_RESOURCE_EXHAUSTED, "out of memory")

/* Returns from the caller if the call fails. */
#define TD_TRY(call)                   \
    do {                               \
        const td_code tried_ = (call); \
        if (tried_ != TD_OK)           \
            return tried_;             \
    } while (0)

/* Text from outside, made safe for a message or a log line: bytes that are not printable ASCII
 * are escaped, and long text is cut. */
typedef struct td_quoted {
    char text[144];
} td_quoted;

td_quoted td_quote(const char *text);
