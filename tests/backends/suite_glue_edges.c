/* The glue ops at the edges of their types, of their rules and of their tiles. */
#include <float.h>

#include "core/spec.h"
#include "core/util.h"
#include "tests/backends/notation.h"
#include "tests/backends/suites.h"

#define OP(KIND, member, ...)                   \
    {                                           \
        TD_OP_##KIND, .member = { __VA_ARGS__ } \
    }
#define CAST(...) OP(CAST, cast, __VA_ARGS__)
#define BINARY(mode, ...) OP(BINARY, binary, TD_BINARY_##mode, __VA_ARGS__)
#define TOP_K(...) OP(TOP_K, top_k, __VA_ARGS__)
#define SOFTMAX(...) OP(SOFTMAX, softmax, __VA_ARGS__)
#define SCALAR(value) .has_scalar = true, .scalar = (value)
#define AND_ROW(type, ...)                                                   \
    .other = SHAPE(type, 1, sizeof(double[]){__VA_ARGS__} / sizeof(double)), \
    .other_values = NUMBERS(__VA_ARGS__)

static void run_all(harness *h, const trial *trials, size_t count)
{
    for (size_t i = 0; i < count; i++)
        run_trial(h, &trials[i]);
}

/* These hold the reference to docs/ops.md too. */
static void known_answers(harness *h)
{
    const trial trials[] = {
        {"floats truncate and saturate", CAST(TD_INT8), ROW(TD_FLOAT32, 2.9, -2.9, 300, -INF, NAN),
         GIVES(2, -2, 127, -128, 0)},
        {"ties go to even", CAST(TD_INT32, .round = true), ROW(TD_FLOAT64, 0.5, 1.5, 2.5, -2.5),
         GIVES(0, 2, 2, -2)},
        {"integers wrap", CAST(TD_UINT8), ROW(TD_INT32, -1, 256, 300), GIVES(255, 0, 44)},
        {"integers saturate", CAST(TD_UINT8, .saturate = true), ROW(TD_INT32, -1, 300),
         GIVES(0, 255)},
        {"float16 overflows", CAST(TD_FLOAT16), ROW(TD_FLOAT32, 65519, 65520), GIVES(65504, INF)},
        {"a half is rounded once", CAST(TD_FLOAT16), ROW(TD_FLOAT64, 2049.0000001, 2050.9999999),
         GIVES(2050, 2050)},
        {"NaN is true", CAST(TD_BOOL), ROW(TD_FLOAT32, NAN, -0.0, 1e-40), GIVES(1, 0, 1)},
        {"quantizing", CAST(TD_UINT8, {0.5F, 10}), ROW(TD_FLOAT32, 0.25, 0.75, -9, INF, NAN),
         GIVES(10, 12, 0, 255, 10)},
        {"dequantizing", CAST(TD_FLOAT32, .in_quant = {0.5F, -3}), ROW(TD_INT8, -128, 4),
         GIVES(-62.5, 3.5)},
        {"sums wrap", BINARY(ADD, SCALAR(10)), ROW(TD_UINT8, 250), GIVES(4)},
        {"signs promote", BINARY(SUB), ROW(TD_INT8, -128), AND_ROW(TD_UINT8, 255), GIVES(-383)},
        {"quotients truncate", BINARY(DIV), ROW(TD_INT32, -7, 7, 5, INT32_MIN),
         AND_ROW(TD_INT32, 2, -2, 0, -1), GIVES(-3, -3, 0, INT32_MIN)},
        {"a named type", BINARY(DIV, TD_FLOAT32, SCALAR(255)), ROW(TD_UINT8, 51), GIVES(0.2)},
        {"the scalar first", BINARY(SUB, SCALAR(1), .scalar_first = true), ROW(TD_FLOAT32, 0.25),
         GIVES(0.75)},
        {"the scalar takes the type", BINARY(EQ, SCALAR(0.1)), ROW(TD_FLOAT32, 0.1), GIVES(1)},
        {"a threshold between integers", BINARY(GE, SCALAR(127.5)), ROW(TD_UINT8, 127, 128),
         GIVES(0, 1)},
        {"max keeps NaN", BINARY(MAX), ROW(TD_FLOAT32, NAN, 1), AND_ROW(TD_FLOAT32, 1, NAN),
         GIVES(NAN, NAN)},
        {"sigmoid", {TD_OP_SIGMOID}, ROW(TD_FLOAT32, -INF, 0, 200, NAN), GIVES(0, 0.5, 1, NAN)},
        {"softmax overflows", SOFTMAX(), ROW(TD_FLOAT32, 1e30, -INF, 1e30), GIVES(0.5, 0, 0.5)},
        {"softmax of nothing", SOFTMAX(), ROW(TD_FLOAT32, -INF, -INF), GIVES(NAN, NAN)},
        {"NaN is largest", TOP_K(3), ROW(TD_FLOAT32, 1, -NAN, INF, 2), GIVES(NAN, INF, 2)},
        {"NaN is not smallest", TOP_K(2, .smallest = true), ROW(TD_FLOAT32, -NAN, INF, 2),
         GIVES(2, INF)},
        {"one NaN is largest", TOP_K(1), ROW(TD_FLOAT32, INF, -NAN, 2), GIVES(NAN)},
        {"one NaN is not smallest", TOP_K(1, .smallest = true), ROW(TD_FLOAT32, NAN, INF),
         GIVES(INF)},
        {"unless all are", TOP_K(1, .smallest = true), ROW(TD_FLOAT32, NAN, NAN), GIVES(NAN)},
        {"channels first", OP(TRANSPOSE, transpose, {3, {2, 0, 1}}), SHAPE(TD_UINT8, 3, 1, 2, 3),
         GIVEN(1, 2, 3, 4, 5, 6), GIVES(1, 4, 2, 5, 3, 6)},
    };
    run_all(h, trials, TD_COUNT(trials));
}

static void refusals(harness *h)
{
    const td_op ops[] = {
        CAST(TD_DTYPE_NONE),
        CAST(TD_FLOAT32, {1, 0}),
        CAST(TD_INT8, {1, 200}),
        CAST(TD_BOOL, .round = true),
        CAST(TD_FLOAT32, .in_quant = {1, 0}),
        OP(TRANSPOSE, transpose, {1, {0}}),
        OP(TRANSPOSE, transpose, {2, {1, -1}}),
        OP(TRANSPOSE, transpose, {2, {0, 2}}),
        OP(RESHAPE, reshape, {1, {5}}),
        OP(RESHAPE, reshape, {2, {-1, -1}}),
        OP(RESHAPE, reshape, {2, {4, -1}}),
        OP(RESHAPE, reshape, {3, {2, 3, 0}}),
        OP(RESHAPE, reshape, {2, {0, -1}}, true),
        OP(RESHAPE, reshape, {2, {-2, -3}}),
        OP(RESHAPE, reshape, {2, {INT64_MAX, INT64_MAX - 5}}),
        OP(RESHAPE, reshape, {TD_MAX_RANK + 1}),
        OP(SQUEEZE, squeeze, {1, {0}}),
        OP(UNSQUEEZE, unsqueeze),
        OP(UNSQUEEZE, unsqueeze, {1, {3}}),
        OP(UNSQUEEZE, unsqueeze, {9, {0, 1, 2, 3, 4, 5, 6, 7, 8}}),
        BINARY(NONE, SCALAR(1)),
        BINARY(ADD),
        BINARY(ADD, SCALAR(0.5)),
        BINARY(ADD, SCALAR(0x1p31)),
        BINARY(ADD, TD_DTYPE_END, SCALAR(1)),
        SOFTMAX({1, {2}}),
        TOP_K(0),
        TOP_K(4),
        TOP_K(7, {2, {0, 1}}),
    };
    for (size_t i = 0; i < TD_COUNT(ops); i++)
        run_trial(h, &(trial){.op = ops[i], SHAPE(TD_INT32, 2, 2, 3), .refused = true});

    const trial trials[] = {
        {.op = BINARY(ADD),
         SHAPE(TD_INT32, 2, 2, 3),
         .other = SHAPE(TD_INT32, 1, 2),
         .refused = true},
        {.op = BINARY(ADD, SCALAR(1)),
         SHAPE(TD_INT32, 1, 2),
         .other = SHAPE(TD_INT32, 1, 2),
         .refused = true},
        {"the broadcast size overflows", BINARY(ADD), SHAPE(TD_INT8, 2, INT64_C(1) << 40, 1),
         .other = SHAPE(TD_INT8, 1, INT64_C(1) << 40), .refused = true},
        {.op = SOFTMAX({2, {0, 2}}), SHAPE(TD_FLOAT32, 3, 2, 2, 2), .refused = true},
        {.op = SOFTMAX(), {TD_FLOAT32}, .refused = true},
    };
    run_all(h, trials, TD_COUNT(trials));
}

/* Every pair of types and every mode, on the values where rules meet. */
static void all_types(harness *h)
{
    const number_list edges =
        NUMBERS(0, -0.0, 1, -1, 0.5, 0.49999997, 1.5, -2.5, 3, 127, 127.5, 128, -128, -128.5, -129,
                255, 255.5, 256, 32767, -32768, 65504, 65520, 65535, 0x1p24 + 1, 0x1.01p30 + 1,
                0x1p31 - 1, 0x1p31, -0x1p31, 0x1p32 - 1, 0x1p32, 0x1p53, 0x1p63, -0x1p63, 0x1p64,
                0x1.0001p-25, 1e-40, 1e-320, FLT_MAX, -DBL_MAX, INF, -INF, NAN, -NAN);
    const int64_t count = (int64_t)edges.count;
    for (td_dtype from = TD_FLOAT16; from < TD_DTYPE_END; from++) {
        trial t = {.input = SHAPE(from, 2, 3, count),
                   .filling = FILL_LISTED,
                   .values = edges,
                   .other_values = edges};
        for (td_dtype to = TD_FLOAT16; to < TD_DTYPE_END; to++)
            for (int options = 0; options < (td_is_float(to) || to == TD_BOOL ? 1 : 3); options++) {
                t.op = (td_op)CAST(to, .round = options == 1, .saturate = options == 2);
                run_trial(h, &t);
            }
        t.op = (td_op){TD_OP_SIGMOID};
        run_trial(h, &t);
        t.op = (td_op)TOP_K(count, .smallest = from & 1);
        run_trial(h, &t);

        if (from == TD_INT8 || from == TD_UINT8) {
            trial quantized = t;
            quantized.input.quant = (td_quant){0.25F, 9};
            quantized.op = (td_op)BINARY(ADD, from, SCALAR(1));
            run_trial(h, &quantized);
        }

        t.input.shape = (td_shape){2, {count, 1}};
        t.op = (td_op)BINARY(ADD);
        for (t.other = (td_spec)SHAPE(TD_FLOAT16, 1, count); t.other.dtype < TD_DTYPE_END;
             t.other.dtype++)
            run_trial(h, &t);
        for (t.other.dtype = from; ++t.op.binary.mode < TD_BINARY_END;)
            run_trial(h, &t);
    }
}

/* Dividends around the largest that float64 divides exactly, each over a row of divisors. */
static void wide_quotients(harness *h)
{
    for (td_dtype dtype = TD_INT64; dtype <= TD_UINT64; dtype += TD_UINT64 - TD_INT64)
        run_trial(h, &(trial){.op = BINARY(DIV),
                              SHAPE(dtype, 2, 7, 1),
                              .filling = FILL_LISTED,
                              .values = NUMBERS(0x1p51 - 1, -0x1p51, 0x1p52 - 1, 0x1p53 - 1,
                                                -0x1p56 - 16, 0x1p62 + 1024, 5),
                              AND_ROW(dtype, 0, 1, -1, 3, -7, 0x1p26 + 1, 0x1p51, 0x1p63)});
}

/* Lines that are cut into segments, and tiles that are cut from a large item. */
static void long_lines(harness *h)
{
    const trial trials[] = {
        {.op = SOFTMAX(), SHAPE(TD_FLOAT32, 1, 300001), .filling = FILL_CONSTANT},
        {.op = SOFTMAX(), SHAPE(TD_FLOAT64, 2, 2, 33001), .filling = FILL_SPREAD},
        {.op = SOFTMAX(), SHAPE(TD_FLOAT32, 2, 2, 65536), .filling = FILL_CONSTANT},
        {.op = SOFTMAX(), SHAPE(TD_BFLOAT16, 2, 2, 66001), .filling = FILL_SPREAD},
        {.op = SOFTMAX({1, {1}}), SHAPE(TD_FLOAT32, 3, 2, 22001, 3), .filling = FILL_RISING},
        {.op = SOFTMAX({1, {1}}), SHAPE(TD_FLOAT32, 3, 2, 1100, 70), .filling = FILL_UNIFORM},
        {.op = SOFTMAX({1, {1}}), SHAPE(TD_FLOAT16, 3, 2, 1100, 20), .filling = FILL_UNIFORM},
        {.op = SOFTMAX({1, {1}}), SHAPE(TD_FLOAT32, 3, 2, 21, 203), .filling = FILL_SPREAD},
        {.op = TOP_K(1, {1, {1}}), SHAPE(TD_INT8, 3, 3, 2, 3001), .filling = FILL_TIES},
        {.op = TOP_K(1500), SHAPE(TD_FLOAT16, 1, 10241), .filling = FILL_SPECIALS},
        {.op = TOP_K(3, .smallest = true), SHAPE(TD_FLOAT64, 1, 9217), .filling = FILL_SPECIALS},
        {.op = TOP_K(1), SHAPE(TD_FLOAT64, 2, 200, 33), .filling = FILL_TIES},
        {.op = TOP_K(1), SHAPE(TD_FLOAT16, 2, 9, 4096), .filling = FILL_SPECIALS},
        {.op = TOP_K(7), SHAPE(TD_FLOAT32, 1, 530001), .filling = FILL_RISING},
        {.op = TOP_K(40, {1, {0}}), SHAPE(TD_INT16, 2, 530001, 2), .filling = FILL_UNIFORM},
        {.op = OP(TRANSPOSE, transpose, {3, {1, 0, 2}}), SHAPE(TD_FLOAT64, 3, 2, 2, 17001)},
    };
    run_all(h, trials, TD_COUNT(trials));

    /* A mask of -inf over whole segments must not spoil the rest of the line. */
    enum { MASKED = 35000 };
    static double masked[MASKED + 1];
    for (int i = 0; i < MASKED; i++)
        masked[i] = -INF;
    run_trial(h, &(trial){.op = SOFTMAX(),
                          SHAPE(TD_FLOAT32, 1, 2 * MASKED),
                          .filling = FILL_LISTED,
                          .values = {MASKED + 1, masked}});
}

/* Each way to transpose a matrix begins and ends at some number of rows or columns. */
static void matrix_sizes(harness *h)
{
    static const int64_t sides[] = {2, 3, 4, 5, 8, 15, 16, 17, 33, 64, 131};
    for (td_dtype dtype = TD_INT8; dtype <= TD_INT64; dtype++)
        for (size_t rows = 0; rows < TD_COUNT(sides); rows++)
            for (size_t columns = 0; columns < TD_COUNT(sides); columns++)
                run_trial(h, &(trial){.op = OP(TRANSPOSE, transpose, {3, {0, 2, 1}}),
                                      SHAPE(dtype, 3, 3, sides[rows], sides[columns]),
                                      .seed = rows + columns});
}

/* A client can write to an output in shared memory during a run. Here each value lands on the next
 * index, so a plugin that trusted the indices it reads back would fault. */
static void spoilt_indices(harness *h)
{
    enum { LINES = 2, LENGTH = 50, MOST = 3 };
    int64_t input[LINES * LENGTH], outputs[LINES * MOST + 1];
    for (size_t i = 0; i < TD_COUNT(input); i++)
        input[i] = INT64_C(1) << 55;
    for (int64_t k = 1; k <= MOST; k++) {
        if (!is_due(h))
            continue;
        td_job job;
        td_error error;
        td_code code = td_op_resolve(&(td_op)TOP_K(k), &(td_spec)SHAPE(TD_INT64, 2, LINES, LENGTH),
                                     1, &job, &error);
        if (code == TD_OK)
            code = run_job(&h->serial, h->device, &job, (void *[]){input},
                           (void *[]){outputs + 1, outputs}, &error);
        if (!tally_up(&h->tally, code))
            printf("FAILED top-k whose indices change\n    %s\n", error.message);
    }
}

void suite_glue_edges(harness *h)
{
    known_answers(h);
    refusals(h);
    all_types(h);
    wide_quotients(h);
    long_lines(h);
    matrix_sizes(h);
    spoilt_indices(h);
}
