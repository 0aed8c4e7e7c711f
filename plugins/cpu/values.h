/* Rows with one value for each output of a tile, from which evaluation makes the results. */
#pragma once

#include "plugins/cpu/evaluate.h"

/* In scratch, or already in the output. */
typedef struct values {
    void *data;
    element type;
} values;

/* Where the next step's values go: the output, if they are the last and it is dense. */
values destination(tile *t, element type, bool last);
values converted(tile *t, values v, element type, bool last);

static inline void apply(tile *t, values v, row_op op, const void *operand, double scalar)
{
    t->worker->kernels->apply(op, v.type, v.data, v.data, operand, scalar, t->count);
}

static inline values total_of(tile *t, const pass *p, const void *centre)
{
    return (values){t->fold(t, p, centre, false), p->folder.first->lane};
}

typedef struct sums {
    const void *divisors; /* of the method's real type, or NULL if it is goal.most for all */
    values first, second;
} sums;

/* The totals of one or two passes that need no centre, and what they are divided by. */
sums sums_of(tile *t, const method *m, const pass *first, const pass *second);

/* If the quotients are the `last` values in need of a place, they may go to the output. */
values divided(tile *t, values v, const void *divisors, bool last);
