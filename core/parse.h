/* Numbers as people type them in options and settings. Each takes the whole text or fails. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool td_parse_integer(const char *text, int64_t *value);
bool td_parse_real(const char *text, double *value);

/* Bytes, with an optional binary unit in either case: 4096, 512M, 1.5GiB, 2 gb. */
bool td_parse_size(const char *text, int64_t *bytes);
