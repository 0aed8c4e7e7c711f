#include "client/cli/formats/reorder.h"

#include <string.h>

#include "core/util.h"

/* So that each size of element, which is a constant in these, gets loops of its own. */
#define SPECIALISED static inline __attribute__((always_inline))

enum { TILE = 64 };

SPECIALISED void copy_run(char *to, const char *from, int64_t count, bool swap, int64_t size)
{
    if (!swap) {
        memcpy(to, from, (size_t)(count * size));
        return;
    }
    for (int64_t i = 0; i < count * size; i += size) {
        uint64_t element = 0;
        memcpy(&element, from + i, (size_t)size);
        element = __builtin_bswap64(element) >> (64 - 8 * size);
        memcpy(to + i, &element, (size_t)size);
    }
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

SPECIALISED void copy(char *to, const char *from, const td_shape *shape, bool transpose, bool swap,
                      int64_t size)
{
    const int64_t elements = td_shape_elements(shape);
    if (!transpose || shape->rank < 2 || elements == 0) {
        copy_run(to, from, elements, swap, size);
        return;
    }
    const int64_t rows = shape->dims[0], columns = shape->dims[shape->rank - 1];
    const int64_t planes = elements / rows / columns;
    tile t = {.row_step = planes * columns * size, .column_step = planes * rows * size};
    for (int64_t row = 0; row < rows; row += TILE) {
        t.rows = td_min(rows - row, TILE);
        for (int64_t plane = 0; plane < planes; plane++) {
            char *plane_to = to + row * t.row_step + plane * columns * size;
            const char *plane_from = from + (source_plane(shape, plane) * rows + row) * size;
            for (int64_t column = 0; column < columns; column += TILE) {
                t.columns = td_min(columns - column, TILE);
                copy_tile(plane_to + column * size, plane_from + column * t.column_step, t, swap,
                          size);
            }
        }
    }
}

void reorder(const td_tensor *to, const void *from, bool column_major, bool big_endian)
{
    const td_shape *shape = &to->spec.shape;
    switch (td_dtype_size(to->spec.dtype)) {
    case 1: copy(to->data, from, shape, column_major, false, 1); break;
    case 2: copy(to->data, from, shape, column_major, big_endian, 2); break;
    case 4: copy(to->data, from, shape, column_major, big_endian, 4); break;
    default: copy(to->data, from, shape, column_major, big_endian, 8); break;
    }
}
