/* The reference's arithmetic: what a list of elements must give, and within what bounds.
 *
 * It shares no code with any backend. It works in long double, so that it has digits and range to
 * spare when it judges float64. */
#pragma once

#include <tensord/op.h>

/* The elements of one window or slice that count, as real values. */
typedef struct sample {
    const td_spec *input;
    td_dtype output;
    const long double *values;
    const int64_t *positions;
    int64_t count;
} sample;

/* The exact result lies in [low, high] before it is rounded to the output's type. Both are NaN if
 * it must be NaN. */
typedef struct bounds {
    long double low, high;
    bool or_nan;
} bounds;

bounds reduced_bounds(td_reduce_mode mode, bool last, const sample *s);
bounds pooled_bounds(td_pool_mode mode, double p, int64_t divisor, const sample *s);
