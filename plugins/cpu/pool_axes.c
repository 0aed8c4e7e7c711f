/* Pooling a tile with a sweep for each axis, through buffers that stay in the cache. */
#include "plugins/cpu/pool_tile.h"
#include "plugins/cpu/tape.h"

/* The windows of each phase have their taps on every dilation-th row, and are not dilated there. */
static void sweep_stacked(const pool_tile *t, const stage *in, int d, const sweep *whole)
{
    worker *w = t->tile.worker;
    const pool_axis *axis = &t->plan->axes[d];
    const td_pool_axis *a = &axis->windows;
    const fold *f = whole->folder->first;
    const int64_t count = whole->box.extent[d];
    for (int64_t phase = 0; phase < td_min(axis->phases, count); phase++) {
        const int64_t start =
            (t->tile.origin[d] + phase) * a->stride - a->pad_begin - in->origin[d];
        const int64_t first = td_floor_div(start, a->dilation), row = start - first * a->dilation;
        const td_pool_axis rows = {.input = td_ceil_div(in->box.extent[d] - row, a->dilation),
                                   .kernel = a->kernel,
                                   .stride = a->stride / (a->dilation / axis->phases),
                                   .dilation = 1,
                                   .pad_begin = -first};
        sweep s = *whole;
        s.box.extent[d] = td_ceil_div(count - phase, axis->phases);
        s.source.data += rows.input > 0 ? row * s.source.stride[d] * size_of(f->source) : 0;
        s.target.data += phase * s.target.stride[d] * size_of(f->lane);
        s.tap_stride = s.source.stride[d] * a->dilation;
        s.target.stride[d] *= axis->phases;
        td_window *windows = tape_constant(w, s.box.extent[d] * (int64_t)sizeof *windows);
        for (int64_t i = 0; i < s.box.extent[d]; i++)
            windows[i] = td_pool_window(&rows, i);
        sweep_windows(w, &s, d, windows);
        checkpoint(w);
    }
}

/* Pools one axis of a stage into `target`. In a `padded` stage every window is whole. */
static void pool_along(const pool_tile *t, const stage *in, int d, bool padded, const view *target)
{
    worker *w = t->tile.worker;
    const pool_axis *axis = &t->plan->axes[d];
    const td_pool_axis *a = &axis->windows;
    const int64_t count = t->tile.box.extent[d];
    sweep s = {in->folder, in->box, in->view, *target, 1};
    s.box.extent[d] = count;

    const bool is_narrow =
        d == LAST_AXIS && in->box.extent[CHANNELS] < lanes_of(w->kernels, in->folder->first);
    if (axis->stacked && !(is_narrow && (padded || all_whole(t, d)))) {
        sweep_stacked(t, in, d, &s);
        return;
    }
    const alike all = {count, {t->tile.origin[d] * a->stride - a->pad_begin, a->kernel}};
    for (int64_t i = 0; i < count;) {
        const alike windows = padded ? all : alike_from(t, d, i);
        const sweep part = narrowed(s, in, a, d, i, windows);
        sweep_run(w, &part);
        i += windows.count;
    }
}

/* Pixels narrower than a vector are swept many at a time, which needs all windows alike. So their
 * rows get real padding, unless there is far more of it than of anything else. */
static bool wants_padding(const pool_tile *t, const stage *in, int lanes)
{
    if (in->box.extent[CHANNELS] >= lanes || all_whole(t, LAST_AXIS) ||
        t->plan->axes[LAST_AXIS].windows.adaptive)
        return false;
    const reach covered = reach_of(t, LAST_AXIS);
    const int64_t real = in->box.extent[LAST_AXIS];
    return real > 0 && covered.end - covered.begin <= 4 * (real + t->tile.box.extent[LAST_AXIS]);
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

void sweep_axes(const pool_tile *t, const stage *in, const view *totals)
{
    stage s = *in;
    const pool_plan *plan = t->plan;
    worker *w = t->tile.worker;
    const folder later = later_folder(s.folder);

    /* The sweep before the last axis's writes the padded rows. If it is inactive, it only copies.
     */
    const bool padded =
        plan->order[0] != LAST_AXIS && wants_padding(t, &s, lanes_of(w->kernels, later.first));
    for (int turn = 0; turn < TD_MAX_SPATIAL; turn++) {
        const int d = plan->order[turn];
        const bool is_last = turn == TD_MAX_SPATIAL - 1;
        const bool pads = padded && !is_last && plan->order[turn + 1] == LAST_AXIS;
        if (!plan->axes[d].active && !pads)
            continue;
        box swept = s.box;
        swept.extent[d] = t->tile.box.extent[d];
        const view target = is_last ? *totals
                            : pads
                                ? padded_rows(t, &s, &swept, &later)
                                : dense_view(&swept, sweep_scratch(w, &later, box_count(&swept)));
        pool_along(t, &s, d, padded && d == LAST_AXIS, &target);
        s.box = swept;
        s.view = target;
        s.folder = &later;
    }
}
