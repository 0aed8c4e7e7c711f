/* Planning a pooling: which axes do work, and in what order. */
#include "core/util.h"
#include "plugins/cpu/pool.h"

enum { CACHED_BYTES = 12 << 20, MOST_GROWTH = 2 };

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

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static pool_axis axis_of(td_pool_axis a)
{
    const int64_t common = common_divisor(a.stride, a.dilation);
    pool_axis axis = {a,
                      (a.kernel - 1) * a.dilation + 1,
                      td_min(a.kernel, td_ceil_div(a.input, a.dilation)),
                      .phases = a.dilation / common,
                      .active = !is_identity(&a),
                      .grows = a.output > MOST_GROWTH * a.input};
    if (a.adaptive) {
        axis.overlap = td_ceil_div(a.output, a.input) + 1;
        return axis;
    }
    axis.whole_from = td_min(td_ceil_div(a.pad_begin, a.stride), a.output);
    axis.whole_to = td_clamp(td_floor_div(a.input + a.pad_begin - axis.span, a.stride) + 1,
                             axis.whole_from, a.output);
    axis.overlap =
        td_min(td_ceil_div(a.kernel, a.stride / common), td_ceil_div(a.output, axis.phases));
    axis.stacked = td_min(axis.overlap, axis.taps) >= STACKED_OVERLAP;
    return axis;
}

int64_t inputs_under(const pool_axis *axis, int64_t outputs)
{
    const td_pool_axis *a = &axis->windows;
    return td_min(a->input, a->adaptive ? (int64_t)((__int128)outputs * a->input / a->output) + 2
                                        : (outputs - 1) * a->stride + axis->span);
}

/* Outer axes go first, since their sweeps fill vectors. But an axis that grows would multiply the
 * work of those after it, so it waits until they have shrunk. */
static void choose_order(pool_plan *plan)
{
    int *next = plan->order;
    for (int urgency = 0; urgency < 3; urgency++)
        for (int d = FIRST_AXIS; d <= LAST_AXIS; d++)
            if (plan->axes[d].active + plan->axes[d].grows == urgency)
                *next++ = d;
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

void pool_plan_init(pool_plan *plan, const kernels *k, goal g, td_pool_geometry geometry,
                    bool count_pad)
{
    *plan = (pool_plan){.count_pad = count_pad, .tiles.whole.rank = POOL_RANK, .tile_count = 1};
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
    choose_order(plan);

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
    choose_tiles(plan, k);
    plan->tile_count = tile_count(&plan->tiles);
    plan->seconds = pool_seconds(plan, k);
}
