/* Folding evenly spaced vectors, which is the inner loop of every kernel of a fold. */
#pragma once

#include "plugins/cpu/kernels/lanes.h"

/* Independent vectors in flight, to hide latency and share a loop's overhead. */
enum { GROUP = 4 };

#define FOR_GROUP(i, count) _Pragma("GCC unroll 4") for (int i = 0; i < (count); i++)

ALWAYS_INLINE void prefetch(const char *source, ptrdiff_t bytes)
{
    enum { CACHE_LINE = 64 };
#pragma GCC unroll 8
    for (ptrdiff_t done = 0; done < bytes; done += CACHE_LINE)
        __builtin_prefetch(source + done);
}

typedef struct place {
    const char *source;
    char *target;
} place;

ALWAYS_INLINE place moved(place at, ptrdiff_t source_bytes, ptrdiff_t target_bytes)
{
    return (place){at.source + source_bytes, at.target + target_bytes};
}

/* Declares the place `at`, and moves it from `start` through a loop. */
#define FOR_LOOP(at, start, along)     \
    for (                              \
        struct {                       \
            place here;                \
            int64_t left;              \
        } at = {start, (along).count}; \
        at.left > 0; at.left--, at.here = moved(at.here, (along).source, (along).target))

/* Kernels take their job by value, so that the compiler knows that stores leave it alone. This
 * makes its taps a constant too. */
ALWAYS_INLINE fold_job with_taps(fold_job job, int taps)
{
    job.taps = taps;
    job.accumulate = false;
    return job;
}

ALWAYS_INLINE bool has_own_loop(flavour f, fold_job job, int taps)
{
    return f.tuned && job.taps == taps && job.tap_step != 0 && !job.accumulate;
}

ALWAYS_INLINE vec bias_of(flavour f, fold_job job, int64_t times)
{
    return vec_splat(size_of(f.lane), (uint64_t)(job.bias * times));
}

/* Folds the taps of `count` vectors, which lie at `offsets` from the source. There is a tap. */
ALWAYS_INLINE void fold_taps(flavour f, fold_job job, const char *source, int count,
                             const ptrdiff_t *offsets, vec *folded)
{
    /* A plain sum takes its bias off once. */
    const vec bias = bias_of(f, job, f.map != AS_IS);
    FOR_GROUP(i, count)
        folded[i] = f.load(source + offsets[i], bias);
    if (__builtin_constant_p(job.taps)) {
        if (__builtin_expect(job.ahead != 0, false))
            FOR_GROUP(tap, job.taps)
                prefetch(source + tap * job.tap_step + job.ahead, count * load_bytes(f));
#pragma GCC unroll 8
        for (int tap = 1; tap < job.taps; tap++)
            FOR_GROUP(i, count)
                folded[i] =
                    f.combine(folded[i], f.load(source + tap * job.tap_step + offsets[i], bias));
    } else {
        if (job.ahead)
            prefetch(source + job.ahead, count * load_bytes(f));
        for (int64_t tap = 1; tap < job.taps; tap++) {
            const char *row = source + job.tap_offsets[tap];
            if (job.ahead)
                prefetch(row + job.ahead, count * load_bytes(f));
            FOR_GROUP(i, count)
                folded[i] = f.combine(folded[i], f.load(row + offsets[i], bias));
        }
    }
    if (takes_bias(f) && f.map == AS_IS)
        FOR_GROUP(i, count)
            folded[i] = vec_subtract(f.lane, folded[i], bias_of(f, job, job.taps));
}

/* A job that finishes has no tap step, and so no loop of its own. */
ALWAYS_INLINE void finish_evenly(flavour f, fold_job job, int count, vec *folded)
{
    if (!__builtin_constant_p(job.taps) && job.finishes)
        FOR_GROUP(i, count)
            folded[i] = f.finish(folded[i], vec_real(f.lane, job.factor));
}
