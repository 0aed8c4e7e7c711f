#include "plugins/cpu/sweep.h"

#include "core/util.h"
#include "plugins/cpu/nest.h"
#include "plugins/cpu/tape.h"

enum { TAPS_PER_ROUND = 8, MOST_STAGE_TAPS = 8 };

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
    job.streams = n->folder->streams;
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
    return n->width < lanes_of(w->kernels, f) || n->taps == 0 ? f->pixels : f->rows;
}

void fold_directly(worker *w, nest n)
{
    fold_kernel *kernel = kernel_for(w, &n);
    const int64_t round = n.taps <= MOST_TAPS ? n.taps : TAPS_PER_ROUND;
    for (int64_t left = n.taps;; n.source += round * n.tap_step * source_size(&n)) {
        n.taps = td_min(left, round);
        call_kernel(w, &n, kernel, (fold_job){0});
        left -= round;
        if (left <= 0)
            return;
        n.accumulate = true;
        checkpoint(w);
    }
}

/* `n` has no loop over the windows: their targets are `step` apart. */
static void fold_in_stacks(worker *w, nest n, const td_window *windows, int64_t count, int64_t step)
{
    const int lanes = lanes_of(w->kernels, n.folder->first);
    if (n.width < lanes) {
        n.loops[n.depth++] = (loop){count, 0, step};
        nest staged = n;
        staged.width = lanes;
        write_to_scratch(w, &staged, lanes);
        staged.depth--;
        fold_in_stacks(w, staged, windows, count, staged.loops[staged.depth].target);
        deliver(w, n, &staged);
        return;
    }
    n.taps = 1; /* unused, but none would mean no source */
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && windows[end].first <= windows[first].first + windows[first].taps)
            end++;
        const fold_job job = {.stacked = {windows + first, end - first, step * lane_size(&n)}};
        call_kernel(w, &n, n.folder->first->stacks, job);
        n.target += job.stacked.count * job.stacked.step;
    }
}

/* Taps that are a vector or more apart turn each row into a matrix, whose columns are stacks. */
static void fold_rows_as_stacks(worker *w, const nest *n)
{
    const int64_t whole = n->width / n->tap_step, rest = n->width % n->tap_step;
    td_window *windows = tape_constant(w, (whole + 1) * (int64_t)sizeof *windows);
    for (int64_t i = 0; i <= whole; i++)
        windows[i] = (td_window){i, n->taps};

    nest columns = *n;
    columns.width = rest;
    if (rest > 0)
        fold_in_stacks(w, columns, windows, whole + 1, n->tap_step);
    columns.source += rest * source_size(n);
    columns.target += rest * lane_size(n);
    columns.width = n->tap_step - rest;
    fold_in_stacks(w, columns, windows, whole, n->tap_step);
}

static bool is_idempotent(const nest *n)
{
    return n->folder->first->op == MAXIMUM || n->folder->first->op == MINIMUM;
}

/* Where windows slide one element at a time, short windows can be folded once and shared by all
 * the long ones that hold them. Returns the best length for them, or 1 if none pays. */
static int64_t best_stage(const nest *n)
{
    enum { STORE_COST = 2 };
    if (n->taps < MANY_TAPS || n->tap_step >= n->width)
        return 1;
    int64_t best = 1;
    double least = (double)n->taps;
    for (int64_t stage = 2; stage <= MOST_STAGE_TAPS; stage++) {
        const int64_t rest = n->taps % stage, shared = n->taps / stage;
        const double growth = 1 + (double)((n->taps - stage) * n->tap_step) / (double)n->width;
        const int64_t rest_cost = rest == 0 ? 0 : (is_idempotent(n) ? 1 : rest) + 1 + STORE_COST;
        const double cost = growth * (double)(stage + STORE_COST) + (double)(shared + rest_cost);
        if (cost < least) {
            least = cost;
            best = stage;
        }
    }
    return best;
}

static void fold_in_stages(worker *w, const nest *n, int64_t stage)
{
    const folder later = later_folder(n->folder);
    nest early = *n, late = *n, rest = *n;
    early.taps = stage;
    early.width += (n->taps - stage) * n->tap_step;
    write_to_scratch(w, &early, early.width);
    fold_directly(w, early);

    read_from(&late, &early, &later);
    late.taps /= stage;
    late.tap_step *= stage;
    if (late.taps > MOST_TAPS && late.tap_step >= lanes_of(w->kernels, later.first))
        fold_rows_as_stacks(w, &late);
    else
        run_nest(w, late);

    rest.accumulate = true;
    rest.taps = n->taps % stage;
    if (rest.taps == 0)
        return;
    int64_t first_tap = n->taps - rest.taps;
    if (is_idempotent(n)) {
        read_from(&rest, &early, &later);
        rest.taps = 1;
        first_tap = n->taps - stage;
    }
    rest.source += first_tap * n->tap_step * source_size(&rest);
    fold_directly(w, rest);
}

void run_nest(worker *w, nest n)
{
    const scratch_mark mark = w->top;
    merge_loops(&n);
    const bool is_narrow = n.taps > 0 && n.width < lanes_of(w->kernels, n.folder->first);
    const int64_t stage = is_narrow ? 1 : best_stage(&n);
    if (is_narrow)
        fold_pixels(w, &n);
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
