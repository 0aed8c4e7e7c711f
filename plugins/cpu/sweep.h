/* A sweep folds evenly spaced taps for every element of a box. Pooling and reduction are both
 * made of sweeps, and this is where each one is matched to the kernels. */
#pragma once

#include "plugins/cpu/box.h"
#include "plugins/cpu/worker.h"

enum { MOST_LISTED_TAPS = 32 };

/* A fold, and what continues from its lanes. */
typedef struct folder {
    const fold *first; /* reads the source */
    const fold *later; /* reads lanes */
    int bias;          /* for `first` */
    bool streams;      /* the source comes from memory, and is read once */
} folder;

static inline folder later_folder(const folder *f)
{
    return (folder){f->later, f->later};
}

/* target[index] = fold of source[index + tap * tap_stride], for each index in the box.
 *
 * A sweep writes nothing else. Where the box's contiguous rows are shorter than a vector, it reads
 * up to SLACK bytes past the source; otherwise it reads only the elements that it folds. All that
 * it does can be taped. */
typedef struct sweep {
    const folder *folder;
    box box;
    view source, target;
    int64_t taps, tap_stride;
} sweep;

void sweep_run(worker *w, const sweep *s);

/* The same, with taps at these offsets. There are at most MOST_LISTED_TAPS, and the first is 0.
 * `job` says how to finish. If it has a strip, the last axis of the box is that strip's lanes. */
void sweep_listed(worker *w, const sweep *s, const int64_t *tap_offsets, fold_job job);

/* The same, with a window of its own for each index along `axis`, where the source's stride is the
 * taps'. The windows are a tape_constant. Neither end of the windows may move backwards. The cost
 * is that of reading the source twice, however much the windows overlap. */
void sweep_windows(worker *w, const sweep *s, int axis, const td_window *windows);

/* Gives the identity to `count` adjacent lanes. */
void sweep_identity(worker *w, const folder *f, void *target, int64_t count);

/* Scratch for lanes, whose slack a tape clears too. */
void *sweep_scratch(worker *w, const folder *f, int64_t count);

/* total = total ⊕ part, in rows of lanes that are scratch buffers. */
void accumulate_row(const worker *w, const folder *f, void *total, const void *part, int64_t count);

static inline int lanes_of(const kernels *k, const fold *f)
{
    return k->vector_bytes >> __builtin_ctz((unsigned)size_of(f->lane));
}
