/* Pooling a tile with a sweep for each axis, through buffers that stay in the cache. */
#include "plugins/cpu/pool_tile.h"
#include "plugins/cpu/tape.h"

static void sweep_stacked(worker *w, sweep *s, const pool_tile *t, int d, int64_t input_origin)
{
    const td_pool_axis *a = &t->plan->axes[d].windows;
    td_window *windows = tape_constant(w, s->box.extent[d] * (int64_t)sizeof *windows);
    for (int64_t i = 0; i < s->box.extent[d]; i++) {
        windows[i] = td_pool_window(a, t->tile.origin[d] + i);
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
    const pool_axis *axis = &t->plan->axes[d];
    const td_pool_axis *a = &axis->windows;
    const int64_t count = t->tile.box.extent[d];
    in->box.extent[d] = count;
    sweep s = {in->folder, in->box, in->view, *target, 1};

    const bool is_narrow =
        d == LAST_AXIS && in->box.extent[CHANNELS] < lanes_of(w->kernels, in->folder->first);
    if (axis->stacked && !(is_narrow && (padded || all_whole(t, d)))) {
        sweep_stacked(w, &s, t, d, in->origin[d]);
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

    /* The sweep before the last writes the padded rows. If there is none, a copy does. */
    const bool padded = wants_padding(t, &s, lanes_of(w->kernels, later.first));
    const int padder = plan->axes[LAST_AXIS - 1].active || !plan->axes[FIRST_AXIS].active
                           ? LAST_AXIS - 1
                           : FIRST_AXIS;
    for (int d = FIRST_AXIS; d < LAST_AXIS; d++) {
        const bool pads = padded && d == padder;
        if (!plan->axes[d].active && !pads)
            continue;
        box swept = s.box;
        swept.extent[d] = t->tile.box.extent[d];
        const view target = pads ? padded_rows(t, &s, &swept, &later)
                                 : dense_view(&swept, sweep_scratch(w, &later, box_count(&swept)));
        pool_along(t, &s, d, false, &target);
        s.view = target;
        s.folder = &later;
    }
    pool_along(t, &s, LAST_AXIS, padded, totals);
}
