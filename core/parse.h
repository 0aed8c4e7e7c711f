/* Values as people type them in options, settings and graphs. Each takes the whole text or fails.
 */
#pragma once

#include <tensord/op.h>

bool td_parse_integer(const char *text, int64_t *value);
bool td_parse_real(const char *text, double *value);

/* Bytes, with an optional binary unit in either case: 4096, 512M, 1.5GiB, 2 gb. */
bool td_parse_size(const char *text, int64_t *bytes);

/* With an optional unit: 0.5, 20ms, 30s, 10m, 2h, 7d. */
bool td_parse_seconds(const char *text, double *seconds);

/* Words, in either letter case. Each returns NULL, or what the text should have been. */
const char *td_parse_dtype(const char *text, td_dtype *dtype);
const char *td_parse_layout(const char *text, td_layout *layout);
const char *td_parse_pool_mode(const char *text, td_pool_mode *mode);
const char *td_parse_reduce_mode(const char *text, td_reduce_mode *mode);
const char *td_parse_contract_mode(const char *text, td_reduce_mode *mode);

/* TD_PAD_EXPLICIT for anything but "same" and "same-lower". */
td_padding td_padding_from_name(const char *name);

/* Padding as people write it: one value, one for each axis, or all begins and then all ends. */
typedef struct td_pads {
    td_padding padding;
    int64_t count;
    int64_t at[2 * TD_MAX_SPATIAL];
} td_pads;

/* The pool's kernel says which of those it is. Messages call the list `field`. */
td_code td_pool_set_pads(td_pool *pool, const td_pads *pads, const char *field, td_error *error);
