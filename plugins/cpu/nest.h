/* A sweep with its loops merged, as the files that match it to kernels pass it between them. */
#pragma once

#include "plugins/cpu/sweep.h"

enum {
    /* More taps than this are folded a few at a time, which bounds both the streams that the
     * prefetcher follows and the roundings in a sum. */
    MOST_TAPS = 16,

    /* With this many taps, sliding windows start to gain from sharing their parts. */
    MANY_TAPS = 8,
};

/* Steps count elements. */
typedef struct nest {
    const folder *folder;
    const char *source;
    char *target;
    bool accumulate;
    int64_t taps, tap_step;
    const int64_t *tap_offsets; /* instead of a step, or NULL */
    int64_t width;              /* elements that are adjacent on both sides */
    int depth;
    loop loops[TD_MAX_RANK + 1]; /* around those, innermost first */
} nest;

/* Chooses a way, which may be other nests. */
void run_nest(worker *w, nest n);

/* The way for rows that are shorter than a vector. */
void fold_pixels(worker *w, const nest *n);

/* Windows of rows, as in sweep_windows. `n` has no loop over them: their targets are `step` apart.
 */
void fold_in_stacks(worker *w, nest n, const td_window *windows, int64_t count, int64_t step);

/* Where windows slide one element at a time, short windows can be folded once and shared by all
 * the long ones that hold them. The best length for them is 1 if none pays. */
int64_t best_stage(const nest *n);
void fold_in_stages(worker *w, const nest *n, int64_t stage);

/* Short rows that follow each other in the source are folded several abreast, as one longer row,
 * and then its parts are folded together. That fills vectors, and shortens chains of additions. */
int64_t best_abreast(const worker *w, const nest *n);
void fold_abreast(worker *w, const nest *n, int64_t abreast);

/* Loads every tap of every row. */
void fold_directly(worker *w, nest n);

/* Completes the job from the nest, and calls the kernel for all of its rows. */
void call_kernel(worker *w, const nest *n, fold_kernel *kernel, fold_job job);

/* Sends the rows to new scratch, `pitch` lanes apart. */
void write_to_scratch(worker *w, nest *n, int64_t pitch);

/* Makes `n` read the lanes that `earlier`, which has the same loops, wrote. */
void read_from(nest *n, const nest *earlier, const folder *later);

/* Copies the lanes that `staged` wrote to where `n` wants them. */
void deliver(worker *w, nest n, const nest *staged);

static inline int source_size(const nest *n)
{
    return size_of(n->folder->first->source);
}

static inline int lane_size(const nest *n)
{
    return size_of(n->folder->first->lane);
}

static inline loop loop_of(const nest *n, int d)
{
    return d < n->depth ? n->loops[d] : (loop){1, n->width, n->width};
}

static inline bool is_idempotent(const nest *n)
{
    return n->folder->first->op == MAXIMUM || n->folder->first->op == MINIMUM;
}
