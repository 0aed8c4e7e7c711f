/* A sweep folds evenly spaced taps for every element of a box. Pooling and reduction are both
 * made of sweeps, and this is where each one is matched to the kernels. */
#pragma once

#include "plugins/cpu/box.h"
#include "plugins/cpu/worker.h"

/* A fold, and what continues from its lanes. */
typedef struct folder {
    const fold *first; /* reads the source */
    const fold *later; /* reads lanes */
    int bias;          /* for `first` */
    pattern identity;  /* as a lane */
} folder;

folder later_folder(const folder *f);

/* What a sweep may do beyond the elements of its target. */
typedef enum room {
    ROOM_NONE,    /* nothing: the target is a tensor */
    ROOM_BETWEEN, /* rewrite what is there unchanged: the target is part of a scratch buffer */
    ROOM_AFTER    /* overwrite its slack: the target is the whole of a scratch buffer */
} room;

/* target[index] = fold of source[index + tap * tap_stride], for each index in the box.
 *
 * Where the box's contiguous rows are shorter than a vector, a sweep reads up to SLACK bytes past
 * the source. Otherwise it reads only the elements that it folds. */
typedef struct sweep {
    const folder *folder;
    box box;
    view source, target;
    room room;
    int64_t taps, tap_stride;
} sweep;

void sweep_run(worker *w, const sweep *s);

/* The same, with a window of its own for each index along `axis`, where the source's stride is the
 * taps'. Neither end of the windows may move backwards. The cost is that of reading the source
 * twice, however much the windows overlap. */
void sweep_windows(worker *w, const sweep *s, int axis, const td_window *windows);

/* total = total ⊕ part, in rows of lanes that are scratch buffers. */
void accumulate_row(worker *w, const folder *f, void *total, const void *part, int64_t count);

static inline int lanes_of(const kernels *k, const fold *f)
{
    return k->vector_bytes >> __builtin_ctz((unsigned)size_of(f->lane));
}
