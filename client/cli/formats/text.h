/* Text as editors and spreadsheets save it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <tensord/status.h>

typedef struct text {
    const char *at; /* not ended by a 0 */
    size_t size;
    char *copy;
} text;

/* Drops a byte-order mark, and converts the UTF-16 that one announces to UTF-8. Other bytes stay as
 * they are and where they are. Clear the text even if this fails. */
td_code text_decode(const unsigned char *bytes, size_t size, text *decoded, td_error *error);
void text_clear(text *decoded);

int64_t count_line_ends(const char *at, const char *end);
