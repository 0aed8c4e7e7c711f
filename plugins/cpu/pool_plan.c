/* Planning a pooling: which axes do work, and how much. */
#include <math.h>

#include "core/util.h"
#include "plugins/cpu/pool.h"

enum { CACHED_BYTES = 12 << 20 };

static bool is_identity(const td_pool_axis *a)
{
    return a->kernel == 1 && a->stride == 1 && a->pad_begin == 0 && a->input == a->output;
}

static td_pool_axis identity_axis(int64_t length)
{
    return (td_pool_axis){length, length, .kernel = 1, .stride = 1, .dilation = 1};
}

/* Inner axes that are left alone are just more channels. */
static void merge_into_channels(td_pool_geometry *g)
{
    for (int moved = 1; moved < TD_MAX_SPATIAL && is_identity(&g->axes[TD_MAX_SPATIAL - 1]);
         moved++) {
        g->channels *= g->axes[TD_MAX_SPATIAL - 1].input;
        for (int a = TD_MAX_SPATIAL - 1; a > 0; a--)
            g->axes[a] = g->axes[a - 1];
        g->axes[0] = identity_axis(1);
    }
}

/* Every window of an empty input is empty, so one window with a channel per output will do. */
static void simplify_if_empty(td_pool_geometry *g)
{
    int64_t outputs = g->planes * g->channels;
    bool is_empty = false;
    for (int a = 0; a < TD_MAX_SPATIAL; a++) {
        outputs *= g->axes[a].output;
        is_empty |= g->axes[a].input == 0;
    }
    const td_pool_axis only_padding = {0, 1, .kernel = 1, .stride = 1, .dilation = 1, .pad_end = 1};
    if (is_empty)
        *g = (td_pool_geometry){1, {identity_axis(1), identity_axis(1), only_padding}, outputs};
}

static pool_axis axis_of(td_pool_axis a)
{
    pool_axis axis = {a, (a.kernel - 1) * a.dilation + 1,
                      td_min(a.kernel, td_ceil_div(a.input, a.dilation)),
                      .active = !is_identity(&a)};
    if (!a.adaptive) {
        axis.whole_from = td_min(td_ceil_div(a.pad_begin, a.stride), a.output);
        axis.whole_to = td_clamp(td_floor_div(a.input + a.pad_begin - axis.span, a.stride) + 1,
                                 axis.whole_from, a.output);
    }
    const int64_t overlap = td_min(axis.taps / a.stride, a.output);
    axis.stacked = a.dilation == 1 && overlap >= STACKED_OVERLAP;
    return axis;
}

/* The longest chain of additions along an axis, whichever way it is swept. */
static int64_t roundings_along(const pool_axis *axis)
{
    const int64_t taps = axis->taps;
    return axis->stacked ? taps : td_clamp(taps - 1, 0, 16 + taps / 8);
}

static bool may_be_empty(const td_pool_axis *a)
{
    return a->dilation > a->input || td_pool_window(a, 0).taps == 0 ||
           td_pool_window(a, a->output - 1).taps == 0;
}

static double loads_of(const pool_plan *plan)
{
    double loads = 0, elements = (double)plan->input_count;
    for (int d = FIRST_AXIS; d <= LAST_AXIS; d++) {
        const pool_axis *axis = &plan->axes[d];
        const double before = elements;
        elements *= (double)axis->windows.output / (double)td_max(axis->windows.input, 1);
        if (axis->active)
            loads += axis->stacked ? 3 * (before + elements) : elements * (double)axis->taps;
    }
    return fmax(loads / 2, (double)plan->input_count);
}

/* A window that is clipped or adaptive has a sweep of its own in each tile. A few are taped. */
static double planning_seconds(const pool_plan *plan)
{
    enum { FEW_WINDOWS = 32 };
    const double seconds_per_sweep = 100e-9;
    double sweeps = 0;
    for (int d = FIRST_AXIS; d <= LAST_AXIS; d++) {
        const pool_axis *axis = &plan->axes[d];
        const int64_t windows = axis->windows.output - (axis->whole_to - axis->whole_from);
        const int64_t tiles_along = td_ceil_div(axis->windows.output, plan->tiles.step[d]);
        if (windows > FEW_WINDOWS)
            sweeps += (double)windows * (double)plan->tile_count / (double)tiles_along;
    }
    return sweeps * seconds_per_sweep;
}

void pool_plan_init(pool_plan *plan, const kernels *k, goal g, td_pool_geometry geometry,
                    bool count_pad)
{
    *plan = (pool_plan){.count_pad = count_pad, .tiles.whole.rank = POOL_RANK};
    simplify_if_empty(&geometry);
    merge_into_channels(&geometry);
    plan->axes[PLANES] = axis_of(identity_axis(geometry.planes));
    plan->axes[CHANNELS] = axis_of(identity_axis(geometry.channels));
    g.most = 1;
    for (int d = FIRST_AXIS; d <= LAST_AXIS; d++) {
        const td_pool_axis *windows = &geometry.axes[d - FIRST_AXIS];
        plan->axes[d] = axis_of(*windows);
        g.most *= plan->axes[d].taps;
        g.roundings += roundings_along(&plan->axes[d]);
        g.may_be_empty |= may_be_empty(windows);
    }
    plan->axes[LAST_AXIS].active = true;

    int64_t outputs = 1;
    plan->input_count = 1;
    for (int d = POOL_RANK - 1; d >= 0; d--) {
        const td_pool_axis *windows = &plan->axes[d].windows;
        plan->input_stride[d] = plan->input_count;
        plan->output_stride[d] = outputs;
        plan->tiles.whole.extent[d] = plan->tiles.step[d] = windows->output;
        plan->input_count *= windows->input;
        outputs *= windows->output;
    }
    plan->streams = plan->input_count > CACHED_BYTES / size_of(g.source);
    g.positions = plan->input_count;
    g.uneven = true;
    recipe_init(&plan->recipe, k, &g);
    choose_sweeps(plan, k);
    plan->seconds = recipe_cost(&plan->recipe, k, loads_of(plan), (double)outputs);
    choose_tiles(plan, k);
    plan->tile_count = tile_count(&plan->tiles);
    plan->seconds += planning_seconds(plan);
}
