/* Seeded random ops, shapes, types and data. */
#include <math.h>

#include "core/spec.h"
#include "tests/backends/generate.h"
#include "tests/backends/suites.h"

filling filling_for(const td_op *op, filling wanted)
{
    if (op->kind == TD_OP_POOL)
        return wanted;
    const td_reduce_mode mode = op->kind == TD_OP_REDUCE ? op->reduce.mode : op->contract.mode;
    if (mode == TD_REDUCE_PRODUCT)
        return FILL_FACTORS;
    return mode == TD_REDUCE_SUM && wanted == FILL_HUGE ? FILL_CONSTANT : wanted;
}

static void random_kernel(uint64_t *random, td_pool *pool, const int64_t *lengths, int64_t axes)
{
    const bool dilated = one_in(random, 5), padded = !one_in(random, 3), same = one_in(random, 8);
    int64_t volume = one_in(random, 4) ? 600 : 40; /* bounds the reference's work */
    pool->kernel.count = pool->stride.count = pool->dilation.count = axes;
    pool->pad_begin.count = pool->pad_end.count = padded && !same ? axes : 0;
    pool->padding =
        same ? (td_padding)random_between(random, TD_PAD_SAME, TD_PAD_SAME_LOWER) : TD_PAD_EXPLICIT;
    pool->rounding = !same && one_in(random, 3)
                         ? (td_rounding)random_between(random, TD_ROUND_CEIL, TD_ROUND_CEIL_KEEP)
                         : TD_ROUND_FLOOR;
    for (int64_t turn = 0, axis = random_between(random, 0, axes - 1); turn < axes;
         turn++, axis = (axis + 1) % axes) {
        const int64_t kernel = one_in(random, 2)
                                   ? random_between(random, 1, 3)
                                   : random_size(random, td_min(volume, lengths[axis] + 2));
        const int64_t strides[] = {1, 1, 2, kernel, random_size(random, kernel + 2)};
        const int64_t most_pad = one_in(random, 10) ? kernel + 4 : kernel / 2;
        pool->kernel.at[axis] = kernel;
        pool->stride.at[axis] = PICK(random, strides);
        pool->dilation.at[axis] =
            dilated ? random_size(random, td_min(lengths[axis] / kernel + 1, 20)) : 1;
        pool->pad_begin.at[axis] = random_between(random, 0, most_pad);
        pool->pad_end.at[axis] = random_between(random, 0, most_pad);
        volume = td_max(volume / td_ceil_div(kernel, pool->stride.at[axis]), 3);
    }
}

static void random_pool(uint64_t *random, trial *t, int64_t budget)
{
    static const td_pool_mode modes[] = {TD_POOL_MAX, TD_POOL_MAX, TD_POOL_AVG,
                                         TD_POOL_AVG, TD_POOL_L2,  TD_POOL_LP};
    static const double powers[] = {0, 1, 3, 4, 7, 2.5, 0.5, 40};
    td_pool *pool = &t->op.pool;
    t->op.kind = TD_OP_POOL;
    pool->mode = PICK(random, modes);
    pool->layout = one_in(random, 2) ? TD_NHWC : TD_NCHW;
    pool->count_pad = one_in(random, 3);
    pool->skip_nan = one_in(random, 6);
    pool->indices = pool->mode == TD_POOL_MAX && one_in(random, 4);
    pool->p = pool->mode == TD_POOL_LP ? PICK(random, powers) : 0;
    if (td_is_quantized(&t->input) && one_in(random, 2))
        pool->out_quant = random_quant(random, t->input.dtype);

    const int64_t axes = random_between(random, 1, 3), rank = axes + random_between(random, 0, 3);
    t->input.shape = random_shape(random, rank, pool->mode == TD_POOL_LP ? budget / 8 + 1 : budget);
    const int64_t *lengths =
        t->input.shape.dims + rank - axes - (pool->layout == TD_NHWC && rank > axes);
    if (one_in(random, 12)) {
        pool->global = true;
        pool->global_axes = rank == axes + 2 ? 0 : (int32_t)axes;
    } else if (one_in(random, 7)) {
        for (; pool->adaptive.count < axes; pool->adaptive.count++)
            pool->adaptive.at[pool->adaptive.count] =
                random_size(random, lengths[pool->adaptive.count] + 3);
    } else {
        random_kernel(random, pool, lengths, axes);
    }
}

/* Makes one axis of a pooling stride, dilate or reach far beyond its input. */
static void random_vast_pool(uint64_t *random, trial *t, int64_t budget)
{
    td_pool *pool = &t->op.pool;
    do {
        t->op = (td_op){0};
        random_pool(random, t, budget);
    } while (pool->kernel.count == 0 || pool->pad_begin.count == 0);

    const int64_t axis = random_between(random, 0, pool->kernel.count - 1);
    const int64_t farthest = one_in(random, 2) ? 60 : random_between(random, 31, 60);
    const int64_t stride = INT64_C(1) << farthest, reach = INT64_C(1) << td_min(farthest, 40);
    int64_t *pad = &(one_in(random, 2) ? &pool->pad_begin : &pool->pad_end)->at[axis];
    switch (random_between(random, 0, 3)) {
    case 0: pool->stride.at[axis] = stride; break;
    case 1: pool->stride.at[axis] = *pad = stride; break;
    case 2:
        pool->kernel.at[axis] += reach;
        *pad += reach * pool->dilation.at[axis];
        break;
    default: pool->dilation.at[axis] = reach; *pad += reach * (pool->kernel.at[axis] - 1);
    }
}

static td_axes random_axes(uint64_t *random, int64_t rank, bool may_be_negative)
{
    td_axes axes = {0};
    for (int64_t turn = 0, first = random_between(random, 0, rank); turn < rank; turn++)
        if (one_in(random, 2))
            axes.at[axes.count++] =
                (first + turn) % rank - (may_be_negative && one_in(random, 4) ? rank : 0);
    return axes;
}

static void random_mask(uint64_t *random, trial *t)
{
    const td_shape *shape = &t->input.shape;
    const int64_t rank = one_in(random, 2) ? shape->rank : random_between(random, 0, shape->rank);
    t->mask = (td_spec){one_in(random, 4) ? random_dtype(random) : TD_BOOL, .shape = {rank}};
    for (int64_t axis = 0; axis < rank; axis++)
        t->mask.shape.dims[axis] = one_in(random, 3) ? 1 : shape->dims[axis + shape->rank - rank];
}

static void random_reduce(uint64_t *random, trial *t, int64_t budget)
{
    const td_dtype out_dtype = one_in(random, 8) ? random_dtype(random) : TD_DTYPE_NONE;
    const bool skip_nan = one_in(random, 6);
    if (one_in(random, 10)) {
        t->input.shape = random_shape(random, random_between(random, 0, 4), budget);
        const td_axes axes = random_axes(random, 4, false);
        t->op = (td_op){TD_OP_CONTRACT, .contract = {(td_reduce_mode)random_between(
                                                         random, TD_REDUCE_SUM, TD_REDUCE_MAX),
                                                     out_dtype, axes, skip_nan}};
        t->refused = axes.count == 0;
        return;
    }
    const int64_t rank =
        one_in(random, 10) ? random_between(random, 0, TD_MAX_RANK) : random_between(random, 1, 5);
    const td_reduce_mode mode =
        (td_reduce_mode)random_between(random, TD_REDUCE_SUM, TD_REDUCE_END - 1);
    t->input.shape = random_shape(random, rank, budget);
    t->op = (td_op){TD_OP_REDUCE, .reduce = {mode, out_dtype, random_axes(random, rank, true),
                                             .skip_nan = skip_nan}};
    t->op.reduce.keep_dims = one_in(random, 2);
    t->op.reduce.last = (mode == TD_REDUCE_ARGMAX || mode == TD_REDUCE_ARGMIN) && one_in(random, 2);
    if (one_in(random, 4))
        random_mask(random, t);
}

static void random_op(uint64_t *random, trial *t, int64_t budget)
{
    (one_in(random, 2) ? random_pool : random_reduce)(random, t, budget);
    t->filling = filling_for(
        &t->op, one_in(random, 3) ? FILL_UNIFORM
                                  : (filling)random_between(random, FILL_TIES, FILL_CONSTANT));
    if (t->filling == FILL_FACTORS && td_is_quantized(&t->input))
        t->input.quant = (td_quant){1.0F / 64, t->input.dtype == TD_INT8 ? 3 : 131};
}

void suite_random(harness *h)
{
    run_random_trials(h, random_op, h->random_count, 16, 20000);
    /* These span many tiles, and several threads. */
    run_random_trials(h, random_op, h->random_count / 25, 50000, 400000);
    run_random_trials(h, random_vast_pool, h->random_count / 5, 16, 1000);
}
