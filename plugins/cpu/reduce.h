/* Reduction over any set of axes. */
#pragma once

#include "plugins/cpu/recipe.h"

/* The input is cut into blocks: tiles along the kept loops, and chunks along the reduced ones. The
 * cuts depend on the shape alone, so results do not depend on the number of threads. */
typedef struct reduce_plan {
    recipe recipe;
    bool reduced[TD_MAX_RANK];
    int64_t input_stride[TD_MAX_RANK], mask_stride[TD_MAX_RANK];
    int64_t output_stride[TD_MAX_RANK];   /* 0 along reduced loops */
    int64_t position_stride[TD_MAX_RANK]; /* 0 along kept loops */
    tiling tiles, chunks;                 /* each has extent 1 along the other's loops */
    int64_t tile_count, chunk_count;
    int64_t input_count, mask_count;
    bool streams;    /* the input is too large to be in the nearer caches */
    bool masks_rows; /* the mask keeps or drops whole rows of the last loop, which is kept */
    element mask_type;
    double seconds;
} reduce_plan;

/* Completes the goal from the geometry. `mask` is NULL if there is none. */
void reduce_plan_init(reduce_plan *plan, const kernels *k, goal g,
                      const td_reduce_geometry *geometry, const td_spec *mask);

void reduce_run(session *s, const reduce_plan *plan, const void *input, const void *mask,
                void *output);
