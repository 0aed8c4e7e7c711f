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
    int64_t span;    /* from a window's first tap to its last */
    int64_t taps;    /* real ones in a window, at most */
    int64_t overlap; /* windows that hold one element, at most */
    int64_t phases;  /* a dilated window shares its taps only with those this many outputs away */
    bool active;
    bool grows;                   /* it has many more outputs than inputs */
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
    int order[TD_MAX_SPATIAL]; /* in which the pooled axes are swept, after the inactive ones */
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

/* On one thread, with the tiles as they stand. */
double pool_seconds(const pool_plan *plan, const kernels *k);

/* The stretch of the input that this many consecutive windows cover, at most. */
int64_t inputs_under(const pool_axis *axis, int64_t outputs);

static inline int first_swept(const pool_plan *plan)
{
    const int *d = plan->order;
    while (!plan->axes[*d].active)
        d++;
    return *d;
}

void pool_run(session *s, const pool_plan *plan, const void *input, void *output);
