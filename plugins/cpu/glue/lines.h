/* Tiles for the ops that work along an axis. The elements along it make a line.
 *
 * Whatever the tensor's layout, a tile is staged as a line_set: either each line is a run, or the
 * lines lie across memory, so that a vector holds one element from each of several. */
#pragma once

#include "core/axes.h"
#include "plugins/cpu/glue/toolkit.h"

typedef struct line_tiling {
    td_lines lines;
    bool across;
    int64_t planes, width; /* a tile's share of the outer and the inner axis */
    int64_t segments;      /* of each line; their lengths differ by at most 1 */
} line_tiling;

typedef struct line_tile {
    int64_t plane, planes;
    int64_t column, width;
    int64_t segment, start, length;
} line_tile;

/* Tiles of about `elements`. If they lie across and can hold two planes, or the inner axis is
 * shorter than MOST_LANES, there must be one segment. */
line_tiling line_tiling_of(td_lines lines, bool across, int64_t segments, int64_t elements);

int64_t line_tile_count(const line_tiling *t);
line_tile line_tile_at(const line_tiling *t, int64_t number);

/* The most lines in a staged tile, and the longest. One that lies across always has that many, and
 * those past the tensor's edge keep what the buffer held. */
static inline int64_t most_lines(const line_tiling *t)
{
    return t->across ? td_round_up(t->planes * t->width, MOST_LANES) : t->planes * t->width;
}

static inline int64_t longest_segment(const line_tiling *t)
{
    return td_ceil_div(t->lines.length, t->segments);
}

static inline int64_t staged_lines(const line_tiling *t, const line_tile *tile)
{
    return t->across ? most_lines(t) : tile->planes * tile->width;
}

/* Whether a tile's place in the tensor already has the staged layout. */
static inline bool is_staged_in_place(const line_tiling *t)
{
    return !t->across && t->lines.inner == 1;
}

/* Whether a tile's place in the tensor has no gaps. */
static inline bool is_one_run(const line_tiling *t)
{
    return t->width >= t->lines.inner;
}

/* Of the tile's first element. */
static inline int64_t tile_offset(const line_tiling *t, const line_tile *tile)
{
    return (tile->plane * t->lines.length + tile->start) * t->lines.inner + tile->column;
}

/* A buffer for staged tiles of lines of that length, if they need one. */
void *take_staging(worker *w, const line_tiling *t, int64_t length, element type);

/* For a tile of one plane. The processor does not foresee so many short rows. */
void prefetch_tile(const line_tiling *t, const line_tile *tile, int size, const char *tensor);

/* Returns the staged tile, which is in `room` unless it is staged in place. */
const void *load_tile(toolkit tools, const line_tiling *t, const line_tile *tile, int size,
                      void *room, const void *tensor);

/* Where to write a tile for store_tile: `room`, unless it is staged in place. */
void *tile_target(const line_tiling *t, const line_tile *tile, int size, void *room, void *tensor);
void store_tile(toolkit tools, const line_tiling *t, const line_tile *tile, int size,
                const void *room, void *tensor);
