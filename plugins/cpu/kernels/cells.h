/* Folding rows into a row: the `cells`, `even_cells` and `stacks` kernels of a fold. */
#pragma once

#include "plugins/cpu/kernels/lanes.h"

/* Independent vectors in flight, to hide latency and share a loop's overhead. */
enum { GROUP = 4 };

#define FOR_GROUP(i, count) _Pragma("GCC unroll 4") for (int i = 0; i < (count); i++)

/* One innermost loop. It is a copy, so the compiler knows that stores leave it alone. */
typedef struct line {
    const char *source;
    char *target;
    loop along;
    int64_t taps;
    ptrdiff_t tap_step;
    vec bias;
} line;

#define FOR_LINES(at, job)                                            \
    for (int64_t outer_ = 0; outer_ < (job).loops[2].count; outer_++) \
        for (int64_t middle_ = 0;                                     \
             middle_ < (job).loops[1].count && seek(&(at), &(job), outer_, middle_); middle_++)

ALWAYS_INLINE line first_line(flavour f, const cells *job)
{
    return (line){job->source, job->target,   job->loops[0],
                  job->taps,   job->tap_step, vec_splat(size_of(f.lane), (uint64_t)job->bias)};
}

ALWAYS_INLINE bool seek(line *at, const cells *job, int64_t outer, int64_t middle)
{
    at->source = job->source + outer * job->loops[2].source + middle * job->loops[1].source;
    at->target = job->target + outer * job->loops[2].target + middle * job->loops[1].target;
    return true;
}

ALWAYS_INLINE void advance(line *at, int cell_count)
{
    at->source += cell_count * at->along.source;
    at->target += cell_count * at->along.target;
    at->along.count -= cell_count;
}

/* Folds the taps of `count` vectors that lie `step` apart. */
ALWAYS_INLINE void fold_taps(flavour f, const line *at, int count, ptrdiff_t step, vec *folded)
{
    const char *tap = at->source;
    FOR_GROUP(i, count)
        folded[i] = load(f, tap + i * step, at->bias);
    for (int64_t left = at->taps - 1; left > 0; left--) {
        tap += at->tap_step;
        FOR_GROUP(i, count)
            folded[i] = combine(f, folded[i], load(f, tap + i * step, at->bias));
    }
}

ALWAYS_INLINE void fold_groups(flavour f, line *at, int count, bool accumulate)
{
    for (; at->along.count >= count; advance(at, count)) {
        vec folded[GROUP];
        fold_taps(f, at, count, at->along.source, folded);
        FOR_GROUP(i, count) {
            char *target = at->target + i * at->along.target;
            vec_store(target, accumulate ? combine(f, vec_load(target), folded[i]) : folded[i]);
        }
    }
}

/* `taps` is a constant that equals the job's, or 0. */
ALWAYS_INLINE void fold_lines(flavour f, const cells *given, int taps, bool adjacent)
{
    const cells job = *given;
    line start = first_line(f, &job);
    if (taps)
        start.taps = taps;
    if (adjacent)
        start.along = (loop){start.along.count, load_bytes(f), VEC_BYTES};
    FOR_LINES(start, job) {
        line at = start;
        fold_groups(f, &at, taps ? 2 : GROUP, !taps && job.accumulate);
        fold_groups(f, &at, 1, !taps && job.accumulate);
    }
}

ALWAYS_INLINE void fold_partial_cells(flavour f, const cells *given)
{
    const cells job = *given;
    const vec keep = vec_load(job.keep);
    line start = first_line(f, &job);
    FOR_LINES(start, job)
        for (line at = start; at.along.count > 0; advance(&at, 1)) {
            vec folded;
            fold_taps(f, &at, 1, 0, &folded);
            const vec old = vec_load(at.target);
            vec_store(at.target,
                      vec_select(keep, job.accumulate ? combine(f, old, folded) : folded, old));
        }
}

/* A tuned fold has loops of its own for the commonest windows and for adjacent cells. */
ALWAYS_INLINE void fold_cells(flavour f, bool tuned, const cells *job)
{
    const bool adjacent =
        job->loops[0].source == load_bytes(f) && job->loops[0].target == VEC_BYTES;
    if (job->keep)
        fold_partial_cells(f, job);
    else if (tuned && !job->accumulate && job->taps == 2)
        fold_lines(f, job, 2, false);
    else if (tuned && !job->accumulate && job->taps == 3)
        fold_lines(f, job, 3, false);
    else if (tuned && adjacent)
        fold_lines(f, job, 0, true);
    else
        fold_lines(f, job, 0, false);
}

ALWAYS_INLINE void fold_even_lines(flavour f, const cells *given, int taps)
{
    const cells job = *given;
    line start = first_line(f, &job);
    if (taps)
        start.taps = taps;
    FOR_LINES(start, job)
        for (line at = start; at.along.count > 0; advance(&at, 1)) {
            vec folded[2];
            fold_taps(f, &at, 2, load_bytes(f), folded);
            vec_store(at.target, vec_evens(size_of(f.lane), folded[0], folded[1]));
        }
}

ALWAYS_INLINE void fold_even_cells(flavour f, bool tuned, const cells *job)
{
    if (tuned && job->taps == 2)
        fold_even_lines(f, job, 2);
    else if (tuned && job->taps == 3)
        fold_even_lines(f, job, 3);
    else
        fold_even_lines(f, job, 0);
}

/* The method of van Herk, Gil and Werman. Every window reaches a pivot row, so it is a suffix of
 * the rows before the pivot and a prefix of those after. Nothing is ever subtracted. */
ALWAYS_INLINE void fold_stack(flavour f, const line *at, int count, const td_window *windows,
                              int64_t window_count, ptrdiff_t step)
{
    const int64_t pivot = windows[0].first + windows[0].taps;
    vec folded[GROUP];

    FOR_GROUP(i, count)
        folded[i] = identity(f);
    for (int64_t window = window_count - 1, row = pivot - 1; window >= 0; window--) {
        for (; row >= windows[window].first; row--)
            FOR_GROUP(i, count)
                folded[i] = combine(
                    f, folded[i],
                    load(f, at->source + row * at->tap_step + i * at->along.source, at->bias));
        FOR_GROUP(i, count)
            vec_store(at->target + window * step + i * at->along.target, folded[i]);
    }

    FOR_GROUP(i, count)
        folded[i] = identity(f);
    for (int64_t window = 1, row = pivot; window < window_count; window++) {
        for (; row < windows[window].first + windows[window].taps; row++)
            FOR_GROUP(i, count)
                folded[i] = combine(
                    f, folded[i],
                    load(f, at->source + row * at->tap_step + i * at->along.source, at->bias));
        FOR_GROUP(i, count) {
            char *target = at->target + window * step + i * at->along.target;
            vec_store(target, combine(f, vec_load(target), folded[i]));
        }
    }
}

ALWAYS_INLINE void fold_stacks(flavour f, bool tuned, const cells *given, const td_window *windows,
                               int64_t window_count, ptrdiff_t step)
{
    const cells job = *given;
    line start = first_line(f, &job);
    FOR_LINES(start, job) {
        line at = start;
        for (; tuned && at.along.count >= GROUP; advance(&at, GROUP))
            fold_stack(f, &at, GROUP, windows, window_count, step);
        for (; at.along.count > 0; advance(&at, 1))
            fold_stack(f, &at, 1, windows, window_count, step);
    }
}
