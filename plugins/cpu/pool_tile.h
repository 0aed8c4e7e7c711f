/* One tile of a pooling, as the files that compute it see it. */
#pragma once

#include "core/util.h"
#include "plugins/cpu/evaluate.h"
#include "plugins/cpu/pool.h"

typedef struct pool_tile {
    tile tile;
    const pool_plan *plan;
    const char *input;
} pool_tile;

/* The tile's input as the sweeps so far have left it. */
typedef struct stage {
    const folder *folder;
    box box;
    view view;
    int64_t origin[TD_MAX_RANK]; /* in the input, along axes that are not swept yet */
} stage;

/* The two ways to fold every window of the tile. */
void sweep_axes(const pool_tile *t, const stage *in, const view *totals);
void sweep_whole_windows(const pool_tile *t, const stage *in, const view *totals);

table table_of(tile *base, const method *m);

static inline bool all_whole(const pool_tile *t, int d)
{
    const pool_axis *axis = &t->plan->axes[d];
    return t->tile.origin[d] >= axis->whole_from &&
           t->tile.origin[d] + t->tile.box.extent[d] <= axis->whole_to;
}

/* A number that is equal for tiles whose windows are alike. It has a digit per axis: where the tile
 * starts, unless it is full and its windows are all whole. */
static inline int64_t shape_of(const pool_tile *t)
{
    const tiling *tiles = &t->plan->tiles;
    int64_t shape = 0;
    for (int d = 0; d < POOL_RANK; d++) {
        const bool ordinary = t->tile.box.extent[d] == tiles->step[d] && all_whole(t, d);
        shape = shape * (tiles->whole.extent[d] + 1) + (ordinary ? 0 : t->tile.origin[d] + 1);
    }
    return shape;
}

/* The positions that a tile's windows cover along an axis, padding included. */
typedef struct reach {
    int64_t begin, end;
} reach;

static inline reach reach_of(const pool_tile *t, int d)
{
    const pool_axis *axis = &t->plan->axes[d];
    const td_pool_axis *a = &axis->windows;
    const int64_t first = t->tile.origin[d], last = first + t->tile.box.extent[d] - 1;
    if (!a->adaptive)
        return (reach){first * a->stride - a->pad_begin,
                       last * a->stride - a->pad_begin + axis->span};
    const td_window final = td_pool_window(a, last);
    return (reach){td_pool_window(a, first).first, final.first + final.taps};
}

/* Consecutive windows along an axis that have as many taps, and are a stride apart. */
typedef struct alike {
    int64_t count;
    td_window first;
} alike;

/* From the tile's output `i`. A run ends when a tap crosses an end of the input or the padding. */
static inline alike alike_from(const pool_tile *t, int d, int64_t i)
{
    const td_pool_axis *a = &t->plan->axes[d].windows;
    const int64_t output = t->tile.origin[d] + i;
    alike run = {a->adaptive ? 1 : t->tile.box.extent[d] - i, td_pool_window(a, output)};
    const int64_t ends[] = {0, a->input, a->input + a->pad_end};
    for (size_t end = 0; end < TD_COUNT(ends) && run.count > 1; end++) {
        const int64_t room = ends[end] - (output * a->stride - a->pad_begin) - 1;
        if (room < 0)
            continue;
        const int64_t last_tap = td_min(room / a->dilation, a->kernel - 1) * a->dilation;
        run.count = td_min(run.count, (room - last_tap) / a->stride + 1);
    }
    return run;
}

/* The part of a sweep that covers these windows along an axis, from the tile's output `first`. */
static inline sweep narrowed(sweep s, const stage *in, const td_pool_axis *a, int d, int64_t first,
                             alike windows)
{
    const fold *f = s.folder->first;
    s.box.extent[d] = windows.count;
    s.target.data += first * s.target.stride[d] * size_of(f->lane);
    if (windows.first.taps > 0 && s.taps > 0)
        s.source.data +=
            (windows.first.first - in->origin[d]) * s.source.stride[d] * size_of(f->source);
    s.taps = windows.first.taps;
    s.tap_stride = s.taps > 1 ? s.source.stride[d] * a->dilation : 0;
    s.source.stride[d] *= windows.count > 1 && s.taps > 0 ? a->stride : 1;
    return s;
}
