/* Seeded random glue ops. */
#include <math.h>

#include "core/spec.h"
#include "tests/backends/generate.h"
#include "tests/backends/suites.h"

/* Lengths at which kernels change their method are likelier than chance would make them. */
static td_shape glue_shape(uint64_t *random, int64_t least_rank, int64_t budget)
{
    static const int64_t awkward[] = {1, 2, 3, 3, 3, 4, 5, 15, 16, 17, 31, 32, 33};
    const int64_t rank = random_between(random, least_rank, one_in(random, 8) ? TD_MAX_RANK : 4);
    td_shape shape = random_shape(random, rank, budget);
    if (rank < 2 || rank == TD_MAX_RANK || one_in(random, 2))
        return shape;
    const int64_t length = PICK(random, awkward), place = random_between(random, 0, rank - 1);
    shape = random_shape(random, rank - 1, td_max(budget / length, 1));
    shape.dims[shape.rank++] = shape.dims[place];
    shape.dims[place] = length;
    return shape;
}

static int64_t spelt_either_way(uint64_t *random, int64_t axis, int64_t rank)
{
    return one_in(random, 3) ? axis - rank : axis;
}

static void random_cast(uint64_t *random, trial *t)
{
    const td_spec to = random_type(random);
    const bool integer = !td_is_float(to.dtype) && to.dtype != TD_BOOL;
    t->op.cast = (td_cast){to.dtype, to.quant, .round = integer && one_in(random, 2),
                           .saturate = integer && one_in(random, 2)};
    if ((t->input.dtype == TD_INT8 || t->input.dtype == TD_UINT8) && one_in(random, 4))
        t->op.cast.in_quant = random_quant(random, t->input.dtype);
}

static void random_transpose(uint64_t *random, trial *t)
{
    const int64_t rank = t->input.shape.rank;
    td_axes *axes = &t->op.transpose.axes;
    if (one_in(random, 8))
        return;
    for (; axes->count < rank; axes->count++) {
        const int64_t place = random_between(random, 0, axes->count);
        axes->at[axes->count] = axes->at[place];
        axes->at[place] = spelt_either_way(random, axes->count, rank);
    }
}

/* Joins some neighbouring axes, and leaves some dimensions to be copied or worked out. */
static void random_reshape(uint64_t *random, trial *t)
{
    const td_shape *from = &t->input.shape;
    td_axes *to = &t->op.reshape.shape;
    for (int axis = 0; axis < from->rank; axis++) {
        if (axis == 0 || one_in(random, 2))
            to->at[to->count++] = 1;
        to->at[to->count - 1] *= from->dims[axis];
    }
    t->op.reshape.allow_zero = td_shape_elements(from) == 0;
    for (int axis = 0; axis < to->count && !t->op.reshape.allow_zero; axis++)
        if (to->at[axis] == from->dims[axis] && one_in(random, 2))
            to->at[axis] = 0;
    if (to->count > 0 && !t->op.reshape.allow_zero && one_in(random, 2))
        to->at[random_between(random, 0, to->count - 1)] = -1;
}

static void random_squeeze(uint64_t *random, trial *t)
{
    const td_shape *shape = &t->input.shape;
    td_axes *axes = &t->op.squeeze.axes;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == 1 && one_in(random, 2))
            axes->at[axes->count++] = spelt_either_way(random, axis, shape->rank);
}

static void random_unsqueeze(uint64_t *random, trial *t)
{
    t->input.shape.rank = td_min(t->input.shape.rank, TD_MAX_RANK - 2);
    const int64_t count = random_between(random, 1, 2), rank = t->input.shape.rank + count;
    const int64_t first = random_between(random, 0, rank - 1);
    t->op.unsqueeze.axes =
        (td_axes){count, {spelt_either_way(random, first, rank), (first + 1) % rank}};
}

static void random_binary(uint64_t *random, trial *t)
{
    static const double scalars[] = {0, 1, 1, 2, 3, 100, -1, 255, 0.1, -2.5, 1e30, NAN, -INFINITY};
    td_binary *binary = &t->op.binary;
    binary->mode = (td_binary_mode)random_between(random, TD_BINARY_ADD, TD_BINARY_END - 1);
    binary->dtype = one_in(random, 6) ? random_dtype(random) : TD_DTYPE_NONE;
    if (one_in(random, 5)) {
        binary->has_scalar = true;
        binary->scalar_first = one_in(random, 2);
        binary->scalar = PICK(random, scalars);
        return;
    }
    t->other = one_in(random, 3) ? random_type(random) : t->input;
    t->other.shape = (td_shape){0};
    td_shape *shape = &t->input.shape, *other = &t->other.shape;
    for (int64_t axis = one_in(random, 3) ? random_between(random, 0, shape->rank) : 0;
         axis < shape->rank; axis++) {
        other->dims[other->rank++] = one_in(random, 3) ? 1 : shape->dims[axis];
        shape->dims[axis] = one_in(random, 5) ? 1 : shape->dims[axis];
    }
    if (one_in(random, 2)) {
        const td_spec first = t->input;
        t->input = t->other;
        t->other = first;
    }
}

/* Returns how many elements lie along the axes. */
static int64_t random_adjacent_axes(uint64_t *random, const td_shape *shape, td_axes *axes)
{
    if (one_in(random, 4))
        return shape->dims[shape->rank - 1];
    int64_t length = 1;
    for (int64_t axis = random_between(random, 0, shape->rank - 1);
         axis >= 0 && (axes->count == 0 || one_in(random, 5)); axis--) {
        axes->at[axes->count++] = spelt_either_way(random, axis, shape->rank);
        length *= shape->dims[axis];
    }
    return length;
}

static void random_softmax(uint64_t *random, trial *t)
{
    random_adjacent_axes(random, &t->input.shape, &t->op.softmax.axes);
}

static void random_top_k(uint64_t *random, trial *t)
{
    td_top_k *top = &t->op.top_k;
    const int64_t length = random_adjacent_axes(random, &t->input.shape, &top->axes);
    top->k = one_in(random, 10) ? length : random_size(random, length);
    top->smallest = one_in(random, 2);
    t->refused = length == 0;
}

static void random_glue(uint64_t *random, trial *t, int64_t budget)
{
    static const struct maker {
        td_op_kind kind;
        int weight;
        void (*make)(uint64_t *random, trial *t);
    } makers[] = {
        {TD_OP_CAST, 6, random_cast},
        {TD_OP_TRANSPOSE, 8, random_transpose},
        {TD_OP_RESHAPE, 1, random_reshape},
        {TD_OP_SQUEEZE, 1, random_squeeze},
        {TD_OP_UNSQUEEZE, 1, random_unsqueeze},
        {TD_OP_BINARY, 16, random_binary},
        {TD_OP_SIGMOID, 1},
        {TD_OP_SOFTMAX, 6, random_softmax},
        {TD_OP_TOP_K, 8, random_top_k},
    };
    const struct maker *chosen = makers;
    for (int i = 0, total = 0; i < (int)TD_COUNT(makers); i++)
        if (random_between(random, 1, total += makers[i].weight) <= makers[i].weight)
            chosen = &makers[i];
    t->op.kind = chosen->kind;
    t->input.shape =
        glue_shape(random, chosen->kind == TD_OP_SOFTMAX || chosen->kind == TD_OP_TOP_K, budget);
    if (chosen->make)
        chosen->make(random, t);
    t->filling = one_in(random, 3) ? FILL_SPREAD
                 : one_in(random, 10)
                     ? FILL_RISING
                     : (filling)random_between(random, FILL_UNIFORM, FILL_CONSTANT);
}

void suite_glue_random(harness *h)
{
    run_random_trials(h, random_glue, h->random_count, 16, 12000);
    run_random_trials(h, random_glue, h->random_count / 40, 30000, 150000);
}
