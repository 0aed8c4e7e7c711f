/* A nest of loops over a target and up to two sources, walked a tile at a time. */
#pragma once

#include <tensord/tensor.h>

#include "core/util.h"

enum { MOST_LOOPS = TD_MAX_RANK + 4, STREAMS = 3 };

/* The last tile takes the remainder too, so it is up to twice as long, and no tile is tiny. */
typedef struct tiled_loop {
    int64_t extent, step; /* 1 <= step <= extent */
    int64_t stride[STREAMS];
} tiled_loop;

typedef struct nest {
    int count;
    tiled_loop loops[MOST_LOOPS]; /* outermost first */
} nest;

typedef struct cursor {
    int64_t start[MOST_LOOPS];
    int64_t offset[STREAMS];
} cursor;

/* Adds an inner loop, or joins it to the last one if together they move as one. */
static inline void nest_add(nest *n, tiled_loop level)
{
    if (level.extent == 1)
        return;
    bool joins = n->count > 0;
    for (int s = 0; joins && s < STREAMS; s++)
        joins = n->loops[n->count - 1].stride[s] == level.stride[s] * level.extent;
    if (joins)
        level.extent *= n->loops[--n->count].extent;
    level.step = 1;
    n->loops[n->count++] = level;
}

static inline int64_t nest_tiles(const nest *n)
{
    int64_t tiles = 1;
    for (int i = 0; i < n->count; i++)
        tiles *= n->loops[i].extent / n->loops[i].step;
    return tiles;
}

static inline void cursor_move(const nest *n, cursor *c, int level, int64_t start)
{
    for (int s = 0; s < STREAMS; s++)
        c->offset[s] += (start - c->start[level]) * n->loops[level].stride[s];
    c->start[level] = start;
}

static inline cursor cursor_at(const nest *n, int64_t tile)
{
    cursor c = {{0}, {0}};
    for (int i = n->count - 1; tile > 0; i--) {
        const int64_t tiles = n->loops[i].extent / n->loops[i].step;
        cursor_move(n, &c, i, tile % tiles * n->loops[i].step);
        tile /= tiles;
    }
    return c;
}

/* Of the current tile, along one loop. */
static inline int64_t cursor_length(const nest *n, const cursor *c, int level)
{
    const int64_t left = n->loops[level].extent - c->start[level], step = n->loops[level].step;
    return left < 2 * step ? left : step;
}

static inline void cursor_advance(const nest *n, cursor *c)
{
    for (int i = n->count - 1; i >= 0; i--) {
        const int64_t end = c->start[i] + cursor_length(n, c, i);
        cursor_move(n, c, i, end < n->loops[i].extent ? end : 0);
        if (c->start[i] != 0)
            return;
    }
}
