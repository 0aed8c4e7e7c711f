/* Planning a pooling: which axes do work, how, and in what tiles. */
#include <math.h>

#include "core/util.h"
#include "plugins/cpu/pool.h"

enum {
    TILE_BYTES = 16 << 10,    /* of a tile's largest buffer */
    STRIPED_BYTES = 24 << 10, /* where strips go down the rows, and each reads them again */
    UNBUFFERED_BYTES = 128 << 10,
    LEAST_ROW_VECTORS = 8,
    STACKED_OVERLAP = 8, /* how often a sweep would read each element, for stacks to be cheaper */
};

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

static int64_t real_taps(const td_pool_axis *a)
{
    return td_min(a->kernel, td_ceil_div(a->input, a->dilation));
}

static pool_axis axis_of(td_pool_axis a)
{
    pool_axis axis = {a, (a.kernel - 1) * a.dilation + 1, .active = !is_identity(&a)};
    if (!a.adaptive) {
        axis.whole_from = td_min(td_ceil_div(a.pad_begin, a.stride), a.output);
        axis.whole_to = td_clamp(td_floor_div(a.input + a.pad_begin - axis.span, a.stride) + 1,
                                 axis.whole_from, a.output);
    }
    const int64_t overlap = td_min(real_taps(&a) / a.stride, a.output);
    axis.stacked = a.dilation == 1 && overlap >= STACKED_OVERLAP;
    return axis;
}

/* The longest chain of additions along an axis, whichever way it is swept. */
static int64_t roundings_along(const pool_axis *axis)
{
    const int64_t taps = real_taps(&axis->windows);
    return axis->stacked ? taps : td_clamp(taps - 1, 0, 16 + taps / 8);
}

static bool may_be_empty(const td_pool_axis *a)
{
    return a->dilation > a->input || td_pool_window(a, 0).taps == 0 ||
           td_pool_window(a, a->output - 1).taps == 0;
}

/* Elements in the largest buffer that a tile needs. The first sweep reads the tensor in place,
 * unless it is lifted. */
static double tile_elements(const pool_plan *plan, int first_swept)
{
    double inputs = 1, outputs = 1;
    for (int d = 0; d < POOL_RANK; d++) {
        const pool_axis *axis = &plan->axes[d];
        const int64_t step = plan->tiles.step[d];
        const int64_t read =
            td_min((step - 1) * axis->windows.stride + axis->span, axis->windows.input);
        inputs *=
            (double)(d == first_swept || (plan->at_once && first_swept >= 0) ? step
                                                                             : td_max(read, step));
        outputs *= (double)step;
    }
    return fmax(inputs, outputs);
}

/* Fewer outputs than this along an axis would waste work on what neighbouring tiles share. */
static int64_t least_step(const pool_plan *plan, int d, int first_swept, int lanes)
{
    const pool_axis *axis = &plan->axes[d];
    const int64_t shared =
        td_ceil_div(td_max(td_min(axis->span, axis->windows.input) - axis->windows.stride, 0),
                    axis->windows.stride);
    int64_t least = plan->at_once && first_swept >= 0 ? 1
                    : d != first_swept                ? 4 * shared
                    : axis->stacked                   ? shared + 2
                                                      : 1;
    if (d >= LAST_AXIS) {
        const int64_t inner = d == CHANNELS ? 1
                                            : plan->tiles.whole.extent[CHANNELS] *
                                                  td_min(axis->windows.stride, axis->span);
        least = td_max(least, LEAST_ROW_VECTORS * lanes / td_max(inner, 1));
    }
    return td_clamp(least, 1, plan->tiles.step[d]);
}

/* Costs are in vectors moved, for a row of the output. */
typedef struct costs {
    double load; /* from the tensor */
    double store, row;
    double lanes, channels;
    const pool_axis *last;
} costs;

static double vectors_in(const costs *c, int64_t pixels)
{
    return ceil((double)pixels * c->channels / c->lanes);
}

static double cost_by_axes(const pool_plan *plan, const costs *c)
{
    const td_pool_axis *last = &c->last->windows;
    double cost = 0, load = c->load;
    for (int d = FIRST_AXIS; d < LAST_AXIS; d++) {
        const td_pool_axis *a = &plan->axes[d].windows;
        if (!plan->axes[d].active)
            continue;
        cost *= (double)a->input / (double)a->output;
        cost += c->row + vectors_in(c, last->input) * (load * (double)real_taps(a) + c->store);
        load = 1;
    }
    const double by_pixels = (double)last->output * ceil(c->channels / c->lanes);
    const double vectors =
        fmin(by_pixels, vectors_in(c, last->output * td_min(last->stride, c->last->span)));
    return cost + c->row + vectors * (load * (double)real_taps(last) + c->store);
}

static double cost_at_once(const pool_plan *plan, const costs *c)
{
    const double vectors = (double)c->last->windows.output * ceil(c->channels / c->lanes);
    return plan->recipe.goal.most > MOST_LISTED_TAPS
               ? INFINITY
               : vectors * (c->load * (double)plan->recipe.goal.most + c->store);
}

static int picks_for(int64_t taps)
{
    return taps <= 2 ? 2 : (int)taps | 1;
}

static double cost_in_strips(const pool_plan *plan, const kernels *k, const costs *c, int vectors)
{
    const fold *f = plan->recipe.methods[0].total.folder.first;
    const td_pool_axis *last = &c->last->windows;
    const int64_t along = real_taps(last), across = plan->recipe.goal.most / td_max(along, 1);
    const double spare =
        floor(vectors * c->lanes / c->channels) - (double)td_min(c->last->span, last->input);
    const double together =
        fmin(floor(spare / (double)last->stride) + 1, floor(c->lanes / c->channels));
    if (!f->tuned || plan->recipe.goal.may_be_empty || along > MOST_PICKS ||
        across > MOST_LISTED_TAPS || together < 1)
        return INFINITY;
    const double picks =
        picks_for(along) * (pick_cost(k, f->lane, vectors) * 0.5 + (f->op == SUM ? 0.25 : 0));
    return ceil((double)last->output / together) *
           (vectors * c->load * (double)across + picks + c->store);
}

/* One sweep reads memory at a steadier pace than several, which is worth a few more loads. It can
 * also finish the results, which saves a trip through the buffer. */
static void choose_sweeps(pool_plan *plan, const kernels *k)
{
    method *m = plan->recipe.methods;
    const fold *f = m->total.folder.first;
    const goal *g = &plan->recipe.goal;
    const costs c = {f->source == f->lane && f->map == AS_IS ? 1 : 1.5,
                     1.5,
                     3,
                     lanes_of(k, f),
                     (double)plan->tiles.whole.extent[CHANNELS],
                     &plan->axes[LAST_AXIS]};
    for (int d = FIRST_AXIS; d <= LAST_AXIS; d++)
        if (plan->axes[d].windows.adaptive)
            return;
    const bool can_finish =
        !g->may_be_empty && !m->total.lifted &&
        (m->ending == END_UNORDER ||
         (m->ending == END_FACTORS && f->lane == g->target && f->source == f->lane));
    double least =
        1.2 * (cost_by_axes(plan, &c) +
               (can_finish ? vectors_in(&c, c.last->windows.output) * (1 + c.store) : 0));
    for (int vectors = 0; vectors <= 2; vectors++) {
        double cost = vectors ? cost_in_strips(plan, k, &c, vectors) : cost_at_once(plan, &c);
        if (cost < least) {
            least = cost;
            plan->at_once = true;
            plan->strip_vectors = vectors;
        }
    }
    plan->strip_picks = picks_for(td_min(real_taps(&c.last->windows), MOST_PICKS));
    plan->finishes = plan->at_once && can_finish;
    if (plan->finishes) {
        m->ending = END_AS_IS;
        m->result = g->target;
    }
}

/* Without a buffer, a tile need only be small enough for threads to share the work. */
static double tile_bytes(const pool_plan *plan, int first_swept, int lanes)
{
    const method *m = plan->recipe.methods;
    const pool_axis *last = &plan->axes[LAST_AXIS];
    const bool unpadded_rows = !plan->axes[FIRST_AXIS].active &&
                               !plan->axes[FIRST_AXIS + 1].active &&
                               last->whole_to - last->whole_from == last->windows.output &&
                               real_taps(&last->windows) < STACKED_OVERLAP;
    if (m->total.lifted || m->ending != END_AS_IS)
        return TILE_BYTES;
    const int64_t row = last->windows.output * plan->tiles.whole.extent[CHANNELS];
    if (plan->strip_vectors && row <= (FEW_STRIPS + 2) * (int64_t)lanes)
        return STRIPED_BYTES / (double)last->windows.stride;
    return plan->at_once || first_swept == LAST_AXIS || unpadded_rows ? UNBUFFERED_BYTES
                                                                      : TILE_BYTES;
}

/* Shrinks the tile from the outside in, until it fits. */
static void choose_steps(pool_plan *plan, const kernels *k)
{
    const pass *total = &plan->recipe.methods[0].total;
    const int lanes = lanes_of(k, total->folder.first);
    int first_swept = FIRST_AXIS;
    while (!plan->axes[first_swept].active)
        first_swept++;
    if (total->lifted ||
        (first_swept == LAST_AXIS && !plan->at_once && plan->tiles.whole.extent[CHANNELS] < lanes))
        first_swept = -1;

    const double budget = tile_bytes(plan, first_swept, lanes) / size_of(total->folder.first->lane);
    int64_t *step = plan->tiles.step;
    for (int d = 0; d < POOL_RANK && tile_elements(plan, first_swept) > budget; d++) {
        int64_t fits = least_step(plan, d, first_swept, lanes), too_many = step[d];
        while (too_many - fits > 1) {
            step[d] = fits + (too_many - fits) / 2;
            *(tile_elements(plan, first_swept) > budget ? &too_many : &fits) = step[d];
        }
        const int64_t extent = plan->tiles.whole.extent[d];
        /* Where the least is all that fits, round up: a cut that leaves less is not worth making.
         */
        step[d] = fits;
        step[d] = tile_elements(plan, first_swept) > budget ? td_ceil_div(extent, extent / fits)
                                                            : even_step(extent, fits);
        if (d == CHANNELS)
            step[d] = td_round_up(step[d], lanes);
    }
}

void pool_plan_init(pool_plan *plan, const kernels *k, goal g, td_pool_geometry geometry,
                    bool count_pad)
{
    *plan = (pool_plan){.count_pad = count_pad, .tiles.whole.rank = POOL_RANK};
    merge_into_channels(&geometry);
    plan->axes[PLANES] = axis_of(identity_axis(geometry.planes));
    plan->axes[CHANNELS] = axis_of(identity_axis(geometry.channels));
    g.most = 1;
    for (int d = FIRST_AXIS; d <= LAST_AXIS; d++) {
        const td_pool_axis *windows = &geometry.axes[d - FIRST_AXIS];
        plan->axes[d] = axis_of(*windows);
        g.most *= real_taps(windows);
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
    g.positions = plan->input_count;
    g.uneven = true;
    recipe_init(&plan->recipe, k, &g);
    choose_sweeps(plan, k);
    choose_steps(plan, k);
    plan->tile_count = tile_count(&plan->tiles);

    double loads = 0, elements = (double)plan->input_count;
    for (int d = FIRST_AXIS; d <= LAST_AXIS; d++) {
        const pool_axis *axis = &plan->axes[d];
        const double before = elements;
        elements *= (double)axis->windows.output / (double)td_max(axis->windows.input, 1);
        if (axis->active)
            loads += axis->stacked ? 3 * (before + elements)
                                   : elements * (double)real_taps(&axis->windows);
    }
    plan->seconds =
        recipe_cost(&plan->recipe, k, fmax(loads / 2, (double)plan->input_count), (double)outputs);
}
