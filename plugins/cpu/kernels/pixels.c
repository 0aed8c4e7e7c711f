/* Folding rows that are shorter than a vector: the `pixels` and `picks` kernels. Where the target
 * is dense they store whole vectors, each over the spare lanes of the one before. */
#include "plugins/cpu/kernels/folds.h"
#include "plugins/cpu/kernels/taps.h"

/* The pixels of one inner loop that are still to do. */
typedef struct line {
    place at;
    int64_t left;
    ptrdiff_t room, room_step; /* bytes that may be written at the target, and how that changes */
} line;

ALWAYS_INLINE void fold_pixel_groups(flavour f, fold_job job, line *l, int count)
{
    const ptrdiff_t offsets[] = {0, job.inner.source, 2 * job.inner.source, 3 * job.inner.source};
    for (; l->left >= count; l->left -= count) {
        vec folded[GROUP];
        fold_taps(f, job, l->at.source, count, offsets, folded);
        finish_evenly(f, job, count, folded);
        FOR_GROUP(i, count) {
            if (job.accumulate)
                folded[i] = f.combine(vec_load_first(l->at.target, l->room), folded[i]);
            vec_store_within(l->at.target, folded[i], l->room);
            l->at = moved(l->at, job.inner.source, job.inner.target);
            l->room -= l->room_step;
        }
    }
}

ALWAYS_INLINE void walk_pixels(flavour f, fold_job job, int group, place start)
{
    const ptrdiff_t bytes = job.width * size_of(f.lane);
    const ptrdiff_t room_step = job.inner.target == bytes && !job.accumulate ? bytes : 0;
    FOR_LOOP(outer, start, job.outer) {
        line l = {outer.here, job.inner.count, bytes + (job.inner.count - 1) * room_step,
                  room_step};
        if (group > 1)
            fold_pixel_groups(f, job, &l, group);
        fold_pixel_groups(f, job, &l, 1);
    }
}

/* Takes rows of any width. */
ALWAYS_INLINE void fill_with_identity(flavour f, fold_job job, place start)
{
    const ptrdiff_t bytes = job.width * size_of(f.lane);
    FOR_LOOP(outer, start, job.outer)
        FOR_LOOP(row, outer.here, job.inner)
            for (ptrdiff_t done = 0; done < bytes; done += VEC_BYTES)
                vec_store_within(row.here.target + done, f.identity(), bytes - done);
}

ALWAYS_INLINE void fold_pixels(flavour f, fold_job job, place start)
{
    job.ahead = 0;
    if (job.taps == 0)
        fill_with_identity(f, job, start);
    else if (has_own_loop(f, job, 2))
        walk_pixels(f, with_taps(job, 2), 1, start);
    else if (has_own_loop(f, job, 3))
        walk_pixels(f, with_taps(job, 3), 1, start);
    else
        walk_pixels(f, job, f.tuned ? GROUP : 1, start);
}

/* Ways to pick, from the most general. The last two are for one lane at a stride of 2. */
typedef enum picking { FROM_TWO, FROM_ONE, EVENS, PAIRS } picking;

ALWAYS_INLINE vec fold_and_pick(flavour f, fold_job job, picking how, vec bytes, const char *source)
{
    const ptrdiff_t offsets[] = {0, load_bytes(f)};
    vec folded[2];
    fold_taps(f, how == PAIRS ? with_taps(job, 1) : job, source, how == FROM_ONE ? 1 : 2, offsets,
              folded);
    switch (how) {
    case PAIRS: return combine_pairs(f, folded[0], folded[1]);
    case EVENS: return vec_alternate(size_of(f.lane), false, folded[0], folded[1]);
    case FROM_ONE: return vec_shuffle(size_of(f.lane), bytes, folded[0]);
    default: return vec_pick(size_of(f.lane), bytes, folded[0], folded[1]);
    }
}

ALWAYS_INLINE void walk_picks(flavour f, fold_job job, picking how, place start)
{
    const vec bytes = vec_load(job.picked.bytes);
    const ptrdiff_t source_step =
        how >= EVENS ? 2 * load_bytes(f) : job.picked.count * job.inner.source;
    const ptrdiff_t target_step = how >= EVENS ? VEC_BYTES : job.picked.count * job.inner.target;
    FOR_LOOP(outer, start, job.outer) {
        place at = outer.here;
        ptrdiff_t room = job.inner.count * job.inner.target;
        for (; room > 0; room -= target_step, at = moved(at, source_step, target_step))
            vec_store_within(at.target, fold_and_pick(f, job, how, bytes, at.source), room);
    }
}

ALWAYS_INLINE void pick_with_own_loops(flavour f, fold_job job, picking how, place start)
{
    if (has_own_loop(f, job, 2))
        walk_picks(f, with_taps(job, 2), how, start);
    else if (has_own_loop(f, job, 3))
        walk_picks(f, with_taps(job, 3), how, start);
    else
        walk_picks(f, job, how, start);
}

ALWAYS_INLINE void fold_picks(flavour f, fold_job job, place start)
{
    if (size_of(f.lane) == 16) /* the planner never picks these */
        return;
    const bool alternate = job.width == 1 && job.inner.source == 2 * size_of(f.source);
    const int last_byte = job.picked.bytes[job.picked.count * job.inner.target - 1];
    if (f.tuned && last_byte < VEC_BYTES)
        pick_with_own_loops(f, job, FROM_ONE, start);
    else if (alternate && job.taps == 2 && job.tap_step == size_of(f.source))
        walk_picks(f, job, PAIRS, start);
    else if (alternate && f.tuned)
        pick_with_own_loops(f, job, EVENS, start);
    else
        pick_with_own_loops(f, job, FROM_TWO, start);
}

#define DEFINE_KERNELS(...) DEFINE_KERNEL(pixels, __VA_ARGS__) DEFINE_KERNEL(picks, __VA_ARGS__)
FOLDS(DEFINE_KERNELS)
