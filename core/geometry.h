/* Loop plans: a job's index arithmetic in the form that every backend needs. */
#pragma once

#include <tensord/op.h>

/* One pooled axis. For an adaptive one, kernel and stride are the largest that occur. */
typedef struct td_pool_axis {
    int64_t input, output;
    int64_t kernel, stride, dilation, pad_begin, pad_end;
    bool adaptive;
} td_pool_axis;

/* Pooling as [planes][axes...][channels]. Axes that the op does not have lead, with length 1.
 * Adaptive bins of equal size have become an ordinary kernel. */
typedef struct td_pool_geometry {
    int64_t planes;
    td_pool_axis axes[TD_MAX_SPATIAL];
    int64_t channels;
} td_pool_geometry;

td_pool_geometry td_pool_geometry_of(const td_job *job);

/* The real elements of one window along one axis: `taps` of them, a dilation apart. */
typedef struct td_window {
    int64_t first, taps;
    int64_t padded_taps; /* with the declared padding too */
} td_window;

td_window td_pool_window(const td_pool_axis *axis, int64_t output);

/* A reduction with axes of length 1 dropped, and neighbours that act alike merged. */
typedef struct td_reduce_loop {
    int64_t length;
    int64_t mask_stride; /* in elements; 0 where the mask is broadcast or there is none */
    bool reduced;
} td_reduce_loop;

typedef struct td_reduce_geometry {
    int count;
    td_reduce_loop loops[TD_MAX_RANK]; /* outermost first, over the dense input */
    int64_t outputs, elements_per_output;
} td_reduce_geometry;

td_reduce_geometry td_reduce_geometry_of(const td_job *job);
