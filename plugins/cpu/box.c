#include "plugins/cpu/box.h"

#include <string.h>

#include "core/util.h"

int64_t box_count(const box *b)
{
    int64_t count = 1;
    for (int d = 0; d < b->rank; d++)
        count *= b->extent[d];
    return count;
}

view dense_view(const box *b, void *data)
{
    view dense;
    dense.data = data;
    int64_t stride = 1;
    for (int d = b->rank - 1; d >= 0; stride *= b->extent[d--])
        dense.stride[d] = stride;
    return dense;
}

view strided_view(const box *b, void *data, const int64_t *stride)
{
    view strided;
    strided.data = data;
    for (int d = 0; d < b->rank; d++)
        strided.stride[d] = stride[d];
    return strided;
}

bool is_dense(const box *b, const int64_t *stride)
{
    int64_t expected = 1;
    for (int d = b->rank - 1; d >= 0; expected *= b->extent[d--])
        if (b->extent[d] > 1 && stride[d] != expected)
            return false;
    return true;
}

int64_t offset_of(int rank, const int64_t *index, const int64_t *stride)
{
    int64_t offset = 0;
    for (int d = 0; d < rank; d++)
        offset += index[d] * stride[d];
    return offset;
}

int64_t box_span(const box *b, const int64_t *stride)
{
    int64_t span = 1;
    for (int d = 0; d < b->rank; d++)
        span += (b->extent[d] - 1) * stride[d];
    return span;
}

ALWAYS_INLINE void fill_bytes(char *target, const pattern *value, size_t bytes)
{
    const pattern copy = *value;
    size_t done = 0;
#pragma GCC unroll 4
    for (; done + sizeof copy <= bytes; done += sizeof copy)
        memcpy(target + done, &copy, sizeof copy);
    if (done > 0)
        memcpy(target + bytes - sizeof copy, &copy, sizeof copy);
    else
        memcpy(target, &copy, bytes);
}

void fill(void *target, const pattern *value, int size, int64_t count)
{
    if (count > 0)
        fill_bytes(target, value, (size_t)(count * size));
}

/* Steps are in bytes. */
struct copy_loop {
    int64_t count, target, source;
};

/* `size` is a constant, so each memcpy of one element is a move. */
ALWAYS_INLINE void copy_rows(size_t size, char *target, const char *source, struct copy_loop rows,
                             struct copy_loop row)
{
    const size_t bytes = (size_t)row.count * size;
    const bool long_and_dense = row.target == (int64_t)size && bytes >= 2 * sizeof(pattern);
    for (; rows.count > 0; rows.count--, target += rows.target, source += rows.source) {
        if (long_and_dense && row.source == row.target) {
            memcpy(target, source, bytes);
        } else if (long_and_dense && row.source == 0) {
            pattern value;
            for (size_t byte = 0; byte < sizeof value; byte += size)
                memcpy(value.bytes + byte, source, size);
            fill_bytes(target, &value, bytes);
        } else {
            for (int64_t i = 0; i < row.count; i++)
                memcpy(target + i * row.target, source + i * row.source, size);
        }
    }
}

/* Loops are innermost first, and there are at least two. */
static void copy_loops(int size, char *target, const char *source, const struct copy_loop *loops,
                       int depth)
{
    if (depth > 2) {
        const struct copy_loop *outer = &loops[depth - 1];
        for (int64_t i = 0; i < outer->count; i++)
            copy_loops(size, target + i * outer->target, source + i * outer->source, loops,
                       depth - 1);
        return;
    }
    switch (size) {
    case 1: copy_rows(1, target, source, loops[1], loops[0]); break;
    case 2: copy_rows(2, target, source, loops[1], loops[0]); break;
    case 4: copy_rows(4, target, source, loops[1], loops[0]); break;
    case 8: copy_rows(8, target, source, loops[1], loops[0]); break;
    default: copy_rows(16, target, source, loops[1], loops[0]);
    }
}

void box_copy(const box *b, int size, const view *target, const view *source)
{
    struct copy_loop loops[TD_MAX_RANK];
    int depth = 0;
    for (int d = b->rank - 1; d >= 0; d--) {
        const struct copy_loop next = {b->extent[d], target->stride[d] * size,
                                       source->stride[d] * size};
        struct copy_loop *inner = depth ? &loops[depth - 1] : NULL;
        if (next.count == 0)
            return;
        if (inner && next.target == inner->count * inner->target &&
            next.source == inner->count * inner->source)
            inner->count *= next.count;
        else if (next.count > 1)
            loops[depth++] = next;
    }
    while (depth < 2)
        loops[depth++] = (struct copy_loop){.count = 1};
    copy_loops(size, target->data, source->data, loops, depth);
}

void box_offsets(const box *b, const int64_t *stride, int64_t *offsets)
{
    if (box_count(b) == 0)
        return;
    offsets[0] = 0;
    int64_t done = 1;
    for (int d = b->rank - 1; d >= 0; d--) {
        /* Doubling keeps the copies long however short the inner axes are. */
        const int64_t inner = done, all = inner * b->extent[d];
        for (; done < all; done = td_min(2 * done, all)) {
            const int64_t shift = done / inner * stride[d], count = td_min(done, all - done);
            int64_t *restrict copy = offsets + done;
            for (int64_t i = 0; i < count; i++)
                copy[i] = offsets[i] + shift;
        }
    }
}

int64_t even_step(int64_t extent, int64_t most)
{
    return extent > 0 ? td_ceil_div(extent, td_ceil_div(extent, td_max(most, 1))) : 1;
}

int64_t tile_count(const tiling *t)
{
    int64_t count = 1;
    for (int d = 0; d < t->whole.rank; d++)
        count *= td_ceil_div(t->whole.extent[d], t->step[d]);
    return count;
}

int64_t tile_size(const tiling *t)
{
    int64_t size = 1;
    for (int d = 0; d < t->whole.rank; d++)
        size *= t->step[d];
    return size;
}

void locate_tile(const tiling *t, int64_t tile, int64_t *origin, box *b)
{
    b->rank = t->whole.rank;
    for (int d = b->rank - 1; d >= 0; d--) {
        const int64_t extent = t->whole.extent[d], step = t->step[d];
        origin[d] = 0;
        if (tile > 0 && step < extent) {
            const int64_t along = td_ceil_div(extent, step);
            origin[d] = tile % along * step;
            tile /= along;
        }
        b->extent[d] = td_min(step, extent - origin[d]);
    }
}

void next_tile(const tiling *t, int64_t *origin, box *b)
{
    for (int d = b->rank - 1; d >= 0; d--) {
        origin[d] += t->step[d];
        if (origin[d] >= t->whole.extent[d])
            origin[d] = 0;
        b->extent[d] = td_min(t->step[d], t->whole.extent[d] - origin[d]);
        if (origin[d] > 0)
            return;
    }
}

int64_t short_axes(const tiling *t, const box *b)
{
    int64_t axes = 0;
    for (int d = 0; d < b->rank; d++)
        axes = 2 * axes + (b->extent[d] < td_min(t->step[d], t->whole.extent[d]));
    return axes;
}
