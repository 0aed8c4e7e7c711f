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

void suite_large(harness *h)
{
    const td_axes all = {0}, first = {1, {0}}, outer_and_inner = {2, {0, 2}};
    run_reduce(h, TD_REDUCE_SUM, TD_FLOAT32, FILL_CONSTANT, (td_shape){1, {10000001}}, all);
    run_reduce(h, TD_REDUCE_SUM, TD_UINT8, FILL_HUGE, (td_shape){1, {9000000}}, all);
    run_reduce(h, TD_REDUCE_SUM, TD_UINT16, FILL_HUGE, (td_shape){2, {70000, 9}}, first);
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

void suite_huge(harness *h)
{
    const int64_t count = (INT64_C(1) << 31) + 5;
    TD_CLEANUP(guarded_destroy) guarded zeros = guarded_create((size_t)count, true);
    zeros.data[count - 1] = 9;
    const td_tensor input = {{TD_UINT8, .shape = {1, {count}}}, zeros.data};

    static const td_reduce_mode modes[] = {TD_REDUCE_MAX, TD_REDUCE_ARGMAX};
    for (size_t i = 0; i < TD_COUNT(modes); i++) {
        td_error error;
        const td_code code = check_last_of_many(h, modes[i], &input,
                                                modes[i] == TD_REDUCE_MAX ? 9 : count - 1, &error);
        if (!tally_up(&h->tally, code))
            printf("FAILED %s of 2^31 + 5 elements\n    %s\n", td_reduce_mode_name(modes[i]),
                   error.message);
    }
}
