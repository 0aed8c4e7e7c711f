/* How the references find their way through a shape. */
#pragma once

#include <tensord/op.h>

/* Steps a row-major index through a shape. False after the last one. */
static inline bool next_index(int64_t *index, const td_shape *shape)
{
    for (int64_t axis = shape->rank - 1; axis >= 0; axis--) {
        if (++index[axis] < shape->dims[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

/* The shape is aligned with the end of an index of `rank`, and broadcast. */
static inline int64_t offset_in(const td_shape *shape, const int64_t *index, int64_t rank)
{
    int64_t offset = 0;
    for (int64_t axis = 0; axis < shape->rank; axis++)
        offset = offset * shape->dims[axis] +
                 (shape->dims[axis] == 1 ? 0 : index[axis + rank - shape->rank]);
    return offset;
}

static inline bool is_listed(const td_axes *axes, int64_t axis, int64_t rank)
{
    for (int i = 0; i < axes->count; i++)
        if (axes->at[i] == axis || axes->at[i] == axis - rank)
            return true;
    return false;
}
