#include "plugins/cpu/glue/lines.h"

#include <string.h>

/* Across memory, the lanes come from the inner axis if it is long enough, else from the outer. */
static bool lanes_are_planes(const line_tiling *t)
{
    return t->across && t->lines.inner < MOST_LANES;
}

/* About `most`, in whole vectors, and so that the last tile is nearly full too. */
static int64_t lanes_within(int64_t extent, int64_t most)
{
    const int64_t tiles = td_ceil_div(extent, td_max(most, 4 * MOST_LANES));
    return td_round_up(td_ceil_div(extent, tiles), MOST_LANES);
}

line_tiling line_tiling_of(td_lines lines, bool across, int64_t segments, int64_t elements)
{
    line_tiling t = {lines, across, 1, lines.inner, segments};
    const int64_t length = longest_segment(&t), wanted = td_max(elements / length, 1);
    if (lanes_are_planes(&t))
        t.planes = lanes_within(lines.outer, wanted / lines.inner);
    else if (wanted >= (across ? 2 : 1) * lines.inner)
        t.planes = td_min(lines.outer, wanted / lines.inner);
    else if (across)
        t.width = lanes_within(lines.inner, wanted);
    else
        t.width =
            td_min(lines.inner, td_max(wanted, td_min(16 * elements / length + 1, MOST_LANES)));
    return t;
}

int64_t line_tile_count(const line_tiling *t)
{
    return td_ceil_div(t->lines.outer, t->planes) * t->segments *
           td_ceil_div(t->lines.inner, t->width);
}

line_tile line_tile_at(const line_tiling *t, int64_t number)
{
    const int64_t per_row = td_ceil_div(t->lines.inner, t->width), row = number / per_row;
    const int64_t shorter = t->lines.length / t->segments, longer = t->lines.length % t->segments;
    line_tile tile = {.plane = row / t->segments * t->planes,
                      .column = number % per_row * t->width,
                      .segment = row % t->segments};
    tile.planes = td_min(t->planes, t->lines.outer - tile.plane);
    tile.width = td_min(t->width, t->lines.inner - tile.column);
    tile.start = tile.segment * shorter + td_min(tile.segment, longer);
    tile.length = shorter + (tile.segment < longer);
    return tile;
}

void *take_staging(worker *w, const line_tiling *t, int64_t length, element type)
{
    if (is_staged_in_place(t))
        return NULL;
    void *room = scratch_take(w, most_lines(t) * length, type);
    return t->across ? memset(room, 0, (size_t)(most_lines(t) * length * size_of(type))) : room;
}

/* The move from a tensor to a staged tile, but for its pointers. */
static matrices loading(const line_tiling *t, const line_tile *tile, int64_t size)
{
    const int64_t row_bytes = t->lines.inner * size, plane_bytes = t->lines.length * row_bytes;
    if (lanes_are_planes(t))
        return (matrices){.size = size,
                          .rows = tile->planes,
                          .columns = tile->length * t->lines.inner,
                          .target_step = t->planes * size,
                          .source_step = plane_bytes,
                          .count = 1};
    if (t->across)
        return (matrices){.size = tile->width * size,
                          .rows = tile->planes,
                          .columns = 1,
                          .source_step = plane_bytes,
                          .count = tile->length,
                          .target_next = most_lines(t) * size,
                          .source_next = row_bytes};
    return (matrices){.size = size,
                      .rows = tile->length,
                      .columns = tile->width,
                      .target_step = tile->length * size,
                      .source_step = row_bytes,
                      .count = tile->planes,
                      .target_next = tile->width * tile->length * size,
                      .source_next = plane_bytes};
}

void prefetch_tile(const line_tiling *t, const line_tile *tile, int size, const char *tensor)
{
    enum { CACHE_LINE = 64 };
    const char *row = tensor + tile_offset(t, tile) * size;
    for (int64_t left = tile->length; left > 0; left--, row += t->lines.inner * size)
        for (int64_t at = 0; at < tile->width * size; at += CACHE_LINE)
            __builtin_prefetch(row + at, 0, 2);
}

const void *load_tile(toolkit tools, const line_tiling *t, const line_tile *tile, int size,
                      void *room, const void *tensor)
{
    const char *first = (const char *)tensor + tile_offset(t, tile) * size;
    if (is_staged_in_place(t))
        return first;
    matrices load = loading(t, tile, size);
    load.target = room;
    load.source = first;
    tools.glue->transpose(&load);
    return room;
}

void *tile_target(const line_tiling *t, const line_tile *tile, int size, void *room, void *tensor)
{
    return is_staged_in_place(t) ? (char *)tensor + tile_offset(t, tile) * size : room;
}

void store_tile(toolkit tools, const line_tiling *t, const line_tile *tile, int size,
                const void *room, void *tensor)
{
    if (is_staged_in_place(t))
        return;
    const matrices load = loading(t, tile, size);
    tools.glue->transpose(&(matrices){(char *)tensor + tile_offset(t, tile) * size, room, load.size,
                                      load.columns, load.rows, load.source_step, load.target_step,
                                      load.count, load.source_next, load.target_next});
}
