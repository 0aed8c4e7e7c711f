#include "core/axes.h"

#include <inttypes.h>

#include "core/error.h"

td_code td_axis_set(const td_axes *axes, int64_t lowest, int64_t rank, const char *owner,
                    unsigned *set, td_error *error)
{
    if (axes->count < 0 || axes->count > TD_MAX_RANK)
        return td_invalid(error, "%s.axes has %" PRId64 " values; it must have at most %d", owner,
                          axes->count, TD_MAX_RANK);
    *set = 0;
    for (int i = 0; i < axes->count; i++) {
        const int64_t axis = axes->at[i];
        if (rank == 0)
            return td_invalid(error, "%s.axes[%d] is %" PRId64 "; a rank-0 input has no axes",
                              owner, i, axis);
        if (axis < lowest || axis >= rank)
            return td_invalid(error,
                              "%s.axes[%d] is %" PRId64 "; it must be %" PRId64 " to %" PRId64,
                              owner, i, axis, lowest, rank - 1);
        const unsigned bit = 1U << (axis < 0 ? axis + rank : axis);
        if (*set & bit)
            return td_invalid(error, "%s.axes[%d] is %" PRId64 "; that axis is already listed",
                              owner, i, axis);
        *set |= bit;
    }
    return TD_OK;
}

td_code td_adjacent_axes(const td_axes *axes, int64_t rank, const char *owner, td_axes *sorted,
                         td_error *error)
{
    if (rank == 0)
        return td_invalid(error, "the input has rank 0; %s needs an axis", owner);
    unsigned set;
    TD_TRY(td_axis_set(axes->count ? axes : &(td_axes){1, {-1}}, -rank, rank, owner, &set, error));
    for (int axis = __builtin_ctz(set); set >> axis; axis++) {
        if (!(set >> axis & 1))
            return td_invalid(error, "%s.axes skips axis %d; the axes must be adjacent", owner,
                              axis);
        sorted->at[sorted->count++] = axis;
    }
    return TD_OK;
}

td_lines td_lines_of(const td_shape *shape, const td_axes *sorted)
{
    td_lines lines = {1, 1, 1};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis < sorted->at[0])
            lines.outer *= shape->dims[axis];
        else if (axis < sorted->at[0] + sorted->count)
            lines.length *= shape->dims[axis];
        else
            lines.inner *= shape->dims[axis];
    }
    return lines;
}
