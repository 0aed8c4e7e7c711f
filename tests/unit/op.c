/* Validation of ops, and the shapes and types that it infers. */
#include <math.h>

#include <tensord/op.h>

#include "tests/unit/unit.h"

#define POOL(...) ((td_op){TD_OP_POOL, .pool = {__VA_ARGS__}})
#define MAX_2X2(...) POOL(TD_POOL_MAX, .kernel = {2, {2, 2}}, __VA_ARGS__)
#define REDUCE(...) ((td_op){TD_OP_REDUCE, .reduce = {__VA_ARGS__}})
#define CONTRACT(...) ((td_op){TD_OP_CONTRACT, .contract = {__VA_ARGS__}})
#define IMAGES SPEC(FLOAT32, 2, 3, 8, 6)

static td_job job;

static td_code resolve(td_op op, td_spec input)
{
    return td_op_resolve(&op, &input, 1, &job, &error);
}

TEST(bad_ops_name_the_field)
{
    const struct {
        td_op op;
        const char *phrase;
    } cases[] = {
        {{0}, "op is not set"},
        {POOL(.global = true), "pool.mode"},
        {POOL(TD_POOL_MAX), "kernel"},
        {MAX_2X2(.global = true), "kernel"},
        {POOL(TD_POOL_MAX, .kernel = {1, {0}}), "pool.kernel[0] is 0"},
        {POOL(TD_POOL_MAX, .kernel = {1, {7}}), "pool.kernel[0] spans 7"},
        {POOL(TD_POOL_AVG, .adaptive = {1, {-1}}), "pool.adaptive[0] is -1"},
        {POOL(TD_POOL_AVG, .global = true, .indices = true), "pool.indices"},
        {POOL(TD_POOL_LP, .global = true, .p = NAN), "pool.p"},
        {MAX_2X2(.layout = TD_LAYOUT_END), "pool.layout"},
        {MAX_2X2(.stride = {3, {1, 1, 1}}), "pool.stride has 3"},
        {MAX_2X2(.dilation = {1, {0}}), "pool.dilation[0] is 0"},
        {MAX_2X2(.pad_end = {2, {0, -1}}), "pool.pad_end[1] is -1"},
        {MAX_2X2(.padding = TD_PAD_SAME, .rounding = TD_ROUND_CEIL), "pool.rounding"},
        {MAX_2X2(.out_quant = {1, 0}), "pool.out_quant"},
        {REDUCE(TD_REDUCE_END), "reduce.mode"},
        {REDUCE(TD_REDUCE_SUM, .axes = {1, {4}}), "reduce.axes[0] is 4"},
        {REDUCE(TD_REDUCE_SUM, .axes = {2, {3, -1}}), "reduce.axes[1] is -1"},
        {REDUCE(TD_REDUCE_SUM, .last = true), "reduce.last"},
        {CONTRACT(TD_REDUCE_MEAN, .axes = {1, {0}}), "contract.mode"},
        {CONTRACT(TD_REDUCE_SUM), "contract.axes"},
        {CONTRACT(TD_REDUCE_SUM, .axes = {1, {-1}}), "contract.axes[0] is -1"},
    };
    for (size_t i = 0; i < TD_COUNT(cases); i++)
        assert_invalid(resolve(cases[i].op, IMAGES), cases[i].phrase);
    assert_invalid(resolve(REDUCE(TD_REDUCE_ARGMAX), SPEC(INT8, 2, 0)), "argmax");
}

TEST(output_shapes)
{
    const struct {
        td_op op;
        const char *shape;
    } cases[] = {
        {MAX_2X2(), "(2, 3, 4, 3)"},
        {MAX_2X2(.layout = TD_NHWC), "(2, 1, 4, 6)"},
        {MAX_2X2(.stride = {1, {5}}, .padding = TD_PAD_SAME), "(2, 3, 2, 2)"},
        {POOL(TD_POOL_AVG, .global = true), "(2, 3, 1, 1)"},
        {POOL(TD_POOL_AVG, .adaptive = {1, {9}}), "(2, 3, 8, 9)"},
        {REDUCE(TD_REDUCE_SUM), "()"},
        {REDUCE(TD_REDUCE_SUM, .axes = {2, {-1, 0}}), "(3, 8)"},
        {REDUCE(TD_REDUCE_SUM, .axes = {1, {1}}, .keep_dims = true), "(2, 1, 8, 6)"},
        {CONTRACT(TD_REDUCE_SUM, .axes = {1, {2}}), "(1, 2, 3, 6)"},
    };
    for (size_t i = 0; i < TD_COUNT(cases); i++) {
        assert_ok(resolve(cases[i].op, IMAGES));
        assert_shape(job.outputs[0].shape, cases[i].shape);
    }
}

/* Slides the window and counts, where the library divides. */
static int64_t count_windows(const td_pool *pool, int64_t length)
{
    const int64_t span = pool->dilation.at[0] * (pool->kernel.at[0] - 1) + 1;
    const int64_t stride = pool->stride.at[0], data_end = pool->pad_begin.at[0] + length;
    const int64_t overhang = pool->rounding == TD_ROUND_FLOOR ? 0 : stride - 1;
    int64_t count = 0;
    while (count * stride + span <= data_end + pool->pad_end.at[0] + overhang)
        count++;
    return count - (pool->rounding == TD_ROUND_CEIL && (count - 1) * stride >= data_end);
}

TEST(the_output_has_one_element_for_each_window)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        td_op op = POOL(TD_POOL_MAX, .rounding = (td_rounding)(trial % TD_ROUND_END));
        td_pool *pool = &op.pool;
        pool->kernel = (td_spatial){1, {random_between(&seed, 1, 6)}};
        pool->stride = (td_spatial){1, {random_between(&seed, 1, 6)}};
        pool->dilation = (td_spatial){1, {random_between(&seed, 1, 3)}};
        pool->pad_begin = (td_spatial){1, {random_between(&seed, 0, 5)}};
        pool->pad_end = (td_spatial){1, {random_between(&seed, 0, 5)}};
        const int64_t length = random_between(&seed, 1, 20), windows = count_windows(pool, length);
        if (windows < 1) {
            assert_invalid(resolve(op, SPEC(INT8, length)), "pool.kernel[0]");
            continue;
        }
        assert_ok(resolve(op, SPEC(INT8, length)));
        assert_int_equal(job.outputs[0].shape.dims[0], windows);
    }
}

/* Mostly zeros, which are defaults, so that a fair share of ops is valid. */
static td_op random_op(uint64_t *seed)
{
    const uint64_t words[] = {1, 1, 1, 2, 2, 3, UINT64_MAX, INT64_MAX, UINT64_C(1) << 40};
    td_op op = {(td_op_kind)random_between(seed, TD_OP_NONE, TD_OP_END)};
    for (size_t i = 0; i < TD_COUNT(op.reserved); i++)
        if (one_in(seed, i < 4 ? 2 : 10))
            op.reserved[i] = words[random_between(seed, 0, TD_COUNT(words) - 1)];

    /* A bool that holds anything but 0 or 1 is the caller's undefined behaviour. */
    const struct {
        td_op_kind kind;
        bool *flag;
    } flags[] = {
        {TD_OP_POOL, &op.pool.global},
        {TD_OP_POOL, &op.pool.count_pad},
        {TD_OP_POOL, &op.pool.skip_nan},
        {TD_OP_POOL, &op.pool.indices},
        {TD_OP_REDUCE, &op.reduce.keep_dims},
        {TD_OP_REDUCE, &op.reduce.skip_nan},
        {TD_OP_REDUCE, &op.reduce.last},
        {TD_OP_CONTRACT, &op.contract.skip_nan},
        {TD_OP_CAST, &op.cast.round},
        {TD_OP_CAST, &op.cast.saturate},
        {TD_OP_RESHAPE, &op.reshape.allow_zero},
        {TD_OP_BINARY, &op.binary.has_scalar},
        {TD_OP_BINARY, &op.binary.scalar_first},
        {TD_OP_TOP_K, &op.top_k.smallest},
    };
    for (size_t i = 0; i < TD_COUNT(flags); i++)
        if (flags[i].kind == op.kind)
            *flags[i].flag = one_in(seed, 4);
    return op;
}

TEST(any_op_is_explained_or_resolved_to_the_same_bytes)
{
    uint64_t seed = 2;
    bool accepted[TD_OP_END] = {0};
    for (int trial = 0; trial < 40 * TRIALS; trial++) {
        const td_op op = random_op(&seed);
        const td_spec input = random_spec(&seed, 0, 0);
        error.message[0] = 0;
        if (resolve(op, input) != TD_OK) {
            assert_string_not_equal(error.message, "");
            continue;
        }
        accepted[op.kind] = true;
        td_job again;
        memset(&again, 0xa5, sizeof again);
        assert_ok(td_op_resolve(&op, &input, 1, &again, &error));
        assert_memory_equal(&job, &again, sizeof job);
    }
    for (td_op_kind kind = TD_OP_NONE + 1; kind < TD_OP_MODEL; kind++)
        assert_true(accepted[kind]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_ops_name_the_field),
        cmocka_unit_test(output_shapes),
        cmocka_unit_test(the_output_has_one_element_for_each_window),
        cmocka_unit_test(any_op_is_explained_or_resolved_to_the_same_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
