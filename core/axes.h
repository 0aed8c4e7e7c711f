/* Checks of the axes that ops list. Messages name the list as OWNER.axes. */
#pragma once

#include <tensord/op.h>

/* Sets a bit for each listed axis. Axes run from `lowest` to rank - 1, and none may repeat. */
td_code td_axis_set(const td_axes *axes, int64_t lowest, int64_t rank, const char *owner,
                    unsigned *set, td_error *error);

/* Lists adjacent axes in increasing order, from 0. No axis means the last. */
td_code td_adjacent_axes(const td_axes *axes, int64_t rank, const char *owner, td_axes *sorted,
                         td_error *error);

/* A shape seen as three axes: those before some adjacent ones, those, and the rest. */
typedef struct td_lines {
    int64_t outer, length, inner;
} td_lines;

/* `sorted` comes from td_adjacent_axes. */
td_lines td_lines_of(const td_shape *shape, const td_axes *sorted);
