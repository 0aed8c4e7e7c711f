/* Boxes of elements in strided memory, and dividing them into tiles. Strides count elements. */
#pragma once

#include "plugins/cpu/element.h"

typedef struct box {
    int rank;
    int64_t extent[TD_MAX_RANK];
} box;

typedef struct view {
    char *data;
    int64_t stride[TD_MAX_RANK];
} view;

int64_t box_count(const box *b);

/* Row-major strides over `data`. */
view dense_view(const box *b, void *data);
view strided_view(const box *b, void *data, const int64_t *stride);
bool is_dense(const box *b, const int64_t *stride);

/* The offset of the element at `index`, and the offset just past the box's last element. */
int64_t offset_of(int rank, const int64_t *index, const int64_t *stride);
int64_t box_span(const box *b, const int64_t *stride);

/* Copies elements of `size` bytes. A source stride of 0 broadcasts. */
void box_copy(const box *b, int size, const view *target, const view *source);

void fill(void *target, const pattern *value, int size, int64_t count);

/* Writes each element's offset under `stride`, densely. */
void box_offsets(const box *b, const int64_t *stride, int64_t *offsets);

typedef struct tiling {
    box whole;
    int64_t step[TD_MAX_RANK];
} tiling;

/* The step nearest below `most` that divides `extent` into equal tiles, give or take the last. */
int64_t even_step(int64_t extent, int64_t most);

int64_t tile_count(const tiling *t);
int64_t tile_size(const tiling *t); /* at most */

/* Tiles are numbered in row-major order. */
void locate_tile(const tiling *t, int64_t tile, int64_t *origin, box *b);

/* Moves from one tile to the next, without dividing. */
void next_tile(const tiling *t, int64_t *origin, box *b);

/* A bit for each axis along which the tile is shorter than the first. */
int64_t short_axes(const tiling *t, const box *b);
