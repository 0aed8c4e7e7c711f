/* Folding contiguous runs: the `runs` kernel of a fold. */
#pragma once

#include "plugins/cpu/kernels/cells.h"

/* What all runs of a job have in common. */
typedef struct run_shape {
    int64_t whole;         /* vectors */
    bool has_rest;         /* whether a partial one follows */
    ptrdiff_t rest_offset; /* where to load it: it ends with the run if the run is long enough */
    vec rest_mask;         /* its lanes that count */
    vec bias;
} run_shape;

ALWAYS_INLINE run_shape shape_of_runs(flavour f, const runs *job)
{
    const int lanes = VEC_BYTES / size_of(f.lane);
    const int64_t whole = job->length / lanes;
    const int rest_bytes = (int)(job->length % lanes) * size_of(f.lane);
    return (run_shape){
        .whole = whole,
        .has_rest = rest_bytes > 0,
        .rest_offset = whole ? (job->length - lanes) * size_of(f.source) : 0,
        .rest_mask = vec_load(whole ? last_bytes(rest_bytes, VEC_BYTES) : first_bytes(rest_bytes)),
        .bias = vec_splat(size_of(f.lane), (uint64_t)job->bias),
    };
}

ALWAYS_INLINE vec load_rest(flavour f, const run_shape *shape, const char *run)
{
    if (!shape->has_rest)
        return identity(f);
    return vec_select(shape->rest_mask, load(f, run + shape->rest_offset, shape->bias),
                      identity(f));
}

/* One run becomes one vector. Totals are taken in two levels, so that no lane sees more than 40
 * roundings in LONGEST_RUN vectors. */
ALWAYS_INLINE vec fold_run(flavour f, const run_shape *shape, const char *run)
{
    enum { ROUNDS = 16 };
    vec total = load_rest(f, shape, run);
    line at = {.source = run, .tap_step = GROUP * load_bytes(f), .bias = shape->bias};
    int64_t left = shape->whole;
    for (; left >= GROUP; left -= at.taps * GROUP, at.source += at.taps * at.tap_step) {
        vec folded[GROUP];
        at.taps = left / GROUP < ROUNDS ? left / GROUP : ROUNDS;
        fold_taps(f, &at, GROUP, load_bytes(f), folded);
        total =
            combine(f, total,
                    combine(f, combine(f, folded[0], folded[1]), combine(f, folded[2], folded[3])));
    }
    for (; left > 0; left--, at.source += load_bytes(f))
        total = combine(f, total, load(f, at.source, at.bias));
    return total;
}

/* Short runs go side by side, which shares the loop between them. */
ALWAYS_INLINE void fold_short_runs(flavour f, const run_shape *shape, const char *first,
                                   ptrdiff_t step, vec *folded)
{
    FOR_GROUP(i, GROUP)
        folded[i] = load_rest(f, shape, first + i * step);
    for (int64_t left = shape->whole; left > 0; left--, first += load_bytes(f))
        FOR_GROUP(i, GROUP)
            folded[i] = combine(f, folded[i], load(f, first + i * step, shape->bias));
}

/* Folds the lanes within each of GROUP vectors. Each round interleaves two vectors as it halves
 * them, so the results end up adjacent. */
ALWAYS_INLINE void store_totals(flavour f, vec *folded, char *target)
{
    int count = GROUP;
#pragma GCC unroll 6
    for (int unit = size_of(f.lane); unit < VEC_BYTES; unit *= 2) {
        const int second = count > 1;
        count = (count + 1) / 2;
        FOR_GROUP(i, count) {
            const vec a = folded[2 * i], b = folded[2 * i + second];
            folded[i] = combine(f, vec_zip(unit, false, a, b), vec_zip(unit, true, a, b));
        }
    }
    FOR_GROUP(i, count)
        vec_store(target + i * VEC_BYTES, folded[i]);
}

ALWAYS_INLINE void fold_runs(flavour f, bool tuned, const runs *given)
{
    enum { SHORT_RUN = 8 };
    runs job = *given;
    const run_shape shape = shape_of_runs(f, &job);
    for (; job.count > 0; job.count -= GROUP) {
        vec folded[GROUP];
        if (tuned && shape.whole < SHORT_RUN && job.count >= GROUP) {
            fold_short_runs(f, &shape, job.source, job.step, folded);
        } else {
            vec totals[GROUP];
#pragma GCC unroll 1
            for (int i = 0; i < GROUP; i++)
                totals[i] =
                    i < job.count ? fold_run(f, &shape, job.source + i * job.step) : identity(f);
            FOR_GROUP(i, GROUP)
                folded[i] = totals[i];
        }
        store_totals(f, folded, job.target);
        job.source += GROUP * job.step;
        job.target += GROUP * size_of(f.lane);
    }
}
