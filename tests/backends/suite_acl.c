/* The shapes and options of Arm Compute Library's pooling tests, and of clDNN's contract tests. */
#include "core/util.h"
#include "tests/backends/suites.h"

/* Everything is given as ACL writes it, innermost first. */
typedef struct acl_shape {
    int64_t w, h, c, n;
} acl_shape;

typedef struct acl_window {
    int64_t w, h;
} acl_window;

typedef struct acl_steps {
    int64_t stride_x, stride_y, pad_x, pad_y;
} acl_steps;

static td_pool pool_of(td_pool_mode mode, acl_window kernel, acl_steps steps, bool exclude_padding)
{
    const td_spatial pad = {2, {steps.pad_y, steps.pad_x}};
    return (td_pool){mode,
                     .kernel = {2, {kernel.h, kernel.w}},
                     .stride = {2, {steps.stride_y, steps.stride_x}},
                     .pad_begin = pad,
                     .pad_end = pad,
                     .count_pad = !exclude_padding};
}

static void run_layouts(harness *h, td_pool pool, td_dtype dtype, td_quant quant, acl_shape s)
{
    for (pool.layout = TD_NCHW; pool.layout < TD_LAYOUT_END; pool.layout++) {
        const td_shape shape = pool.layout == TD_NCHW ? (td_shape){4, {s.n, s.c, s.h, s.w}}
                                                      : (td_shape){4, {s.n, s.h, s.w, s.c}};
        run_trial(h, &(trial){.op = {TD_OP_POOL, .pool = pool},
                              .input = {dtype, quant, shape},
                              .seed = h->seed + (uint64_t)h->trial_number});
    }
}

static void run_floats(harness *h, td_pool pool, acl_shape shape)
{
    run_layouts(h, pool, TD_FLOAT32, (td_quant){0}, shape);
    run_layouts(h, pool, TD_FLOAT16, (td_quant){0}, shape);
}

static const acl_shape gles_shapes[] = {
    {11, 11, 1, 1}, {27, 13, 7, 1}, {31, 27, 17, 2}, {27, 13, 2, 4}, {11, 11, 3, 5}};
static const acl_shape neon_shapes[] = {{13, 11, 1, 1}, {16, 16, 1, 1}, {24, 26, 5, 1},
                                        {7, 7, 17, 2},  {27, 13, 2, 4}, {8, 7, 5, 5}};

/* The Neon grids use the first three, and the first two. */
static const acl_steps all_steps[] = {{1, 1, 0, 0}, {1, 2, 1, 1}, {2, 2, 1, 0}, {2, 1, 0, 0}};

static void float_grid(harness *h, const acl_shape *shapes, size_t shape_count,
                       const acl_window kernels[5], size_t step_count)
{
    for (size_t shape = 0; shape < shape_count; shape++)
        for (td_pool_mode mode = TD_POOL_MAX; mode <= TD_POOL_L2; mode++)
            for (size_t kernel = 0; kernel < 5; kernel++)
                for (size_t steps = 0; steps < step_count; steps++)
                    for (int exclude = 0; exclude < 2; exclude++)
                        run_floats(h, pool_of(mode, kernels[kernel], all_steps[steps], exclude),
                                   shapes[shape]);
}

static void run_quantized(harness *h, td_pool pool, acl_shape shape)
{
    static const td_quant outputs[] = {{0.2F, 10}, {0.1F, 5}, {2, 3}};
    for (size_t i = 0; i < TD_COUNT(outputs); i++)
        for (int sign = -1; sign <= 1; sign += 2) {
            pool.out_quant = (td_quant){outputs[i].scale, sign * outputs[i].zero_point};
            run_layouts(h, pool, sign < 0 ? TD_INT8 : TD_UINT8, (td_quant){0.2F, sign * 10}, shape);
        }
}

static void quantized_grid(harness *h)
{
    static const acl_window kernels[] = {{2, 2}, {3, 3}, {3, 7}, {7, 7}};
    for (size_t shape = 0; shape < TD_COUNT(neon_shapes); shape++)
        for (td_pool_mode mode = TD_POOL_MAX; mode <= TD_POOL_AVG; mode++)
            for (size_t kernel = 0; kernel < TD_COUNT(kernels); kernel++)
                for (size_t steps = 0; steps < 2; steps++)
                    run_quantized(h, pool_of(mode, kernels[kernel], all_steps[steps], true),
                                  neon_shapes[shape]);
}

static void special_cases(harness *h)
{
    static const acl_shape globals[] = {
        {9, 9, 1, 1}, {13, 13, 2, 1}, {27, 27, 1, 3}, {31, 31, 3, 4}, {34, 34, 2, 4}};
    for (td_pool_mode mode = TD_POOL_MAX; mode <= TD_POOL_L2; mode++) {
        for (size_t i = 0; i < TD_COUNT(globals); i++)
            run_floats(h, (td_pool){mode, .global = true}, globals[i]);
        run_floats(h, pool_of(mode, (acl_window){3, 3}, all_steps[1], true),
                   (acl_shape){582, 131, 1, 4});
    }

    run_floats(h, pool_of(TD_POOL_AVG, (acl_window){2, 2}, (acl_steps){3, 3}, true),
               (acl_shape){2, 3, 4, 1});
    run_floats(h, pool_of(TD_POOL_AVG, (acl_window){100, 100}, (acl_steps){5, 5, 50, 50}, true),
               (acl_shape){60, 52, 3, 2});
    td_pool pool = pool_of(TD_POOL_MAX, (acl_window){3, 3}, (acl_steps){2, 2}, false);
    pool.pad_end = (td_spatial){2, {1, 1}};
    run_floats(h, pool, (acl_shape){112, 112, 32, 1});
    pool = pool_of(TD_POOL_MAX, (acl_window){2, 2}, all_steps[0], false);
    pool.rounding = TD_ROUND_CEIL_KEEP;
    run_floats(h, pool, (acl_shape){14, 14, 832, 1});

    /* Windows wholly outside the input. */
    run_floats(h, pool_of(TD_POOL_MAX, (acl_window){2, 2}, (acl_steps){1, 1, 2, 2}, false),
               (acl_shape){2, 2, 1, 1});
    run_floats(h, pool_of(TD_POOL_AVG, (acl_window){3, 3}, (acl_steps){1, 1, 4, 4}, false),
               (acl_shape){2, 2, 4, 1});
    run_floats(h, pool_of(TD_POOL_L2, (acl_window){2, 2}, (acl_steps){1, 1, 3, 3}, false),
               (acl_shape){3, 5, 2, 1});
    run_floats(h, pool_of(TD_POOL_MAX, (acl_window){3, 6}, (acl_steps){1, 1, 2, 5}, false),
               (acl_shape){10, 20, 3, 1});
}

/* clDNN tests a few of these on the same shape. */
static void contract_grid(harness *h)
{
    static const td_dtype dtypes[] = {TD_FLOAT32, TD_FLOAT16, TD_INT8,
                                      TD_UINT8,   TD_INT32,   TD_INT64};
    for (size_t i = 0; i < TD_COUNT(dtypes); i++)
        for (td_reduce_mode mode = TD_REDUCE_SUM; mode <= TD_REDUCE_MAX; mode++)
            for (unsigned set = 1; set < 16; set++) {
                trial t = {.op = {TD_OP_CONTRACT, .contract = {mode}},
                           .input = {dtypes[i], .shape = {4, {5, 5, 5, 5}}},
                           .seed = h->seed + set};
                for (int axis = 0; axis < 4; axis++)
                    if (set >> axis & 1)
                        t.op.contract.axes.at[t.op.contract.axes.count++] = axis;
                t.filling = filling_for(&t.op, FILL_TIES);
                run_trial(h, &t);
            }
}

void suite_acl(harness *h)
{
    float_grid(h, gles_shapes, TD_COUNT(gles_shapes),
               (acl_window[]){{2, 2}, {3, 3}, {4, 4}, {7, 7}, {9, 9}}, 4);
    float_grid(h, neon_shapes, TD_COUNT(neon_shapes),
               (acl_window[]){{2, 2}, {3, 3}, {7, 7}, {3, 7}, {7, 8}}, 3);
    quantized_grid(h);
    special_cases(h);
    contract_grid(h);
}
