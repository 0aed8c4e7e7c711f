#include "plugins/cpu/pool.h"

#include <string.h>

#include "core/util.h"
#include "plugins/cpu/convert.h"
#include "plugins/cpu/evaluate.h"
#include "plugins/cpu/lift.h"
#include "plugins/cpu/tape.h"

enum { TABLES_KEPT = 4 };

typedef struct pooling {
    const pool_plan *plan;
    const char *input;
    char *output;
} pooling;

/* A worker's tables of divisors. It keeps a few, since the tiles of a plane take turns. */
typedef struct tables {
    int oldest;
    struct table {
        int64_t shape;
        void *entries; /* NULL until first used */
    } kept[TABLES_KEPT];
} tables;

typedef struct pool_tile {
    tile tile;
    const pooling *pooling;
    int64_t origin[TD_MAX_RANK];
    box box;
    view output;

    int64_t shape; /* equal for tiles whose windows are alike */
} pool_tile;

static bool all_whole(const pool_tile *t, int d)
{
    const pool_axis *axis = &t->pooling->plan->axes[d];
    return t->origin[d] >= axis->whole_from && t->origin[d] + t->box.extent[d] <= axis->whole_to;
}

/* A number with a digit per axis: where the tile starts, unless it is full and its windows are
 * all whole. */
static int64_t shape_of(const pool_tile *t)
{
    const tiling *tiles = &t->pooling->plan->tiles;
    int64_t shape = 0;
    for (int d = 0; d < POOL_RANK; d++) {
        const bool ordinary = t->box.extent[d] == tiles->step[d] && all_whole(t, d);
        shape = shape * (tiles->whole.extent[d] + 1) + (ordinary ? 0 : t->origin[d] + 1);
    }
    return shape;
}

/* The positions that a tile's windows cover along an axis, padding included. */
typedef struct reach {
    int64_t begin, end;
} reach;

static reach reach_of(const pool_tile *t, int d)
{
    const pool_axis *axis = &t->pooling->plan->axes[d];
    const td_pool_axis *a = &axis->windows;
    const int64_t first = t->origin[d], last = first + t->box.extent[d] - 1;
    if (!a->adaptive)
        return (reach){first * a->stride - a->pad_begin,
                       last * a->stride - a->pad_begin + axis->span};
    const td_window final = td_pool_window(a, last);
    return (reach){td_pool_window(a, first).first, final.first + final.taps};
}

/* The tile's input as the sweeps so far have left it. */
typedef struct stage {
    const folder *folder;
    box box;
    view view;
    int64_t origin[TD_MAX_RANK]; /* in the input, along axes that are not swept yet */
} stage;

static void locate_input(const pool_tile *t, int lanes, stage *s, region *r)
{
    const pool_plan *plan = t->pooling->plan;
    const int size = size_of(plan->recipe.goal.source);
    r->box.rank = POOL_RANK;
    int64_t row = 1; /* the contiguous elements that the first sweep finds */
    bool swept_outside = false;
    for (int d = 0; d < POOL_RANK; d++) {
        const reach covered = reach_of(t, d);
        const int64_t length = plan->axes[d].windows.input;
        s->origin[d] = td_clamp(covered.begin, 0, length);
        r->box.extent[d] = td_clamp(covered.end, 0, length) - s->origin[d];
        r->values.stride[d] = plan->input_stride[d];
        if (swept_outside && d >= LAST_AXIS)
            row = (r->box.extent[d] == length ? row : 1) * r->box.extent[d];
        swept_outside |= plan->axes[d].active;
    }
    const bool is_empty = box_count(&r->box) == 0;
    r->first_position = is_empty ? 0 : offset_of(POOL_RANK, s->origin, plan->input_stride);
    r->position_stride = plan->input_stride;
    r->values.data = (char *)t->pooling->input + r->first_position * size;
    const int64_t beyond =
        plan->input_count - r->first_position - box_span(&r->box, plan->input_stride);
    r->needs_slack = beyond < SLACK / size && row < lanes;
    s->box = r->box;
}

/* Sweeps `count` windows that are alike and evenly spaced, from the tile's output `first`. */
static void sweep_alike(worker *w, sweep s, int d, int64_t first, int64_t count, int64_t start,
                        const td_pool_axis *a)
{
    const fold *f = s.folder->first;
    s.box.extent[d] = count;
    s.target.data += first * s.target.stride[d] * size_of(f->lane);
    if (s.taps > 0)
        s.source.data += start * s.source.stride[d] * size_of(f->source);
    s.tap_stride = s.taps > 1 ? s.source.stride[d] * a->dilation : 0;
    s.source.stride[d] *= count > 1 ? a->stride : 1;
    sweep_run(w, &s);
}

static void sweep_stacked(worker *w, sweep *s, const pool_tile *t, int d, int64_t input_origin)
{
    const td_pool_axis *a = &t->pooling->plan->axes[d].windows;
    td_window *windows = tape_constant(w, s->box.extent[d] * (int64_t)sizeof *windows);
    for (int64_t i = 0; i < s->box.extent[d]; i++) {
        windows[i] = td_pool_window(a, t->origin[d] + i);
        windows[i].first -= input_origin;
    }
    s->taps = a->kernel;
    s->tap_stride = s->source.stride[d];
    sweep_windows(w, s, d, windows);
}

/* Pools one axis of a stage into `target`. In a `padded` stage every window is whole. */
static void pool_along(const pool_tile *t, stage *in, int d, bool padded, const view *target)
{
    worker *w = t->tile.worker;
    const pool_axis *axis = &t->pooling->plan->axes[d];
    const td_pool_axis *a = &axis->windows;
    const int64_t count = t->box.extent[d];
    in->box.extent[d] = count;
    sweep s = {in->folder, in->box, in->view, *target};

    const bool is_narrow =
        d == LAST_AXIS && in->box.extent[CHANNELS] < lanes_of(w->kernels, in->folder->first);
    if (axis->stacked && !(is_narrow && (padded || all_whole(t, d)))) {
        sweep_stacked(w, &s, t, d, in->origin[d]);
        return;
    }
    for (int64_t i = 0, alike; i < count; i += alike) {
        const int64_t output = t->origin[d] + i;
        td_window window = {output * a->stride - a->pad_begin, a->kernel};
        alike = padded ? count : 1;
        if (!padded && output >= axis->whole_from && output < axis->whole_to)
            alike = td_min(axis->whole_to - output, count - i);
        else if (!padded)
            window = td_pool_window(a, output);
        s.taps = window.taps;
        sweep_alike(w, s, d, i, alike, window.first - in->origin[d], a);
    }
}

/* Pixels narrower than a vector are swept many at a time, which needs all windows alike. So their
 * rows get real padding, unless there is far more of it than of anything else. */
static bool wants_padding(const pool_tile *t, const stage *in, int lanes)
{
    if (in->box.extent[CHANNELS] >= lanes || all_whole(t, LAST_AXIS) ||
        t->pooling->plan->axes[LAST_AXIS].windows.adaptive)
        return false;
    const reach covered = reach_of(t, LAST_AXIS);
    const int64_t real = in->box.extent[LAST_AXIS];
    return real > 0 && covered.end - covered.begin <= 4 * (real + t->box.extent[LAST_AXIS]);
}

/* Scratch for the box with identities around each row. Neighbouring rows share them. Long rows are
 * aligned, and short ones packed, so that a vector holds several. */
static view padded_rows(const pool_tile *t, const stage *in, const box *b, const folder *later)
{
    worker *w = t->tile.worker;
    const int lanes = lanes_of(w->kernels, later->first);
    const reach covered = reach_of(t, LAST_AXIS);
    const int64_t begin = in->origin[LAST_AXIS], length = b->extent[LAST_AXIS],
                  channels = b->extent[CHANNELS];
    const int64_t row = length * channels, rows = box_count(b) / row;
    const int64_t least_gap =
        td_max(begin - covered.begin, covered.end - begin - length) * channels;
    const int64_t pitch = td_round_up(row + least_gap, row < lanes ? 1 : lanes);
    const int64_t gap = td_round_up(pitch - row, lanes);

    char *buffer = sweep_scratch(w, later, rows * pitch + gap);
    if (row < lanes)
        sweep_identity(w, later, buffer, rows * pitch + gap);
    else
        sweep_run(w, &(sweep){later, {2, {rows + 1, gap}}, .target = {buffer, {pitch, 1}}});

    view padded = {buffer + gap * size_of(later->first->lane),
                   {[LAST_AXIS] = channels, [CHANNELS] = 1}};
    for (int d = LAST_AXIS - 1; d >= 0; d--)
        padded.stride[d] = d == LAST_AXIS - 1 ? pitch : padded.stride[d + 1] * b->extent[d + 1];
    return padded;
}

static void sweep_axes(const pool_tile *t, stage *s, const view *totals)
{
    const pool_plan *plan = t->pooling->plan;
    worker *w = t->tile.worker;
    const folder later = later_folder(s->folder);

    /* The sweep before the last writes the padded rows. If there is none, a copy does. */
    const bool padded = wants_padding(t, s, lanes_of(w->kernels, later.first));
    const int padder = plan->axes[LAST_AXIS - 1].active || !plan->axes[FIRST_AXIS].active
                           ? LAST_AXIS - 1
                           : FIRST_AXIS;
    for (int d = FIRST_AXIS; d < LAST_AXIS; d++) {
        const bool pads = padded && d == padder;
        if (!plan->axes[d].active && !pads)
            continue;
        box swept = s->box;
        swept.extent[d] = t->box.extent[d];
        const view target = pads ? padded_rows(t, s, &swept, &later)
                                 : dense_view(&swept, sweep_scratch(w, &later, box_count(&swept)));
        pool_along(t, s, d, false, &target);
        s->view = target;
        s->folder = &later;
    }
    pool_along(t, s, LAST_AXIS, padded, totals);
}

static void *fold_tile(tile *base, const pass *p, const void *centre, bool final)
{
    (void)centre;
    const pool_tile *t = TD_CONTAINER_OF(base, pool_tile, tile);
    worker *w = base->worker;
    void *totals = final ? NULL : scratch_take(w, base->count, p->folder.first->lane);
    const scratch_mark mark = w->top;

    stage s;
    region r;
    locate_input(t, lanes_of(w->kernels, p->folder.first), &s, &r);
    s.view = lift(w, &t->pooling->plan->recipe.goal, p, &r);
    s.folder = &p->folder;
    const tape_key key = {p, r.needs_slack ? ~t->shape : t->shape};
    if (!tape_replay(w, key, s.view.data, final ? t->output.data : totals)) {
        const view target = final ? t->output : dense_view(&t->box, totals);
        sweep_axes(t, &s, &target);
        tape_finish(w);
    }
    scratch_release(w, mark);
    return totals;
}

/* Fills the table's block for axes d and inwards, given the windows along the axes outside. Equal
 * neighbours are copied. Returns the end of the block. */
static char *fill_table(const pool_tile *t, const method *m, int d, char *next, double elements,
                        double divisor)
{
    const pool_plan *plan = t->pooling->plan;
    if (d == POOL_RANK) {
        const double entry = table_entry(&plan->recipe.goal, m, elements, divisor);
        convert(t->tile.worker->kernels, m->real, next, F64, &entry, 1);
        return next + size_of(m->real);
    }
    const pool_axis *axis = &plan->axes[d];
    const int64_t end = t->origin[d] + t->box.extent[d];
    for (int64_t output = t->origin[d], alike; output < end; output += alike) {
        const td_window window = td_pool_window(&axis->windows, output);
        const bool whole = output >= axis->whole_from && output < axis->whole_to;
        alike = whole ? td_min(axis->whole_to, end) - output : 1;
        char *block = next;
        next = fill_table(t, m, d + 1, block, elements * (double)window.taps,
                          divisor * (double)(plan->count_pad ? window.padded_taps : window.taps));
        for (const char *full = block + alike * (next - block); next < full;) {
            const size_t bytes = (size_t)td_min(next - block, full - next);
            next = mempcpy(next, block, bytes);
        }
    }
    return next;
}

static const void *table_of(tile *base, const method *m)
{
    pool_tile *t = TD_CONTAINER_OF(base, pool_tile, tile);
    const pool_plan *plan = t->pooling->plan;
    worker *w = base->worker;
    if (m != plan->recipe.methods) {
        char *entries = scratch_take(w, base->count, m->real);
        fill_table(t, m, PLANES, entries, 1, 1);
        return entries;
    }
    if (!w->task_state)
        w->task_state = memset(worker_keep(w, sizeof(tables)), 0, sizeof(tables));
    tables *all = w->task_state;
    for (const struct table *table = all->kept; table < all->kept + TABLES_KEPT; table++)
        if (table->entries && table->shape == t->shape)
            return table->entries;

    struct table *table = &all->kept[all->oldest];
    all->oldest = (all->oldest + 1) % TABLES_KEPT;
    if (!table->entries)
        table->entries = worker_keep(w, (size_t)(tile_size(&plan->tiles) * size_of(m->real)));
    table->shape = t->shape;
    fill_table(t, m, PLANES, table->entries, 1, 1);
    return table->entries;
}

static void pool_tiles(worker *w, const void *context, int64_t first, int64_t count)
{
    const pooling *job = context;
    const pool_plan *plan = job->plan;
    const int size = size_of(plan->recipe.goal.target);
    pool_tile t = {{w, &plan->recipe, .fold = fold_tile, .table = table_of}, job};
    memcpy(t.output.stride, plan->output_stride, sizeof t.output.stride);
    const scratch_mark mark = w->top;
    locate_tile(&plan->tiles, first, t.origin, &t.box);
    for (; count > 0; count--, next_tile(&plan->tiles, t.origin, &t.box)) {
        checkpoint(w);
        t.shape = shape_of(&t);
        t.output.data = job->output + offset_of(POOL_RANK, t.origin, plan->output_stride) * size;
        t.tile.count = box_count(&t.box);
        t.tile.output = is_dense(&t.box, plan->output_stride) ? t.output.data : NULL;
        const void *results = evaluate(&t.tile);
        if (results) {
            const view dense = dense_view(&t.box, (void *)results);
            box_copy(&t.box, size, &t.output, &dense);
        }
        scratch_release(w, mark);
    }
}

void pool_run(session *s, const pool_plan *plan, const void *input, void *output)
{
    const pooling job = {plan, input, output};
    run_tasks(s, plan->tile_count, plan->seconds, pool_tiles, &job);
}
