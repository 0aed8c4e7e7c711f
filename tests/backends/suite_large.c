/* Long sums and large windows, where accuracy and index widths are at stake. */
#include <inttypes.h>

#include "core/error.h"
#include "core/tensor.h"
#include "tests/backends/data.h"
#include "tests/backends/suites.h"

static void run_reduce(harness *h, td_reduce_mode mode, td_dtype dtype, filling data,
                       td_shape shape, td_axes axes)
{
    run_trial(h, &(trial){.op = {TD_OP_REDUCE, .reduce = {mode, .axes = axes}},
                          .input = {dtype, .shape = shape},
                          .filling = data,
                          .seed = h->seed | 1});
}

static void run_pool(harness *h, td_pool pool, td_dtype dtype, filling data, td_shape shape)
{
    run_trial(h, &(trial){.op = {TD_OP_POOL, .pool = pool},
                          .input = {dtype, .shape = shape},
                          .filling = data,
                          .seed = h->seed | 1});
}

/* The first maximum is in a row whose number does not fit in an element. */
static void check_late_extremes(harness *h)
{
    const td_axes first = {1, {0}};
    run_reduce(h, TD_REDUCE_ARGMAX, TD_UINT8, FILL_RISING, (td_shape){2, {600, 3}}, first);
    run_reduce(h, TD_REDUCE_ARGMAX, TD_INT16, FILL_RISING, (td_shape){2, {65900, 2}}, first);
}

/* More kinds of tile than a plan can remember, since each has windows of its own. */
static void check_unlike_tiles(harness *h)
{
    for (td_pool_mode mode = TD_POOL_MAX; mode <= TD_POOL_AVG; mode++)
        run_pool(h, (td_pool){mode, .adaptive = {2, {131, 97}}}, TD_FLOAT32, FILL_SPECIALS,
                 (td_shape){3, {2, 200, 150}});
}

/* A mask over whole rows, and positions over axes that lie apart, on rows long enough to matter. */
static void check_whole_rows(harness *h)
{
    static const td_dtype dtypes[] = {TD_FLOAT32, TD_FLOAT16, TD_UINT8, TD_INT64, TD_BOOL};
    for (size_t i = 0; i < TD_COUNT(dtypes); i++)
        for (td_reduce_mode mode = TD_REDUCE_SUM; mode < TD_REDUCE_END; mode++) {
            const int64_t rows = mode % 2 ? 3 : 150, width = 32 + 7 * mode;
            trial t = {.op = {TD_OP_REDUCE, .reduce = {mode, .axes = {1, {1}}}},
                       .input = {dtypes[i], .shape = {3, {4, rows, width}}},
                       .mask = {TD_BOOL, .shape = {3, {4, rows, 1}}},
                       .seed = h->seed + mode};
            t.input.quant = (td_quant){dtypes[i] == TD_UINT8 && mode % 3 ? 0.5F : 0};
            t.input.quant.zero_point = t.input.quant.scale != 0 ? 7 : 0;
            t.filling = filling_for(&t.op, i % 2 ? FILL_SPECIALS : FILL_UNIFORM);
            run_trial(h, &t);
        }
    for (size_t i = 0; i < TD_COUNT(dtypes); i++)
        for (filling data = FILL_TIES; data <= FILL_SPECIALS; data++) {
            const td_axes apart = {2, {0, 2}};
            run_reduce(h, TD_REDUCE_ARGMAX, dtypes[i], data, (td_shape){3, {3, 41, 29}}, apart);
            run_reduce(h, TD_REDUCE_ARGMIN, dtypes[i], data, (td_shape){4, {3, 5, 9, 29}}, apart);
        }
}

/* Windows that overlap enough for a GPU to share them in local memory, over more than one tile. */
static void check_overlapping_windows(harness *h)
{
    static const td_shape shapes[] = {
        [TD_NCHW] = {4, {2, 4, 9, 2101}}, [TD_NHWC] = {4, {3, 7, 75, 37}}};
    for (td_layout layout = TD_NCHW; layout <= TD_NHWC; layout++)
        for (td_pool_mode mode = TD_POOL_MAX; mode <= TD_POOL_AVG; mode++) {
            td_pool pool = {mode, layout, {2, {4, 5}}, .stride = {1, {1}}, .padding = TD_PAD_SAME};
            run_pool(h, pool, TD_FLOAT32, FILL_SPECIALS, shapes[layout]);
            pool.kernel = (td_spatial){3, {2, 3, 8}};
            pool.stride = (td_spatial){3, {1, 2, layout == TD_NHWC ? 2 : 1}};
            pool.dilation = (td_spatial){3, {1, 2, 3}};
            pool.skip_nan = pool.count_pad = true;
            pool.indices = mode == TD_POOL_MAX;
            run_pool(h, pool, mode == TD_POOL_MAX ? TD_FLOAT16 : TD_BFLOAT16, FILL_SPECIALS,
                     shapes[layout]);
            run_pool(h, pool, TD_INT8, FILL_UNIFORM, shapes[layout]);
        }
}

void suite_large(harness *h)
{
    const td_axes all = {0}, first = {1, {0}}, outer_and_inner = {2, {0, 2}};
    run_reduce(h, TD_REDUCE_SUM, TD_FLOAT32, FILL_CONSTANT, (td_shape){1, {10000001}}, all);
    run_reduce(h, TD_REDUCE_SUM, TD_UINT8, FILL_HUGE, (td_shape){1, {9000000}}, all);
    run_reduce(h, TD_REDUCE_SUM, TD_UINT16, FILL_HUGE, (td_shape){2, {70000, 9}}, first);
    run_reduce(h, TD_REDUCE_SUM, TD_UINT16, FILL_HUGE, (td_shape){1, {70001}}, first);
    run_reduce(h, TD_REDUCE_SUM, TD_INT16, FILL_HUGE, (td_shape){1, {70001}}, first);
    run_reduce(h, TD_REDUCE_SUM, TD_INT16, FILL_UNIFORM, (td_shape){2, {70000, 3}}, first);
    run_reduce(h, TD_REDUCE_VAR, TD_FLOAT32, FILL_CLOSE, (td_shape){1, {1000000}}, all);
    run_reduce(h, TD_REDUCE_ARGMAX, TD_INT8, FILL_SPARSE, (td_shape){2, {70000, 17}}, first);

    for (td_dtype dtype = TD_FLOAT32; dtype <= TD_FLOAT64; dtype++) {
        run_reduce(h, TD_REDUCE_SUM, dtype, FILL_CONSTANT, (td_shape){2, {300000, 3}}, first);
        run_reduce(h, TD_REDUCE_MEAN, dtype, FILL_CONSTANT, (td_shape){2, {30000, 33}}, first);
        run_reduce(h, TD_REDUCE_SUM, dtype, FILL_CONSTANT, (td_shape){3, {100000, 2, 3}},
                   outer_and_inner);
        run_reduce(h, TD_REDUCE_L2, dtype, FILL_HUGE, (td_shape){1, {500000}}, all);

        td_pool pool = {TD_POOL_AVG, .kernel = {1, {200000}}, .stride = {1, {50000}}};
        run_pool(h, pool, dtype, FILL_CONSTANT, (td_shape){1, {400000}});
        pool = (td_pool){TD_POOL_AVG, .kernel = {1, {1500}}, .stride = {1, {1}},
                         .padding = TD_PAD_SAME};
        run_pool(h, pool, dtype, FILL_UNIFORM, (td_shape){1, {4000}});
        pool = (td_pool){TD_POOL_AVG, TD_NHWC, {1, {3000}}, .stride = {1, {100}}};
        run_pool(h, pool, dtype, FILL_CONSTANT, (td_shape){2, {5000, 19}});
    }
    const td_pool wide = {TD_POOL_MAX, .kernel = {2, {31, 45}}, .stride = {1, {1}},
                          .padding = TD_PAD_SAME};
    run_pool(h, wide, TD_UINT8, FILL_UNIFORM, (td_shape){2, {40, 300}});
    const td_pool beyond_the_caches = {TD_POOL_MAX, .kernel = {2, {2, 3}}};
    run_pool(h, beyond_the_caches, TD_FLOAT64, FILL_UNIFORM, (td_shape){2, {1301, 1301}});
    check_late_extremes(h);
    check_unlike_tiles(h);
    check_whole_rows(h);
    check_overlapping_windows(h);
}

/* Too large for the reference, and untouched pages cost nothing. */
static td_code check_last_of_many(const harness *h, td_reduce_mode mode, const td_tensor *input,
                                  int64_t expected, td_error *error)
{
    td_job job;
    int64_t result;
    TD_TRY(td_op_resolve(&(td_op){TD_OP_REDUCE, .reduce = {mode}}, &input->spec, 1, &job, error));
    TD_TRY(run_job(&h->threaded, h->device, &job, &input->data, (void *[]){&result}, error));
    const int64_t got = (int64_t)td_element(job.outputs[0].dtype, &result, 0);
    return got == expected ? TD_OK
                           : td_fail(error, TD_DATA_LOSS, "it is %" PRId64 "; it must be %" PRId64,
                                     got, expected);
}

/* All elements are zero but the last. */
static void run_last_of_many(harness *h, td_reduce_mode mode, td_dtype dtype, int64_t count,
                             int last, int64_t expected)
{
    if (!is_due(h))
        return;
    const td_spec spec = {dtype, .shape = {1, {count}}};
    TD_CLEANUP(guarded_destroy) guarded zeros = guarded_create(td_spec_bytes(&spec), true);
    store_element(dtype, zeros.data, count - 1, last);
    td_error error;
    const td_code code =
        check_last_of_many(h, mode, &(td_tensor){spec, zeros.data}, expected, &error);
    if (!tally_up(&h->tally, code))
        printf("FAILED %s of %" PRId64 " %s elements\n    %s\n", td_reduce_mode_name(mode), count,
               td_dtype_name(dtype), error.message);
}

void suite_huge(harness *h)
{
    const int64_t count = (INT64_C(1) << 31) + 5;
    run_last_of_many(h, TD_REDUCE_MAX, TD_UINT8, count, 9, 9);
    run_last_of_many(h, TD_REDUCE_ARGMAX, TD_UINT8, count, 9, count - 1);

    /* Cut evenly into parts of at most `part`, these leave one element over. It must lose a tie. */
    for (int64_t part = 2048; part <= 4096; part *= 2)
        run_last_of_many(h, TD_REDUCE_ARGMIN, TD_FLOAT64, part * (part - 1) + 1, 0, 0);
}
