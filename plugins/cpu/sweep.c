#include "plugins/cpu/sweep.h"

#include "core/util.h"
#include "plugins/cpu/nest.h"
#include "plugins/cpu/tape.h"

enum { TAPS_PER_ROUND = 8 };

static void add_outer_loop(nest *n, loop outer)
{
    loop *inner = n->depth ? &n->loops[n->depth - 1] : NULL;
    if (outer.count == 1)
        return;
    if (!inner && outer.source == n->width && outer.target == n->width)
        n->width *= outer.count;
    else if (inner && outer.source == inner->count * inner->source &&
             outer.target == inner->count * inner->target)
        inner->count *= outer.count;
    else
        n->loops[n->depth++] = outer;
}

static void merge_loops(nest *n)
{
    const int depth = n->depth;
    n->depth = 0;
    for (int d = 0; d < depth; d++)
        add_outer_loop(n, n->loops[d]);
}

void write_to_scratch(worker *w, nest *n, int64_t pitch)
{
    for (int d = 0; d < n->depth; pitch *= n->loops[d++].count)
        n->loops[d].target = pitch;
    n->target = sweep_scratch(w, n->folder, pitch);
}

void read_from(nest *n, const nest *earlier, const folder *later)
{
    n->folder = later;
    n->source = earlier->target;
    for (int d = 0; d < n->depth; d++)
        n->loops[d].source = earlier->loops[d].target;
}

void deliver(worker *w, nest n, const nest *staged)
{
    const folder later = later_folder(n.folder);
    read_from(&n, staged, &later);
    n.taps = 1;
    run_nest(w, n);
}

static loop loop_in_bytes(const nest *n, int d)
{
    const loop l = loop_of(n, d);
    return (loop){l.count, l.source * source_size(n), l.target * lane_size(n)};
}

/* The kernel takes two loops and the tape a third; the rest are here. */
static void call_in_loops(worker *w, const nest *n, fold_kernel *kernel, const fold_job *job,
                          int depth, const char *source, char *target)
{
    if (depth <= 3) {
        tape_call(w, kernel, job, loop_in_bytes(n, 2), source, target);
        return;
    }
    const loop outer = loop_in_bytes(n, depth - 1);
    for (int64_t i = 0; i < outer.count; i++)
        call_in_loops(w, n, kernel, job, depth - 1, source + i * outer.source,
                      target + i * outer.target);
}

/* A round of short rows is over so soon that it is the next round's rows which are wanted. */
static ptrdiff_t prefetch_distance(const nest *n)
{
    enum { SHORT_ROUND = 16 << 10 };
    const ptrdiff_t round = n->taps * n->tap_step * source_size(n);
    if (n->width <= 1 || n->tap_offsets)
        return RUN_AHEAD;
    return round <= SHORT_ROUND ? td_max(round, RUN_AHEAD / 2) : ROWS_AHEAD;
}

void call_kernel(worker *w, const nest *n, fold_kernel *kernel, fold_job job)
{
    job.taps = n->taps;
    job.tap_step = n->tap_step * source_size(n);
    if (n->taps > 1 && n->taps <= MOST_LISTED_TAPS) {
        ptrdiff_t *offsets = tape_constant(w, n->taps * (int64_t)sizeof *offsets);
        for (int tap = 0; tap < n->taps; tap++)
            offsets[tap] =
                n->tap_offsets ? n->tap_offsets[tap] * source_size(n) : tap * job.tap_step;
        job.tap_offsets = offsets;
    }
    job.ahead = n->folder->streams ? prefetch_distance(n) : 0;
    job.width = n->width;
    job.inner = loop_in_bytes(n, 0);
    job.outer = loop_in_bytes(n, 1);
    job.accumulate = n->accumulate;
    job.bias = n->folder->bias;
    call_in_loops(w, n, kernel, &job, n->depth, n->source, n->target);
}

static fold_kernel *kernel_for(const worker *w, const nest *n)
{
    const fold *f = n->folder->first;
    const int lanes = lanes_of(w->kernels, f);
    const bool one_vector_each = n->width == lanes && n->depth > 0 && !n->accumulate && f->tuned;
    return n->width < lanes || one_vector_each || n->taps == 0 ? f->pixels : f->rows;
}

void fold_directly(worker *w, nest n)
{
    const bool rounds_off = is_float(n.folder->first->lane) && !is_idempotent(&n);
    const bool one_stream = n.tap_step * source_size(&n) <= ROWS_AHEAD;
    const int64_t round = one_stream && !rounds_off ? MOST_LISTED_TAPS
                          : n.taps <= MOST_TAPS     ? n.taps
                                                    : TAPS_PER_ROUND;
    for (int64_t left = n.taps;; n.source += round * n.tap_step * source_size(&n)) {
        n.taps = td_min(left, round);
        call_kernel(w, &n, kernel_for(w, &n), (fold_job){0});
        left -= round;
        if (left <= 0)
            return;
        n.accumulate = true;
        checkpoint(w);
    }
}

int64_t best_abreast(const worker *w, const nest *n)
{
    enum { LONG_ROW = 2 << 10, MOST_SCRATCH = 24 << 10, LEAST_TAPS = 8 };
    const int64_t row = n->width * lane_size(n);
    if (n->tap_step != n->width || 2 * row > LONG_ROW)
        return 1;
    int64_t rows = 1, abreast = 1;
    for (int d = 0; d < n->depth; d++)
        rows *= n->loops[d].count;
    const bool is_one_of_many = rows > 1 && row >= w->kernels->vector_bytes;
    const int64_t most_taps = (is_one_of_many ? 8 : 2) * (int64_t)MOST_TAPS;
    while (abreast * row < w->kernels->vector_bytes || n->taps > abreast * most_taps)
        abreast *= 2;
    while (abreast * row < LONG_ROW && 2 * abreast * row * rows <= MOST_SCRATCH &&
           n->taps >= 2 * abreast * LEAST_TAPS)
        abreast *= 2;
    return abreast;
}

void fold_abreast(worker *w, const nest *n, int64_t abreast)
{
    nest wide = *n;
    wide.width = wide.tap_step = abreast * n->width;
    wide.taps = n->taps / abreast;
    write_to_scratch(w, &wide, wide.width);
    fold_directly(w, wide);

    nest rest = wide;
    rest.source += wide.taps * wide.width * source_size(n);
    rest.width = n->taps % abreast * n->width;
    rest.taps = 1;
    rest.accumulate = true;
    if (rest.width > 0)
        fold_directly(w, rest);

    const folder later = later_folder(n->folder);
    nest narrow = *n;
    read_from(&narrow, &wide, &later);
    narrow.taps = abreast;
    run_nest(w, narrow);
}

void run_nest(worker *w, nest n)
{
    const scratch_mark mark = w->top;
    merge_loops(&n);
    const bool is_narrow = n.taps > 0 && n.width < lanes_of(w->kernels, n.folder->first);
    const int64_t stage = is_narrow ? 1 : best_stage(&n);
    const int64_t abreast = is_narrow ? 1 : best_abreast(w, &n);
    if (is_narrow)
        fold_pixels(w, &n);
    else if (abreast > 1)
        fold_abreast(w, &n, abreast);
    else if (stage > 1)
        fold_in_stages(w, &n, stage);
    else
        fold_directly(w, n);
    scratch_release(w, mark);
}

/* Leaves out `skipped_axis`. With a `width` of 0, no loop becomes a part of the rows. */
static nest nest_of(const sweep *s, int skipped_axis, int64_t width)
{
    nest n = {s->folder, s->source.data, s->target.data, false,
              s->taps,   s->tap_stride,  .width = width};
    if (s->taps == 0)
        n.source = n.target;
    const int64_t *source_stride = s->taps ? s->source.stride : s->target.stride;
    for (int d = s->box.rank - 1; d >= 0; d--)
        if (d != skipped_axis)
            add_outer_loop(&n, (loop){s->box.extent[d], source_stride[d], s->target.stride[d]});
    return n;
}

void sweep_run(worker *w, const sweep *s)
{
    if (box_count(&s->box) > 0)
        run_nest(w, nest_of(s, -1, 1));
}

static int64_t even_spacing(const int64_t *offsets, int64_t count)
{
    for (int64_t i = 2; i < count; i++)
        if (offsets[i] != i * offsets[1])
            return 0;
    return count > 1 ? offsets[1] : 0;
}

void sweep_listed(worker *w, const sweep *s, const int64_t *tap_offsets, fold_job job)
{
    const int last = s->box.rank - 1;
    nest n = job.strip ? nest_of(s, last, 0) : nest_of(s, -1, 1);
    n.tap_offsets = tap_offsets;
    n.tap_step = job.strip || !job.finishes ? even_spacing(tap_offsets, s->taps) : 0;
    call_kernel(w, &n, job.strip ? s->folder->first->strips : kernel_for(w, &n), job);
}

void sweep_windows(worker *w, const sweep *s, int axis, const td_window *windows)
{
    if (box_count(&s->box) == 0)
        return;
    const scratch_mark mark = w->top;
    fold_in_stacks(w, nest_of(s, axis, 1), windows, s->box.extent[axis], s->target.stride[axis]);
    scratch_release(w, mark);
}

void sweep_identity(worker *w, const folder *f, void *target, int64_t count)
{
    const fold_job job = {.width = count, .inner = {1}, .outer = {1}};
    tape_call(w, f->later->pixels, &job, (loop){1}, target, target);
}

void *sweep_scratch(worker *w, const folder *f, int64_t count)
{
    const int size = size_of(f->later->lane);
    char *lanes = scratch_take(w, count, f->later->lane);
    sweep_identity(w, f, lanes + count * size, SLACK / size);
    return lanes;
}

void accumulate_row(const worker *w, const folder *f, void *total, const void *part, int64_t count)
{
    const fold_job job = {1, .width = count, .inner = {1}, .outer = {1}, .accumulate = true};
    (count < lanes_of(w->kernels, f->later) ? f->later->pixels : f->later->rows)(&job, part, total);
}
