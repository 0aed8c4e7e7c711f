/* Folding adjacent elements: the `runs` kernel. */
#include "plugins/cpu/kernels/folds.h"
#include "plugins/cpu/kernels/taps.h"

/* Lanes may take a run's elements in any order, so a sum of narrow integers loads a full vector of
 * them and adds neighbours, where another fold widens a part of one. */
ALWAYS_INLINE bool adds_adjacent(flavour f)
{
    return f.op == SUM && f.map == AS_IS && (f.lane == I32 || f.lane == I64) &&
           size_of(f.source) < 4 && f.source != BOOL;
}

ALWAYS_INLINE vec add_adjacent(flavour f, vec v)
{
    v = vec_add_adjacent(f.source, v);
    if (f.lane == I32)
        return v;
    const vec signs = is_signed(f.source) ? vec_negative(4, v) : (vec){0};
    return vec_add(I64, vec_zip(4, false, v, signs), vec_zip(4, true, v, signs));
}

ALWAYS_INLINE ptrdiff_t piece_bytes(flavour f)
{
    return adds_adjacent(f) ? VEC_BYTES : load_bytes(f);
}

/* What all runs of a job have in common. */
typedef struct run_shape {
    int64_t whole;         /* pieces, each of which is one load */
    bool has_rest;         /* whether a partial one follows */
    ptrdiff_t rest_offset; /* where to load it: it ends with the run if the run is long enough */
    vec rest_mask;         /* what counts of it */
    vec bias;              /* taken off each element; a plain sum takes it off at the end instead */
    ptrdiff_t ahead;
} run_shape;

ALWAYS_INLINE run_shape shape_of_runs(flavour f, fold_job job)
{
    const ptrdiff_t bytes = job.taps * size_of(f.source), whole = bytes / piece_bytes(f);
    const ptrdiff_t rest = bytes % piece_bytes(f) * (VEC_BYTES / piece_bytes(f));
    return (run_shape){
        .whole = whole,
        .has_rest = rest > 0,
        .rest_offset = whole ? bytes - piece_bytes(f) : 0,
        .rest_mask = whole ? ~vec_first_bytes(VEC_BYTES - rest) : vec_first_bytes(rest),
        .ahead = job.ahead,
        .bias = bias_of(f, job, f.map != AS_IS),
    };
}

ALWAYS_INLINE vec load_piece(flavour f, const run_shape *shape, const char *piece)
{
    return adds_adjacent(f) ? add_adjacent(f, vec_load(piece)) : f.load(piece, shape->bias);
}

ALWAYS_INLINE vec load_rest(flavour f, const run_shape *shape, const char *run)
{
    const char *rest = run + shape->rest_offset;
    if (!shape->has_rest)
        return f.identity();
    return adds_adjacent(f) ? add_adjacent(f, vec_load(rest) & shape->rest_mask)
                            : vec_select(shape->rest_mask, f.load(rest, shape->bias), f.identity());
}

/* One run becomes one vector. Sums of floats are taken in three levels, so that no lane sees more
 * than 40 roundings in LONGEST_RUN vectors. */
ALWAYS_INLINE vec fold_run(flavour f, const run_shape *shape, const char *run)
{
    enum { PIECES = 2 * GROUP, ROUNDS = 16, STRETCH = 8 * ROUNDS * PIECES };
    const ptrdiff_t piece = piece_bytes(f);
    const bool puts_aside = f.op == SUM && is_float(f.lane);
    vec total = load_rest(f, shape, run), earlier = f.identity();
    int64_t left = shape->whole;
    while (left >= PIECES) {
        vec folded[] = {f.identity(), f.identity(), f.identity(), f.identity()};
        const int64_t rounds = left / PIECES < ROUNDS ? left / PIECES : ROUNDS;
        for (const char *end = run + rounds * PIECES * piece; run < end; run += PIECES * piece) {
            if (shape->ahead)
                prefetch(run + shape->ahead, PIECES * piece);
            FOR_GROUP(i, GROUP)
                folded[i] = f.combine(folded[i],
                                      f.combine(load_piece(f, shape, run + 2 * i * piece),
                                                load_piece(f, shape, run + (2 * i + 1) * piece)));
        }
        total = f.combine(
            total, f.combine(f.combine(folded[0], folded[1]), f.combine(folded[2], folded[3])));
        left -= rounds * PIECES;
        if (puts_aside && (shape->whole - left) % STRETCH == 0) {
            earlier = f.combine(earlier, total);
            total = f.identity();
        }
    }
    for (; left > 0; left--, run += piece)
        total = f.combine(total, load_piece(f, shape, run));
    return puts_aside ? f.combine(earlier, total) : total;
}

/* Folds the lanes within each of GROUP vectors. Each round interleaves two vectors as it halves
 * them, so the results end up adjacent. */
ALWAYS_INLINE void store_totals(flavour f, fold_job job, vec *folded, char *target, ptrdiff_t room)
{
    int count = GROUP;
#pragma GCC unroll 6
    for (int unit = size_of(f.lane); unit < VEC_BYTES; unit *= 2) {
        const int second = count > 1;
        count = (count + 1) / 2;
        FOR_GROUP(i, count) {
            const vec a = folded[2 * i], b = folded[2 * i + second];
            folded[i] = f.combine(vec_zip(unit, false, a, b), vec_zip(unit, true, a, b));
        }
    }
    if (takes_bias(f) && f.map == AS_IS)
        folded[0] = vec_subtract(f.lane, folded[0], bias_of(f, job, job.taps));
    FOR_GROUP(i, count)
        if (i == 0 || room > i * VEC_BYTES)
            vec_store_within(target + i * VEC_BYTES, folded[i], room - i * VEC_BYTES);
}

/* Short runs go side by side, which shares the loop between them. */
ALWAYS_INLINE void fold_short_runs(flavour f, const run_shape *shape, const char *first,
                                   ptrdiff_t step, vec *folded)
{
    if (shape->ahead)
        prefetch(first + shape->ahead, GROUP * step);
    FOR_GROUP(i, GROUP)
        folded[i] = load_rest(f, shape, first + i * step);
    for (ptrdiff_t done = 0; done < shape->whole * piece_bytes(f); done += piece_bytes(f))
        FOR_GROUP(i, GROUP)
            folded[i] = f.combine(folded[i], load_piece(f, shape, first + i * step + done));
}

/* Only a tuned fold has a loop of its own for short runs. */
ALWAYS_INLINE void fold_runs(flavour f, fold_job job, place start)
{
    enum { SHORT_RUN = 16 };
    const run_shape shape = shape_of_runs(f, job);
    const bool is_short = shape.whole < SHORT_RUN && size_of(f.lane) < 16;
    const ptrdiff_t step = job.inner.source;
    FOR_LOOP(outer, start, job.outer) {
        place at = outer.here;
        int64_t left = job.inner.count;
        vec folded[GROUP];
        for (; f.tuned && is_short && left >= GROUP; left -= GROUP) {
            fold_short_runs(f, &shape, at.source, step, folded);
            store_totals(f, job, folded, at.target, left * size_of(f.lane));
            at = moved(at, GROUP * step, GROUP * size_of(f.lane));
        }
        for (; left > 0; left -= GROUP) {
            if (!f.tuned && is_short && left >= GROUP) {
                fold_short_runs(f, &shape, at.source, step, folded);
            } else {
                vec totals[GROUP];
#pragma GCC unroll 1
                for (int i = 0; i < GROUP; i++)
                    totals[i] = i < left ? fold_run(f, &shape, at.source + i * step) : f.identity();
                FOR_GROUP(i, GROUP)
                    folded[i] = totals[i];
            }
            store_totals(f, job, folded, at.target, left * size_of(f.lane));
            at = moved(at, GROUP * step, GROUP * size_of(f.lane));
        }
    }
}

#define DEFINE_KERNELS(...) DEFINE_KERNEL(runs, __VA_ARGS__)
FOLDS(DEFINE_KERNELS)
