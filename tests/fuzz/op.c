/* Pooling and reduction with any numbers at all, on the cpu plugin against the reference. */
#include <math.h>

#include "core/util.h"
#include "host/services.h"
#include "tests/backends/disturb.h"
#include "tests/backends/suites.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_ELEMENTS = 1 << 13 };

typedef struct choices {
    const uint8_t *next, *end;
} choices;

static int64_t below(choices *c, int64_t bound)
{
    return (c->next < c->end ? *c->next++ : 0) % bound;
}

/* Mostly small, and otherwise beside a power of two. */
static int64_t number(choices *c)
{
    const int64_t first = below(c, 256);
    return first < 128   ? first % 8
           : first < 193 ? first - 120
                         : (INT64_C(1) << (first - 193)) + below(c, 3) - 1;
}

static td_spatial spatial(choices *c, int64_t count, int64_t least)
{
    td_spatial values = {count};
    for (int64_t i = 0; i < count; i++)
        values.at[i] = least + number(c);
    return values;
}

static td_quant quant(choices *c, td_dtype dtype)
{
    if ((dtype != TD_INT8 && dtype != TD_UINT8) || below(c, 2))
        return (td_quant){0};
    const float scale = ldexpf(1.5F, (int)below(c, 40) - 20);
    return (td_quant){scale, (int32_t)below(c, 256) - (dtype == TD_INT8 ? 128 : 0)};
}

static td_pool pool(choices *c, const td_spec *input)
{
    td_pool p = {(td_pool_mode)(1 + below(c, TD_POOL_END - 1))};
    const int64_t axes = 1 + below(c, TD_MAX_SPATIAL), flags = below(c, 256);
    p.layout = flags & 1 ? TD_NHWC : TD_NCHW;
    p.skip_nan = flags & 2;
    p.indices = flags & 4 && p.mode == TD_POOL_MAX;
    p.p = p.mode == TD_POOL_LP ? (double)(1 + below(c, 64)) / 4 : 0;
    p.out_quant = input->quant.scale != 0 ? quant(c, input->dtype) : p.out_quant;
    if (flags >= 224) {
        p.adaptive = spatial(c, axes, 1);
        return p;
    }
    p.count_pad = flags & 8 && (p.mode == TD_POOL_AVG || p.mode == TD_POOL_L2);
    p.kernel = spatial(c, axes, 1);
    p.stride = spatial(c, axes, 1);
    p.dilation = spatial(c, flags & 16 ? axes : 0, 1);
    p.padding = (td_padding)below(c, TD_PAD_END);
    if (p.padding == TD_PAD_EXPLICIT) {
        p.rounding = (td_rounding)below(c, TD_ROUND_END);
        p.pad_begin = spatial(c, axes, 0);
        p.pad_end = spatial(c, axes, 0);
    }
    return p;
}

static void reduce(choices *c, trial *t)
{
    const td_shape *shape = &t->input.shape;
    td_reduce r = {(td_reduce_mode)(1 + below(c, TD_REDUCE_END - 1))};
    const int64_t flags = below(c, 256), axes = below(c, 256), broadcast = below(c, 256);
    r.skip_nan = flags & 1;
    r.last = flags & 2 && (r.mode == TD_REDUCE_ARGMAX || r.mode == TD_REDUCE_ARGMIN);
    r.out_dtype = flags >= 224 ? (td_dtype)below(c, TD_BOOL + 1) : TD_DTYPE_NONE;
    if (flags & 4)
        t->mask = (td_spec){TD_BOOL, .shape = *shape};
    for (int64_t axis = 0; axis < shape->rank; axis++) {
        if (axes >> axis & 1)
            r.axes.at[r.axes.count++] = axis;
        if (t->mask.dtype && broadcast >> axis & 1)
            t->mask.shape.dims[axis] = 1;
    }
    t->op = (td_op){TD_OP_REDUCE, .reduce = r};
}

/* The reference counts a window's places in 64 bits. The request target takes larger windows. */
static bool has_countable_window(const td_op *op)
{
    double places = 1;
    for (int64_t axis = 0; op->kind == TD_OP_POOL && axis < op->pool.kernel.count; axis++)
        places *= (double)op->pool.kernel.at[axis];
    return places < 0x1p62;
}

static harness plugin = {.only = -1};

static const char *from_environment(void *context, const char *name)
{
    (void)context;
    return getenv(name); /* such as cpu-isa */
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    static td_host *hosts[2];
    const td_host_policy policy = {NULL, from_environment, charge_memory, refund_memory};
    for (int i = 0; i < 2; i++)
        REQUIRE(td_host_create(1 + i, policy, &hosts[i], NULL) == TD_OK &&
                td_module_open(i ? &plugin.threaded : &plugin.serial, PLUGIN_DIR "/cpu.so",
                               hosts[i], NULL) == TD_OK);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    choices c = {data, data + size};
    trial t = {.input = {(td_dtype)(1 + below(&c, TD_BOOL))}};
    t.input.quant = quant(&c, t.input.dtype);
    t.input.shape.rank = below(&c, 7);
    for (int64_t axis = 0; axis < t.input.shape.rank; axis++)
        t.input.shape.dims[axis] = number(&c);
    if (below(&c, 2))
        t.op = (td_op){TD_OP_POOL, .pool = pool(&c, &t.input)};
    else
        reduce(&c, &t);
    t.filling = filling_for(&t.op, (filling)below(&c, FILL_CONSTANT + 1));
    t.seed = (uint64_t)below(&c, 256);
    if (t.filling == FILL_FACTORS)
        t.input.quant = (td_quant){0};

    td_job job;
    td_error error = {0};
    const td_spec specs[] = {t.input, t.mask};
    if (!accepted(td_op_resolve(&t.op, specs, t.mask.dtype ? 2 : 1, &job, &error), &error))
        return 0;
    const int64_t inputs = td_shape_elements(&t.input.shape),
                  outputs = td_shape_elements(&job.outputs[0].shape);
    if (has_countable_window(&t.op) && inputs <= MOST_ELEMENTS && outputs <= MOST_ELEMENTS &&
        td_shape_elements(&t.mask.shape) <= MOST_ELEMENTS)
        run_trial(&plugin, &t);
    REQUIRE(plugin.tally.failed == 0);
    return 0;
}
