/* Folding rows of a vector or more: the `rows` and `stacks` kernels. */
#include "plugins/cpu/kernels/folds.h"
#include "plugins/cpu/kernels/taps.h"

/* A few vectors of a row, as offsets from the first. */
typedef struct columns {
    int count;
    ptrdiff_t source[GROUP], target[GROUP];
} columns;

/* Loads all that it accumulates before it stores, because the last two columns may overlap. */
ALWAYS_INLINE void fold_columns(flavour f, fold_job job, place at, const columns *c)
{
    vec folded[GROUP];
    fold_taps(f, job, at.source, c->count, c->source, folded);
    finish_evenly(f, job, c->count, folded);
    if (job.accumulate)
        FOR_GROUP(i, c->count)
            folded[i] = f.combine(vec_load(at.target + c->target[i]), folded[i]);
    FOR_GROUP(i, c->count)
        vec_store(at.target + c->target[i], folded[i]);
}

/* A fold of the rows so far. The widest sums take windows of any length, so they put their total
 * aside now and then, which shortens the chain of additions. */
typedef struct running {
    vec recent[GROUP], earlier[GROUP];
} running;

ALWAYS_INLINE bool puts_aside(flavour f)
{
    return (f.lane == FEXT && f.op == SUM) || f.op == UNBOUNDED_SUM;
}

ALWAYS_INLINE void restart(flavour f, const columns *c, running *r)
{
    FOR_GROUP(i, c->count)
        r->recent[i] = r->earlier[i] = f.identity();
}

ALWAYS_INLINE void take_row(flavour f, fold_job job, const char *source, int64_t row,
                            const columns *c, running *r)
{
    enum { MOST_RECENT = 4096 };
    FOR_GROUP(i, c->count) {
        const char *tap = source + row * job.tap_step + c->source[i];
        r->recent[i] = f.combine(r->recent[i], f.load(tap, bias_of(f, job, 1)));
        if (puts_aside(f) && row % MOST_RECENT == 0) {
            r->earlier[i] = f.combine(r->earlier[i], r->recent[i]);
            r->recent[i] = f.identity();
        }
    }
}

ALWAYS_INLINE vec so_far(flavour f, const running *r, int i)
{
    return puts_aside(f) ? f.combine(r->earlier[i], r->recent[i]) : r->recent[i];
}

/* The method of van Herk, Gil and Werman. Every window reaches a pivot row, so it is a suffix of
 * the rows before the pivot and a prefix of those after. Nothing is ever subtracted. */
ALWAYS_INLINE void stack_columns(flavour f, fold_job job, place at, const columns *c)
{
    const td_window *windows = job.stacked.windows;
    const int64_t pivot = windows[0].first + windows[0].taps;
    running r;
    vec whole[GROUP];

    restart(f, c, &r);
    for (int64_t window = job.stacked.count - 1, row = pivot - 1; window >= 0; window--) {
        for (const int64_t first = windows[window].first; row >= first; row--)
            take_row(f, job, at.source, row, c, &r);
        FOR_GROUP(i, c->count)
            vec_store(at.target + window * job.stacked.step + c->target[i], so_far(f, &r, i));
    }

    restart(f, c, &r);
    for (int64_t window = 1, row = pivot; window < job.stacked.count; window++) {
        char *target = at.target + window * job.stacked.step;
        for (const int64_t end = windows[window].first + windows[window].taps; row < end; row++)
            take_row(f, job, at.source, row, c, &r);
        FOR_GROUP(i, c->count)
            whole[i] = f.combine(vec_load(target + c->target[i]), so_far(f, &r, i));
        FOR_GROUP(i, c->count)
            vec_store(target + c->target[i], whole[i]);
    }
}

/* Takes `count` vectors from lane `first` of a row. The last never passes the row's end. */
ALWAYS_INLINE int64_t take_columns(flavour f, fold_job job, bool stacked, place row, int64_t first,
                                   int count)
{
    columns c = {count};
    const int64_t last = job.width - lane_count(f) - first;
    FOR_GROUP(i, count) {
        const int64_t lane =
            i > 0 && i == count - 1 && last < i * lane_count(f) ? last : i * lane_count(f);
        c.source[i] = lane * size_of(f.source);
        c.target[i] = lane * size_of(f.lane);
    }
    const place at = moved(row, first * size_of(f.source), first * size_of(f.lane));
    if (stacked)
        stack_columns(f, job, at, &c);
    else
        fold_columns(f, job, at, &c);
    return first + count * lane_count(f);
}

/* The small groups come first, so that a row's last vector shares a group with the one that it
 * overlaps. */
ALWAYS_INLINE void walk_rows(flavour f, fold_job job, bool stacked, int group, place start)
{
    const int64_t vectors = (job.width + lane_count(f) - 1) / lane_count(f);
    FOR_LOOP(outer, start, job.outer) {
        FOR_LOOP(row, outer.here, job.inner) {
            int64_t first = 0;
            if (vectors & 1)
                first = take_columns(f, job, stacked, row.here, first, 1);
            if (group > 2 && vectors & 2)
                first = take_columns(f, job, stacked, row.here, first, 2);
            while (first < job.width)
                first = take_columns(f, job, stacked, row.here, first, group);
        }
    }
}

/* With few taps the processor overlaps one vector with the next by itself, so all that counts is a
 * short loop. */
ALWAYS_INLINE void walk_few_taps(flavour f, fold_job job, place start)
{
    const int64_t last = job.width - lane_count(f);
    const columns one = {1};
    job.ahead = 0;
    FOR_LOOP(outer, start, job.outer) {
        FOR_LOOP(row, outer.here, job.inner) {
            const place end = moved(row.here, last * size_of(f.source), last * size_of(f.lane));
            for (place at = row.here; at.target < end.target;
                 at = moved(at, load_bytes(f), VEC_BYTES))
                fold_columns(f, job, at, &one);
            fold_columns(f, job, end, &one);
        }
    }
}

ALWAYS_INLINE void fold_rows(flavour f, fold_job job, place start)
{
    if (has_own_loop(f, job, 2))
        walk_few_taps(f, with_taps(job, 2), start);
    else if (has_own_loop(f, job, 3))
        walk_few_taps(f, with_taps(job, 3), start);
    else if (has_own_loop(f, job, 4))
        walk_few_taps(f, with_taps(job, 4), start);
    else if (has_own_loop(f, job, 5))
        walk_few_taps(f, with_taps(job, 5), start);
    else
        walk_rows(f, job, false, size_of(f.lane) < 16 ? GROUP : 2, start);
}

ALWAYS_INLINE void fold_stacks(flavour f, fold_job job, place start)
{
    if (POOLS(f.source, f.map, f.lane, f.op, f.tuned))
        walk_rows(f, job, true, f.tuned ? GROUP : 2, start);
}

#define DEFINE_KERNELS(...) DEFINE_KERNEL(rows, __VA_ARGS__) DEFINE_KERNEL(stacks, __VA_ARGS__)
FOLDS(DEFINE_KERNELS)
