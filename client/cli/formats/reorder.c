#include "client/cli/formats/reorder.h"

#include <string.h>

#include "client/cli/formats/parallel.h"
#include "core/huge_pages.h"

/* So that each size of element, which is a constant in these, gets loops of its own. */
#define SPECIALISED static inline __attribute__((always_inline))

enum { TILE = 64, TILES_PER_TASK = 256 };

typedef uint64_t words __attribute__((vector_size(16)));

/* By shifts, since the baseline of x86-64 cannot shuffle bytes. */
SPECIALISED words swap_bytes(words w, int64_t size)
{
    const uint64_t bytes = 0x00ff00ff00ff00ff, pairs = 0x0000ffff0000ffff;
    w = (w & bytes) << 8 | (w >> 8 & bytes);
    w = size > 2 ? (w & pairs) << 16 | (w >> 16 & pairs) : w;
    return size > 4 ? w << 32 | w >> 32 : w;
}

SPECIALISED void swap_part(char *to, const char *from, size_t bytes, int64_t size)
{
    words w = {0};
    memcpy(&w, from, bytes);
    w = swap_bytes(w, size);
    memcpy(to, &w, bytes);
}

SPECIALISED void copy_run(char *to, const char *from, int64_t count, bool swap, int64_t size)
{
    const size_t bytes = (size_t)(count * size), whole = bytes - bytes % sizeof(words);
    if (!swap) {
        memcpy(to, from, bytes);
        return;
    }
    for (size_t i = 0; i < whole; i += sizeof(words))
        swap_part(to + i, from + i, sizeof(words), size);
    if (whole < bytes)
        swap_part(to + whole, from + whole, bytes - whole, size);
}

/* Part of the plane of the first axis, which is contiguous in the source, and the last, which is
 * contiguous in the result. The steps are in bytes. */
typedef struct tile {
    int64_t rows, columns, row_step, column_step;
} tile;

/* Through a buffer, since lines a power of two apart would evict one another from the cache. */
SPECIALISED void copy_tile(char *to, const char *from, tile t, bool swap, int64_t size)
{
    char buffer[TILE][TILE * sizeof(uint64_t) + 64];
    for (int64_t column = 0; column < t.columns; column++)
        copy_run(buffer[column], from + column * t.column_step, t.rows, swap, size);
    for (int64_t row = 0; row < t.rows; row++, to += t.row_step)
        for (int64_t column = 0; column < t.columns; column++)
            memcpy(to + column * size, buffer[column] + row * size, (size_t)size);
}

/* Where a plane is among those of the source, given where it is among those of the result. */
static int64_t source_plane(const td_shape *shape, int64_t plane)
{
    int64_t reversed = 0;
    for (int64_t axis = shape->rank - 2; axis > 0; plane /= shape->dims[axis--])
        reversed = reversed * shape->dims[axis] + plane % shape->dims[axis];
    return reversed;
}

typedef struct job {
    char *to;
    const char *from;
    const td_shape *shape;
    int64_t size, bytes;
    bool swap;
    int64_t rows, planes, columns, tiles; /* of a transposition; else there are no tiles */
} job;

SPECIALISED void copy_tiles(const job *j, int64_t task, int64_t size)
{
    const int64_t across = td_ceil_div(j->columns, TILE), first = task * TILES_PER_TASK;
    for (int64_t i = first; i < td_min(first + TILES_PER_TASK, j->tiles); i++) {
        const int64_t column = i % across * TILE, plane = i / across % j->planes,
                      row = i / across / j->planes * TILE;
        const tile t = {td_min(j->rows - row, TILE), td_min(j->columns - column, TILE),
                        j->planes * j->columns * size, j->planes * j->rows * size};
        copy_tile(j->to + row * t.row_step + (plane * j->columns + column) * size,
                  j->from + column * t.column_step +
                      (source_plane(j->shape, plane) * j->rows + row) * size,
                  t, j->swap, size);
    }
}

static int64_t page_bytes(const job *j, int64_t page)
{
    return td_min(j->bytes - page * TD_HUGE_PAGE, TD_HUGE_PAGE);
}

static void prefault_page(void *context, int64_t page)
{
    const job *j = context;
    td_prefault(j->to + page * TD_HUGE_PAGE, (size_t)page_bytes(j, page));
}

SPECIALISED void copy_part(job *j, int64_t task, int64_t size)
{
    if (j->tiles) {
        copy_tiles(j, task, size);
        return;
    }
    prefault_page(j, task);
    copy_run(j->to + task * TD_HUGE_PAGE, j->from + task * TD_HUGE_PAGE, page_bytes(j, task) / size,
             j->swap, size);
}

static void run_task(void *context, int64_t task)
{
    job *j = context;
    switch (j->size) {
    case 1: copy_part(j, task, 1); break;
    case 2: copy_part(j, task, 2); break;
    case 4: copy_part(j, task, 4); break;
    default: copy_part(j, task, 8); break;
    }
}

/* An axis of 1 at either end would leave each tile a single row or column. */
static td_shape squeezed(const td_shape *shape)
{
    td_shape kept = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            kept.dims[kept.rank++] = shape->dims[axis];
    return kept;
}

void reorder(const td_tensor *to, const void *from, bool column_major, bool big_endian)
{
    const td_shape kept = squeezed(&to->spec.shape), *const shape = &kept;
    const int64_t size = (int64_t)td_dtype_size(to->spec.dtype);
    job j = {
        to->data, from, shape, size, (int64_t)td_spec_bytes(&to->spec), big_endian && size > 1};
    const int64_t pages = td_ceil_div(j.bytes, TD_HUGE_PAGE);
    if (!column_major || shape->rank < 2 || j.bytes == 0) {
        parallel_for(pages, run_task, &j);
        return;
    }
    j.rows = shape->dims[0];
    j.columns = shape->dims[shape->rank - 1];
    j.planes = j.bytes / size / j.rows / j.columns;
    j.tiles = td_ceil_div(j.rows, TILE) * j.planes * td_ceil_div(j.columns, TILE);
    parallel_for(pages, prefault_page, &j);
    parallel_for(td_ceil_div(j.tiles, TILES_PER_TASK), run_task, &j);
}
