/* Every length around the edges of vectors and their unrolled groups, along every kind of loop. */
#include <math.h>

#include "core/spec.h"
#include "core/util.h"
#include "tests/backends/suites.h"

enum { WIDEST_VECTOR = 64 };

static void run_edge(harness *h, td_op op, td_dtype dtype, td_shape shape)
{
    run_trial(h, &(trial){.op = op,
                          .input = {dtype, .shape = shape},
                          .filling = filling_for(&op, FILL_UNIFORM),
                          .seed = h->seed + (uint64_t)h->trial_number});
}

static td_op reduce_op(td_reduce_mode mode, int64_t axis)
{
    return (td_op){TD_OP_REDUCE, .reduce = {mode, .axes = {1, {axis}}}};
}

static td_op pool_op(td_pool_mode mode, td_layout layout, int64_t kernel, int64_t stride)
{
    const td_spatial pad = {1, {(kernel - 1) / 2}};
    return (td_op){TD_OP_POOL, .pool = {mode,
                                        layout,
                                        {2, {kernel, kernel}},
                                        .stride = {1, {stride}},
                                        .pad_begin = pad,
                                        .pad_end = pad}};
}

static void sweep_length(harness *h, td_dtype dtype, int64_t n)
{
    static const td_reduce_mode modes[] = {TD_REDUCE_SUM, TD_REDUCE_MAX, TD_REDUCE_ARGMIN,
                                           TD_REDUCE_L2};
    for (size_t i = 0; i < TD_COUNT(modes); i++) {
        run_edge(h, reduce_op(modes[i], 1), dtype, (td_shape){2, {5, n}});
        run_edge(h, reduce_op(modes[i], 1), dtype, (td_shape){2, {n, 3}});
        run_edge(h, reduce_op(modes[i], 0), dtype, (td_shape){2, {19, n}});
        run_edge(h, reduce_op(modes[i], 0), dtype, (td_shape){2, {n, 3}});
    }
    for (td_pool_mode mode = TD_POOL_MAX; mode <= TD_POOL_AVG; mode++) {
        run_edge(h, pool_op(mode, TD_NCHW, 3, 1), dtype, (td_shape){3, {2, 3, n}});
        run_edge(h, pool_op(mode, TD_NCHW, 3, 2), dtype, (td_shape){3, {2, 3, n}});
        run_edge(h, pool_op(mode, TD_NCHW, 2, 2), dtype, (td_shape){2, {4, n + 1}});
        run_edge(h, pool_op(mode, TD_NHWC, 3, 2), dtype, (td_shape){3, {3, 5, n}});
        run_edge(h, pool_op(mode, TD_NHWC, 2, 2), dtype, (td_shape){3, {2, n + 1, 3}});
        run_edge(h, pool_op(mode, TD_NCHW, 11, 1), dtype, (td_shape){2, {9, n}});
    }
}

/* One NaN, of either sign, in each place of a row in turn. */
static void sweep_nan(harness *h, td_dtype dtype)
{
    enum { LENGTH = 2 * WIDEST_VECTOR + 7 };
    const td_op ops[] = {reduce_op(TD_REDUCE_MAX, 1), reduce_op(TD_REDUCE_MIN, 0),
                         reduce_op(TD_REDUCE_ARGMAX, 1), reduce_op(TD_REDUCE_ARGMIN, 0),
                         pool_op(TD_POOL_MAX, TD_NCHW, 3, 2)};
    for (int place = 0; place < 2 * LENGTH; place++) {
        double values[2 * LENGTH];
        for (int i = 0; i < 2 * LENGTH; i++)
            values[i] = i == place ? copysign(NAN, place % 3 - 1) : i * 37 % 101 - 50;
        for (size_t i = 0; i < TD_COUNT(ops); i++)
            run_trial(h, &(trial){.op = ops[i],
                                  .input = {dtype, .shape = {2, {2, LENGTH}}},
                                  .filling = FILL_LISTED,
                                  .seed = 1,
                                  .values = {TD_COUNT(values), values}});
    }
}

void suite_edges(harness *h)
{
    for (td_dtype dtype = TD_FLOAT16; dtype < TD_DTYPE_END; dtype++) {
        const int64_t lanes = WIDEST_VECTOR / (int64_t)td_dtype_size(dtype);
        for (int64_t n = 1; n <= 5 * lanes + 1; n++)
            if (n <= lanes + 2 || (n + 1) % td_max(lanes / 4, 1) <= 2)
                sweep_length(h, dtype, n);
        if (td_is_float(dtype))
            sweep_nan(h, dtype);
    }
}
