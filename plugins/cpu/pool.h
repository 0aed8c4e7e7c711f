/* Pooling, through tiles that stay in the cache. */
#pragma once

#include "plugins/cpu/recipe.h"

/* Boxes are [planes][three pooled axes][channels]. */
enum { PLANES, FIRST_AXIS, LAST_AXIS = TD_MAX_SPATIAL, CHANNELS, POOL_RANK };

enum {
    STACKED_OVERLAP = 8, /* how often a sweep would read each element, for stacks to be cheaper */
    FEW_STRIPS = 3,      /* in a row, which are better taken one at a time, down the rows */
};

typedef struct pool_axis {
    td_pool_axis windows;
    int64_t span; /* from a window's first tap to its last */
    int64_t taps; /* real ones in a window, at most */
    bool active;
    bool stacked;                 /* windows overlap enough for sweep_windows to win */
    int64_t whole_from, whole_to; /* the outputs whose windows have all their taps */
} pool_axis;

typedef struct pool_plan {
    recipe recipe;
    bool count_pad;
    bool streams; /* the input is too large to be in any cache */

    /* For the first method's total. */
    bool at_once;                   /* one sweep folds whole windows */
    bool finishes;                  /* and gives results, not totals */
    int strip_vectors, strip_picks; /* 0 unless it does so in strips */

    pool_axis axes[POOL_RANK]; /* planes and channels are inactive axes */
    int64_t input_stride[TD_MAX_RANK], output_stride[TD_MAX_RANK];
    int64_t input_count;
    tiling tiles; /* of the output */
    int64_t tile_count;
    double seconds;
} pool_plan;

/* Completes the goal from the geometry. */
void pool_plan_init(pool_plan *plan, const kernels *k, goal g, td_pool_geometry geometry,
                    bool count_pad);

/* The steps of that, in order. */
void choose_sweeps(pool_plan *plan, const kernels *k);
void choose_tiles(pool_plan *plan, const kernels *k);

void pool_run(session *s, const pool_plan *plan, const void *input, void *output);
