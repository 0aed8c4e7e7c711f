#include "plugins/cpu/sweep.h"

#include "core/util.h"

enum {
    /* More taps than this are folded a few at a time, which bounds both the streams that the
     * prefetcher follows and the roundings in a sum. */
    MOST_TAPS = 16,
    TAPS_PER_ROUND = 8,
    MOST_STAGE_TAPS = 8,
    ENOUGH_COLUMNS = 4, /* to be worth the innermost loop */
};

const uint8_t byte_masks[3 * MAX_VECTOR] = {[MAX_VECTOR... 2 * MAX_VECTOR - 1] = 0xff};

/* A sweep with its loops merged. Steps count elements. */
typedef struct nest {
    const folder *folder;
    const char *source;
    char *target;
    room room;
    bool accumulate;
    int64_t taps, tap_step;
    int64_t width; /* elements that are adjacent on both sides */
    int depth;
    loop loops[TD_MAX_RANK + 1]; /* around those, innermost first */
} nest;

static void run_nest(worker *w, nest n);

folder later_folder(const folder *f)
{
    return (folder){f->later, f->later, 0, f->identity};
}

static int source_size(const nest *n)
{
    return size_of(n->folder->first->source);
}

static element lane_type(const nest *n)
{
    return n->folder->first->lane;
}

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

static int64_t row_count(const nest *n)
{
    int64_t rows = 1;
    for (int d = 0; d < n->depth; d++)
        rows *= n->loops[d].count;
    return rows;
}

/* Sends the rows to new scratch, `pitch` lanes apart. */
static void write_to_scratch(worker *w, nest *n, int64_t pitch)
{
    n->room = pitch == n->width ? ROOM_AFTER : ROOM_BETWEEN;
    for (int d = 0; d < n->depth; pitch *= n->loops[d++].count)
        n->loops[d].target = pitch;
    n->target = scratch_take(w, pitch, lane_type(n));
}

/* Makes `n` read the lanes that `earlier`, which has the same loops, wrote. */
static void read_from(nest *n, const nest *earlier, const folder *later)
{
    n->folder = later;
    n->source = earlier->target;
    for (int d = 0; d < n->depth; d++)
        n->loops[d].source = earlier->loops[d].target;
}

/* Copies the lanes that `staged` wrote to where `n` wants them. */
static void deliver(const nest *n, const nest *staged)
{
    box b = {n->depth + 1};
    view target = {n->target}, source = {staged->target};
    b.extent[n->depth] = n->width;
    target.stride[n->depth] = source.stride[n->depth] = 1;
    for (int d = 0; d < n->depth; d++) {
        b.extent[n->depth - 1 - d] = n->loops[d].count;
        target.stride[n->depth - 1 - d] = n->loops[d].target;
        source.stride[n->depth - 1 - d] = staged->loops[d].target;
    }
    box_copy(&b, size_of(lane_type(n)), &target, &source);
}

/* Which kernel of a fold to call. */
typedef struct call {
    int stride;               /* 2 for even_cells */
    const td_window *windows; /* for stacks */
    int64_t window_count;
    ptrdiff_t window_step;
} call;

static const call plain_cells = {.stride = 1};

/* The kernel takes three loops; the rest are here. */
static void call_kernel(const fold *f, const call *how, cells *job, const loop *outer, int depth)
{
    if (depth > 0) {
        cells inner = *job;
        for (int64_t i = 0; i < outer[depth - 1].count; i++) {
            call_kernel(f, how, &inner, outer, depth - 1);
            inner.source += outer[depth - 1].source;
            inner.target += outer[depth - 1].target;
        }
    } else if (how->windows) {
        f->stacks(job, how->windows, how->window_count, how->window_step);
    } else {
        (how->stride == 2 ? f->even_cells : f->cells)(job);
    }
}

/* Folds `count` vectors of every row, from element `first`. */
static void fold_columns(const nest *n, const call *how, int lanes, int64_t first, int64_t count,
                         const uint8_t *keep)
{
    const int64_t from = source_size(n), to = size_of(lane_type(n));
    loop loops[TD_MAX_RANK + 4];
    int depth = 0;
    if (count > 1)
        loops[depth++] = (loop){count, lanes * from * how->stride, lanes * to};
    for (int d = 0; d < n->depth; d++)
        loops[depth++] =
            (loop){n->loops[d].count, n->loops[d].source * from, n->loops[d].target * to};
    while (depth < 3)
        loops[depth++] = (loop){.count = 1};

    const bool rows_first = count > 1 && count < ENOUGH_COLUMNS && loops[1].count > count;
    cells job = {
        .source = n->source + first * from * how->stride,
        .target = n->target + first * to,
        .taps = n->taps,
        .tap_step = n->tap_step * from,
        .loops = {loops[rows_first], loops[!rows_first], loops[2]},
        .accumulate = n->accumulate,
        .keep = keep,
        .bias = n->folder->bias,
    };
    call_kernel(n->folder->first, how, &job, loops + 3, depth - 3);
}

/* A row's last vector ends with the row, and so overlaps the one before. A row that is shorter
 * than a vector spills over the next, or is masked. */
static void fold_rows(const worker *w, const nest *n, const call *how)
{
    const int lanes = lanes_of(w->kernels, n->folder->first), size = size_of(lane_type(n));
    const int rest = (int)(n->width & (lanes - 1));
    if (n->width < lanes) {
        const bool spills = n->room == ROOM_AFTER && !n->accumulate;
        fold_columns(n, how, lanes, 0, 1, spills ? NULL : first_bytes(rest * size));
        return;
    }
    fold_columns(n, how, lanes, 0, n->width >> __builtin_ctz((unsigned)lanes), NULL);
    if (rest > 0)
        fold_columns(n, how, lanes, n->width - lanes, 1,
                     n->accumulate ? last_bytes(rest * size, lanes * size) : NULL);
}

static void fold_directly(worker *w, nest *n)
{
    const int64_t round = n->taps <= MOST_TAPS ? n->taps : TAPS_PER_ROUND;
    for (int64_t left = n->taps;; n->source += round * n->tap_step * source_size(n)) {
        n->taps = td_min(left, round);
        fold_rows(w, n, &plain_cells);
        if ((left -= round) <= 0)
            return;
        n->accumulate = true;
        checkpoint(w);
    }
}

/* `n` has no loop over the windows: their targets are `step` apart. */
static void fold_in_stacks(worker *w, const nest *n, const td_window *windows, int64_t count,
                           int64_t step)
{
    const int lanes = lanes_of(w->kernels, n->folder->first);
    if (n->width < lanes) {
        nest all = *n;
        all.loops[all.depth++] = (loop){count, 0, step};
        nest staged = all;
        staged.width = lanes;
        write_to_scratch(w, &staged, lanes);
        staged.depth--;
        fold_in_stacks(w, &staged, windows, count, staged.loops[staged.depth].target);
        deliver(&all, &staged);
        return;
    }
    nest block = *n;
    call how = {.stride = 1, .window_step = step * size_of(lane_type(n))};
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && windows[end].first <= windows[first].first + windows[first].taps)
            end++;
        how.windows = windows + first;
        how.window_count = end - first;
        block.target = n->target + first * how.window_step;
        fold_rows(w, &block, &how);
    }
}

/* Taps that are a vector or more apart turn each row into a matrix, whose columns are stacks. */
static void fold_rows_as_stacks(worker *w, const nest *n)
{
    const int64_t whole = n->width / n->tap_step, rest = n->width % n->tap_step;
    td_window *windows = scratch_take(w, (whole + 1) * (int64_t)sizeof *windows, U8);
    for (int64_t i = 0; i <= whole; i++)
        windows[i] = (td_window){i, n->taps};

    nest columns = *n;
    columns.width = rest;
    if (rest > 0)
        fold_in_stacks(w, &columns, windows, whole + 1, n->tap_step);
    columns.source += rest * source_size(n);
    columns.target += rest * size_of(lane_type(n));
    columns.width = n->tap_step - rest;
    fold_in_stacks(w, &columns, windows, whole, n->tap_step);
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
    if (n->taps < MOST_STAGE_TAPS || n->tap_step >= n->width)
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
    fold_rows(w, &early, &plain_cells);

    read_from(&late, &early, &later);
    late.taps /= stage;
    late.tap_step *= stage;
    if (late.taps > MOST_TAPS && late.tap_step >= w->kernels->vector_bytes / size_of(lane_type(n)))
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
    fold_rows(w, &rest, &plain_cells);
}

/* The ways to fold rows that are shorter than a vector: pixels, in effect. All but the first write
 * to the whole of a scratch buffer. */
typedef enum tactic {
    ONE_BY_ONE, /* a vector per pixel, of which few lanes count */
    AS_RUNS,    /* one channel, with adjacent taps */
    WIDENED,    /* adjacent taps, folded several abreast and then together */
    SIEVED      /* at every position, keeping the ones that were asked for */
} tactic;

static tactic choose_tactic(const nest *n, int lanes)
{
    const loop pixels = n->depth ? n->loops[0] : (loop){.count = 1};
    const double taps = (double)n->taps, vectors = taps * (double)n->width / lanes;
    const bool adjacent = n->tap_step == n->width;

    /* Roughly the instructions per pixel. */
    double costs[] = {
        [ONE_BY_ONE] = taps + 2, [AS_RUNS] = 1e300, [WIDENED] = 1e300, [SIEVED] = 1e300};
    if (adjacent && n->width == 1)
        costs[AS_RUNS] = vectors + 4;
    else if (adjacent && vectors >= 4)
        costs[WIDENED] = vectors + 2.0 * lanes / (double)n->width + 8;
    if (pixels.source > n->width && pixels.count * pixels.source >= lanes) {
        const int64_t period = pixels.source * size_of(lane_type(n)),
                      kept = n->width * size_of(lane_type(n));
        const int64_t per_pick = period + kept <= 16 ? (16 - kept) / period + 1 : 1;
        costs[SIEVED] = (double)pixels.source / lanes * (double)(td_min(n->taps, 24) + 2) +
                        3.0 / (double)per_pick;
    }

    tactic best = ONE_BY_ONE;
    for (tactic t = AS_RUNS; t <= SIEVED; t++)
        best = costs[t] < costs[best] ? t : best;
    return best;
}

static void fold_as_runs(const nest *n, runs job, int depth)
{
    if (depth <= 1) {
        n->folder->first->runs(&job);
        return;
    }
    const loop *outer = &n->loops[depth - 1];
    for (int64_t i = 0; i < outer->count; i++) {
        fold_as_runs(n, job, depth - 1);
        job.source += outer->source * source_size(n);
        job.target += outer->target * size_of(lane_type(n));
    }
}

static void fold_widened(worker *w, const nest *n, int lanes)
{
    int64_t abreast = 2;
    while (abreast * n->width < lanes || abreast * 2 * MOST_TAPS <= n->taps)
        abreast *= 2;

    nest wide = *n;
    wide.width = wide.tap_step = abreast * n->width;
    wide.taps = n->taps / abreast;
    write_to_scratch(w, &wide, wide.width);
    nest rest = wide, narrow = *n;
    rest.source += wide.taps * wide.width * source_size(n);
    rest.width = n->taps % abreast * n->width;
    rest.taps = 1;
    rest.accumulate = true;
    fold_directly(w, &wide);
    if (rest.width > 0)
        fold_rows(w, &rest, &plain_cells);

    const folder later = later_folder(n->folder);
    read_from(&narrow, &wide, &later);
    narrow.taps = abreast;
    run_nest(w, narrow);
}

static void fold_sieved(worker *w, const nest *n)
{
    const loop pixels = n->loops[0];
    nest everywhere = *n;
    everywhere.width += (pixels.count - 1) * pixels.source;
    everywhere.loops[0].count = 1;
    write_to_scratch(w, &everywhere, pixels.count * pixels.source);
    run_nest(w, everywhere);

    const int64_t period = pixels.source * size_of(lane_type(n)),
                  kept = n->width * size_of(lane_type(n));
    if (period + kept <= 16) {
        w->kernels->pick(n->target, everywhere.target, row_count(n), (int)period, (int)kept);
    } else {
        everywhere.loops[0].target = pixels.source;
        deliver(n, &everywhere);
    }
}

/* One channel at a stride of 2 has a kernel of its own, for which the pixels are a row. */
static bool fold_evens(worker *w, const nest *n, int lanes)
{
    if (n->width != 1 || n->depth == 0 || n->loops[0].source != 2 || n->loops[0].target != 1 ||
        n->taps > MOST_TAPS || (n->loops[0].count < lanes && n->room != ROOM_AFTER))
        return false;
    nest evens = *n;
    evens.width = n->loops[0].count;
    evens.depth--;
    for (int d = 0; d < evens.depth; d++)
        evens.loops[d] = n->loops[d + 1];
    fold_rows(w, &evens, &(call){.stride = 2});
    return true;
}

static void fold_pixels(worker *w, nest *n, int lanes)
{
    if (fold_evens(w, n, lanes))
        return;
    const tactic chosen = choose_tactic(n, lanes);
    if (n->room == ROOM_NONE || (n->room == ROOM_BETWEEN && chosen != ONE_BY_ONE)) {
        nest staged = *n;
        write_to_scratch(w, &staged, n->width);
        run_nest(w, staged);
        deliver(n, &staged);
        return;
    }
    const loop pixels = n->depth ? n->loops[0] : (loop){.count = 1};
    switch (chosen) {
    case ONE_BY_ONE: fold_directly(w, n); break;
    case AS_RUNS:
        fold_as_runs(n,
                     (runs){n->source, n->target, pixels.count, n->taps,
                            pixels.source * source_size(n), n->folder->bias},
                     n->depth);
        break;
    case WIDENED: fold_widened(w, n, lanes); break;
    case SIEVED: fold_sieved(w, n); break;
    }
}

static void run_nest(worker *w, nest n)
{
    const scratch_mark mark = w->top;
    const int lanes = lanes_of(w->kernels, n.folder->first);
    merge_loops(&n);
    const int64_t stage = n.width < lanes ? 1 : best_stage(&n);
    if (n.width < lanes)
        fold_pixels(w, &n, lanes);
    else if (stage > 1)
        fold_in_stages(w, &n, stage);
    else
        fold_directly(w, &n);
    scratch_release(w, mark);
}

/* Leaves out `skipped_axis`. */
static void nest_of(nest *n, const sweep *s, int skipped_axis)
{
    n->folder = s->folder;
    n->source = s->source.data;
    n->target = s->target.data;
    n->room = s->room;
    n->accumulate = false;
    n->taps = s->taps;
    n->tap_step = s->tap_stride;
    n->width = 1;
    n->depth = 0;
    for (int d = s->box.rank - 1; d >= 0; d--)
        if (d != skipped_axis)
            add_outer_loop(n, (loop){s->box.extent[d], s->source.stride[d], s->target.stride[d]});
}

void sweep_run(worker *w, const sweep *s)
{
    if (box_count(&s->box) == 0)
        return;
    if (s->taps == 0) {
        const view identity = {(char *)s->folder->identity.bytes};
        box_copy(&s->box, size_of(s->folder->first->lane), &s->target, &identity);
        return;
    }
    nest n;
    nest_of(&n, s, -1);
    run_nest(w, n);
}

void sweep_windows(worker *w, const sweep *s, int axis, const td_window *windows)
{
    if (box_count(&s->box) == 0)
        return;
    const scratch_mark mark = w->top;
    nest n;
    nest_of(&n, s, axis);
    fold_in_stacks(w, &n, windows, s->box.extent[axis], s->target.stride[axis]);
    scratch_release(w, mark);
}

void accumulate_row(worker *w, const folder *f, void *total, const void *part, int64_t count)
{
    const folder later = later_folder(f);
    const nest n = {&later, part, total, ROOM_AFTER, .accumulate = true, .taps = 1, .width = count};
    fold_rows(w, &n, &plain_cells);
}
