/* Folding whole windows of pixels in registers: the `strips` kernel. */
#include "plugins/cpu/kernels/folds.h"
#include "plugins/cpu/kernels/taps.h"

#define FOR_PICKS(i, count) _Pragma("GCC unroll 7") for (int i = 0; i < (count); i++)

ALWAYS_INLINE vec factors_of(flavour f, fold_job job)
{
    const vec divisors = vec_load(job.strip->divisors), factor = vec_real(f.lane, job.factor);
    if (!job.finishes)
        return vec_real(f.lane, 1);
    return f.lane == F32 ? (vec)((vec_f32)factor / (vec_f32)divisors)
                         : (vec)((vec_f64)factor / (vec_f64)divisors);
}

/* A strip in registers. */
typedef struct picker {
    int vectors, picks;
    vec bytes[MOST_PICKS], kept[MOST_PICKS];
    vec factors;
    bool finishes;
    ptrdiff_t room;
} picker;

ALWAYS_INLINE void load_picker(flavour f, fold_job job, int vectors, int picks, picker *p)
{
    p->vectors = vectors;
    p->picks = picks;
    FOR_PICKS(i, picks) {
        const vec bytes = vec_load(job.strip->bytes[i]);
        p->kept[i] = f.op == SUM ? (vec)((vec_u8)bytes != NO_BYTE) : ~(vec){0};
        p->bytes[i] = bytes & p->kept[i];
    }
    p->factors = finishes_by_factors(f) ? factors_of(f, job) : (vec){0};
    p->finishes = job.finishes || f.map == AS_IS; /* a factor of 1 costs less than a branch */
    p->room = job.strip->room;
}

ALWAYS_INLINE void fold_along(flavour f, const picker *p, const vec *across, char *target)
{
    vec folded = {0};
    FOR_PICKS(i, p->picks) {
        const vec tap = p->vectors == 1
                            ? vec_shuffle(size_of(f.lane), p->bytes[i], across[0])
                            : vec_pick(size_of(f.lane), p->bytes[i], across[0], across[1]);
        folded = i == 0 ? tap & p->kept[i] : f.combine(folded, tap & p->kept[i]);
    }
    vec_store_fixed(target, p->finishes ? f.finish(folded, p->factors) : folded, p->room);
}

ALWAYS_INLINE void walk_strips(flavour f, fold_job job, int vectors, int picks, place start)
{
    const ptrdiff_t offsets[GROUP] = {0, load_bytes(f)};
    picker p;
    load_picker(f, job, vectors, picks, &p);
    FOR_LOOP(outer, start, job.outer) {
        FOR_LOOP(at, outer.here, job.inner) {
            vec across[GROUP];
            fold_taps(f, job, at.here.source, vectors, offsets, across);
            fold_along(f, &p, across, at.here.target);
        }
    }
}

/* Square windows that move down one row at a time, so that each row is loaded once. `begun[i]` is
 * the fold so far of the window that lacks i + 1 rows. */
ALWAYS_INLINE void slide_strips(flavour f, fold_job job, int side, place start)
{
    const vec bias = bias_of(f, job, 1);
    picker p;
    load_picker(f, job, 1, side, &p);
    FOR_LOOP(outer, start, job.outer) {
        vec begun[MOST_PICKS];
        place last = moved(outer.here, (side - 1) * job.tap_step, 0);
        FOR_PICKS(back, side - 1) {
            const vec row = f.load(last.source - (back + 1) * job.tap_step, bias);
            begun[side - 2 - back] = back == 0 ? row : f.combine(begun[side - 1 - back], row);
        }
        FOR_LOOP(at, last, job.inner) {
            if (job.ahead)
                prefetch(at.here.source + job.ahead, 1);
            const vec row = f.load(at.here.source, bias), across = f.combine(begun[0], row);
            FOR_PICKS(i, side - 2)
                begun[i] = f.combine(begun[i + 1], row);
            begun[side - 2] = row;
            fold_along(f, &p, &across, at.here.target);
        }
    }
}

ALWAYS_INLINE void strips_of(flavour f, fold_job job, int vectors, place start)
{
    const int picks = job.strip->picks;
    const bool slides =
        vectors == 1 && job.taps == picks && job.tap_step != 0 && job.tap_step == job.inner.source;
    if (slides && picks == 3)
        slide_strips(f, job, 3, start);
    else if (slides && picks == 5)
        slide_strips(f, job, 5, start);
    else if (picks == 2 && has_own_loop(f, job, 2))
        walk_strips(f, with_taps(job, 2), vectors, 2, start);
    else if (picks == 3 && has_own_loop(f, job, 3))
        walk_strips(f, with_taps(job, 3), vectors, 3, start);
    else if (picks == 2)
        walk_strips(f, job, vectors, 2, start);
    else if (picks == 3)
        walk_strips(f, job, vectors, 3, start);
    else if (picks == 5)
        walk_strips(f, job, vectors, 5, start);
    else
        walk_strips(f, job, vectors, 7, start);
}

ALWAYS_INLINE void fold_strips(flavour f, fold_job job, place start)
{
    if (f.tuned && job.strip->vectors == 1)
        strips_of(f, job, 1, start);
    else if (f.tuned)
        strips_of(f, job, 2, start);
}

#define DEFINE_KERNELS(...) DEFINE_KERNEL(strips, __VA_ARGS__)
FOLDS(DEFINE_KERNELS)
