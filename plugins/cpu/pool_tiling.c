/* Cutting a pooling's output into tiles. */
#include <math.h>

#include "core/util.h"
#include "plugins/cpu/pool.h"

enum {
    TILE_BYTES = 20 << 10,    /* of a tile's largest buffer */
    STRIPED_BYTES = 24 << 10, /* where strips go down the rows, and each reads them again */
    UNBUFFERED_BYTES = 128 << 10,
    LEAST_ROW_VECTORS = 8,

    /* Limits on cutting tiles further, only so that threads can share them. */
    MOST_SHARES = 64,
    LEAST_ELEMENTS = 1024,
};

/* The axis that is swept in the tensor itself, and so takes no room in a buffer; or one of these.
 */
enum { NO_AXIS = -1, EVERY_AXIS = POOL_RANK };

static int axis_in_place(const pool_plan *plan, int lanes)
{
    if (plan->recipe.methods[0].total.lifted)
        return NO_AXIS;
    if (plan->at_once)
        return EVERY_AXIS;
    const int first = first_swept(plan);
    return first == LAST_AXIS && plan->tiles.whole.extent[CHANNELS] < lanes ? NO_AXIS : first;
}

/* Elements in the largest buffer that a tile needs. Axes shrink before any grows, so that is the
 * first buffer or the last. */
static double tile_elements(const pool_plan *plan, int in_place)
{
    double inputs = 1, outputs = 1;
    for (int d = 0; d < POOL_RANK; d++) {
        const int64_t step = plan->tiles.step[d];
        const bool swept = d == in_place || in_place == EVERY_AXIS;
        inputs *= (double)(swept ? step : inputs_under(&plan->axes[d], step));
        outputs *= (double)step;
    }
    return fmax(inputs, outputs);
}

/* The tiles along an axis that grows all read the same few rows, and shrink the other axes anew.
 * With this many outputs, that costs no more than writing them. */
static int64_t least_growth(const pool_plan *plan, int d)
{
    int64_t least = plan->axes[d].taps;
    for (int other = FIRST_AXIS; other <= LAST_AXIS; other++) {
        const td_pool_axis *a = &plan->axes[other].windows;
        least *= td_max(a->input / a->output, 1);
    }
    return least;
}

/* Fewer outputs than this along an axis would waste work on what neighbouring tiles share. Even a
 * sweep in place has a bound, since a surer method may lift the gaps between dilated taps. */
static int64_t least_step(const pool_plan *plan, int d, int in_place, int lanes)
{
    const pool_axis *axis = &plan->axes[d];
    const int64_t shared = td_min((axis->span - 1) / axis->windows.stride, axis->windows.input - 1);
    int64_t least = d != in_place && in_place != EVERY_AXIS ? 4 * shared
                    : d == in_place && axis->stacked        ? shared + 2
                                                            : shared / td_max(axis->taps, 1);
    if (axis->grows)
        least = td_max(least, least_growth(plan, d));
    if (d >= LAST_AXIS) {
        const int64_t inner = d == CHANNELS ? 1
                                            : plan->tiles.whole.extent[CHANNELS] *
                                                  td_min(td_min(axis->windows.stride, axis->span),
                                                         axis->windows.input);
        least = td_max(least, LEAST_ROW_VECTORS * lanes / td_max(inner, 1));
    }
    return td_clamp(least, 1, plan->tiles.step[d]);
}

/* Without a buffer, a tile need only be small enough for threads to share the work. */
static double tile_bytes(const pool_plan *plan, int in_place, int lanes)
{
    const method *m = plan->recipe.methods;
    const pool_axis *last = &plan->axes[LAST_AXIS];
    const bool unpadded_rows =
        !plan->axes[FIRST_AXIS].active && !plan->axes[FIRST_AXIS + 1].active &&
        last->whole_to - last->whole_from == last->windows.output && last->taps < STACKED_OVERLAP;
    if (m->total.lifted || m->ending != END_AS_IS)
        return TILE_BYTES;
    const int64_t row = last->windows.output * plan->tiles.whole.extent[CHANNELS];
    if (plan->strip_vectors && row <= (FEW_STRIPS + 2) * (int64_t)lanes)
        return STRIPED_BYTES / (double)last->windows.stride;
    return in_place >= LAST_AXIS || unpadded_rows ? UNBUFFERED_BYTES : TILE_BYTES;
}

/* Shrinks the tile from the outside in, until it fits. */
void choose_tiles(pool_plan *plan, const kernels *k)
{
    const pass *total = &plan->recipe.methods[0].total;
    const int lanes = lanes_of(k, total->folder.first);
    const int in_place = axis_in_place(plan, lanes);
    const double shares =
        fmin(fmax(floor(pool_seconds(plan, k) / seconds_per_worker), 1), MOST_SHARES);
    const double budget =
        fmin(tile_bytes(plan, in_place, lanes) / size_of(total->folder.first->lane),
             fmax(ceil(tile_elements(plan, in_place) / shares), LEAST_ELEMENTS));
    int64_t *step = plan->tiles.step;
    for (int d = 0; d < POOL_RANK && tile_elements(plan, in_place) > budget; d++) {
        int64_t fits = least_step(plan, d, in_place, lanes), too_many = step[d];
        while (too_many - fits > 1) {
            step[d] = fits + (too_many - fits) / 2;
            *(tile_elements(plan, in_place) > budget ? &too_many : &fits) = step[d];
        }
        const int64_t extent = plan->tiles.whole.extent[d];
        /* Where the least is all that fits, a cut that leaves less is not worth making. */
        step[d] = fits;
        step[d] = tile_elements(plan, in_place) > budget ? td_ceil_div(extent, extent / fits)
                                                         : even_step(extent, fits);
        if (d == CHANNELS)
            step[d] = td_round_up(step[d], lanes);
    }
}
