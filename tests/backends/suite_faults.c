/* Kinds of fault that other engines have shipped, each with its right answer. */
#include "core/spec.h"
#include "core/util.h"
#include "tests/backends/notation.h"
#include "tests/backends/suites.h"

#define POOL(mode, ...)                                     \
    {                                                       \
        TD_OP_POOL, .pool = { TD_POOL_##mode, __VA_ARGS__ } \
    }
#define REDUCE(mode, ...)                                         \
    {                                                             \
        TD_OP_REDUCE, .reduce = { TD_REDUCE_##mode, __VA_ARGS__ } \
    }
#define WINDOW(k, s) .kernel = {1, {k}}, .stride = {1, {s}}
#define PAD(p) .pad_begin = {1, {p}}, .pad_end = {1, {p}}
#define CEIL .rounding = TD_ROUND_CEIL

/* An input of no type is tried in every float type that can tell its values apart. */
#define FLOATS TD_DTYPE_NONE

static void run_in_both_layouts(harness *h, trial t)
{
    run_trial(h, &t);
    if (t.op.kind != TD_OP_POOL || t.input.shape.rank != 1)
        return;
    t.op.pool.layout = TD_NHWC;
    t.input.shape = (td_shape){2, {t.input.shape.dims[0], 1}};
    run_trial(h, &t);
}

void suite_faults(harness *h)
{
    const trial faults[] = {
        {"max drops NaN", POOL(MAX, WINDOW(2, 2)), ROW(FLOATS, 4, NAN, NAN, 1, NAN, NAN, 2, 6),
         GIVES(NAN, NAN, NAN, 6)},
        {"max starts finite", POOL(MAX, WINDOW(2, 2)), ROW(FLOATS, -INF, -INF, -INF, -INF),
         GIVES(-INF, -INF)},
        {"max starts at 0", REDUCE(MAX), ROW(FLOATS, -7, -3, -9), GIVES(-3)},
        {"max starts at 0", POOL(MAX, WINDOW(3, 3)), ROW(TD_INT8, -7, -3, -9), GIVES(-3)},
        {"ceil keeps a window in padding", POOL(MAX, WINDOW(2, 2), PAD(1), CEIL),
         ROW(FLOATS, 3, 1, 4, 1, 5), GIVES(3, 4, 5)},
        {"ceil keeps a window past the end", POOL(MAX, WINDOW(1, 2), CEIL), ROW(FLOATS, 8, 6, 7, 5),
         GIVES(8, 7)},
        {"an empty last window gives 0/0", POOL(AVG, WINDOW(3, 3), PAD(1), CEIL), ROW(FLOATS, 2, 6),
         GIVES(4)},
        {"the ceil overhang is counted", POOL(AVG, WINDOW(3, 2), PAD(1), CEIL, .count_pad = true),
         ROW(FLOATS, 3, 6, 9, 12), GIVES(3, 9, 6)},
        {"real zeros are taken for padding", POOL(MAX, WINDOW(2, 2)),
         ROW(FLOATS, 0, -4, -2, -6, -8, 0), GIVES(0, -2, 0)},
        {"padding is taken for zeros", POOL(MAX, WINDOW(2, 2), PAD(1)), ROW(FLOATS, -4, -2, -6, -8),
         GIVES(-4, -2, -8)},
        {"truncation instead of floor", POOL(MAX, WINDOW(2, 2), .dilation = {1, {3}}),
         ROW(FLOATS, 1, 2, 3), .refused = true},
        {"an empty axis hides a long window",
         POOL(AVG, .kernel = {2, {50, 2}}, .stride = {2, {50, 50}}, .pad_begin = {2, {50, 3}},
              .pad_end = {2, {2, 1}}),
         SHAPE(TD_UINT8, 2, 300, 0), GIVES(0, 0, 0, 0, 0, 0, 0)},
        {"a stride overflows", POOL(MAX, WINDOW(2, INT64_C(1) << 60), .layout = TD_NHWC),
         SHAPE(FLOATS, 2, 40, 8), GIVEN(3), GIVES(3, 3, 3, 3, 3, 3, 3, 3)},
        {"float16 overflows", REDUCE(MEAN), SHAPE(FLOATS, 1, 100), GIVEN(1000), GIVES(1000)},
        {"float16 stalls", POOL(AVG, .global = true), SHAPE(FLOATS, 4, 1, 1, 80, 80), GIVEN(0.5),
         GIVES(0.5)},
        {"a long sum drifts", REDUCE(SUM), SHAPE(TD_FLOAT32, 1, 1000000), GIVEN(0.3),
         GIVES(300000)},
        {"variance cancels", REDUCE(VAR), ROW(TD_FLOAT32, 10000, 10001, 10002), GIVES(2.0 / 3)},
        {"logsumexp overflows", REDUCE(LOGSUMEXP), ROW(FLOATS, 120, 121), GIVES(121.313262)},
        {"logsumexp loses NaN", REDUCE(LOGSUMEXP), ROW(FLOATS, 1, NAN, 2), GIVES(NAN)},
        {"float64 is computed as float32", REDUCE(MAX), ROW(TD_FLOAT64, 1e300, 2), GIVES(1e300)},
        {"integer averages truncate", POOL(AVG, WINDOW(2, 2)), ROW(TD_INT8, 2, 3, -2, -3),
         GIVES(3, -3)},
        {"integer averages truncate", POOL(AVG, WINDOW(2, 2)), ROW(TD_INT64, 2, 3, -2, -3),
         GIVES(3, -3)},
        {"a narrow accumulator", POOL(AVG, .global = true), SHAPE(TD_UINT8, 4, 1, 1, 20, 20),
         GIVEN(250), GIVES(250)},
        {"a tie picks the last", REDUCE(ARGMAX), ROW(FLOATS, 2, 9, 4, 9), GIVES(1)},
        {"an empty axis", REDUCE(SUM, .axes = {1, {1}}), SHAPE(FLOATS, 2, 2, 0), GIVES(0, 0)},
        {"an empty axis", REDUCE(PRODUCT, .axes = {1, {1}}), SHAPE(FLOATS, 2, 2, 0), GIVES(1, 1)},
        {"an empty axis", REDUCE(MAX, .axes = {1, {1}}), SHAPE(FLOATS, 2, 2, 0), GIVES(-INF, -INF)},
        {"nothing to fold skips the element step", REDUCE(SUMSQ, .axes = {1, {1}}),
         SHAPE(FLOATS, 2, 2, 1), GIVEN(-2, 3), GIVES(4, 9)},
        {"a repeated axis", REDUCE(SUM, .axes = {2, {1, -1}}), SHAPE(FLOATS, 2, 2, 2),
         .refused = true},
        {"uneven adaptive bins", POOL(AVG, .adaptive = {1, {3}}), ROW(FLOATS, 1, 2, 4, 8, 16),
         GIVES(1.5, 14.0 / 3, 12)},
        {"a zero hides an overflow", REDUCE(SUM, .axes = {1, {1}}),
         SHAPE(FLOATS, 3, 3, 0, INT64_C(1) << 62), .refused = true},
        {"stride 0", POOL(MAX, WINDOW(2, 0)), ROW(FLOATS, 1, 2), .refused = true},
        {"kernel 0", POOL(MAX, WINDOW(0, 1)), ROW(FLOATS, 1, 2), .refused = true},
        {"an average overflows on the way", POOL(AVG, WINDOW(2, 1)),
         ROW(TD_FLOAT32, 3e38, 3e38, 1e38), GIVES(3e38, 2e38)},
        {"a norm underflows on the way", REDUCE(L2), ROW(TD_FLOAT64, 3e-200, 4e-200),
         GIVES(5e-200)},
        {"a high power overflows", POOL(LP, WINDOW(2, 1), .p = 5000),
         ROW(TD_FLOAT32, 1e9, 2e9, 1e-9, 1e-20), GIVES(2e9, 2e9, 1e-9)},
        {"an infinity leaks along a running sum", POOL(AVG, WINDOW(2, 1)),
         ROW(FLOATS, INF, 1, 3, 5), GIVES(INF, 2, 4)},
        {"max flushes subnormals", POOL(MAX, WINDOW(2, 2)),
         ROW(TD_FLOAT32, 0x1p-140, 0x3p-140, -0x3p-140, -0x1p-140), GIVES(0x3p-140, -0x1p-140)},
        {"argmin flushes subnormals", REDUCE(ARGMIN), ROW(TD_BFLOAT16, 0, 0x1p-130, -0x1p-130),
         GIVES(2)},
        {"any flushes subnormals", REDUCE(ANY), ROW(TD_FLOAT32, 0, 0x1p-149), GIVES(1)},
        {"a mean of small numbers underflows on the way", REDUCE(MEAN), SHAPE(TD_FLOAT32, 1, 1000),
         GIVEN(0x1p-125), GIVES(0x1p-125)},
    };
    for (size_t i = 0; i < TD_COUNT(faults); i++) {
        trial t = faults[i];
        t.seed = i;
        if (t.input.dtype != FLOATS)
            run_in_both_layouts(h, t);
        for (t.input.dtype = TD_FLOAT16;
             faults[i].input.dtype == FLOATS && td_is_float(t.input.dtype); t.input.dtype++)
            run_in_both_layouts(h, t);
    }
}
