/* Validation and shape inference of pooling. */
#include <inttypes.h>

#include "core/error.h"
#include "core/names.h"
#include "core/resolve.h"
#include "core/spec.h"

/* Bounds every kernel, stride, dilation, pad and span, so that their sums cannot overflow. */
#define MAX_EXTENT TD_MAX_BYTES

static const char *const mode_names[TD_POOL_END] = {"unknown", "max", "avg", "l2", "lp"};

const char *td_pool_mode_name(td_pool_mode mode)
{
    return td_name_of(mode_names, TD_POOL_END, mode);
}

td_pool_mode td_pool_mode_from_name(const char *name)
{
    return (td_pool_mode)td_value_named(mode_names, TD_POOL_END, name);
}

static td_code check_enumerations(const td_pool *pool, td_error *error)
{
    if (pool->mode <= TD_POOL_NONE || pool->mode >= TD_POOL_END)
        return td_invalid(error, "pool.mode is %d; it must be max, avg, l2 or lp", (int)pool->mode);
    if ((unsigned)pool->layout >= TD_LAYOUT_END)
        return td_invalid(error, "pool.layout is %d; it must be nchw or nhwc", (int)pool->layout);
    if ((unsigned)pool->padding >= TD_PAD_END)
        return td_invalid(error, "pool.padding is %d; it must be explicit, same or same-lower",
                          (int)pool->padding);
    if ((unsigned)pool->rounding >= TD_ROUND_END)
        return td_invalid(error, "pool.rounding is %d; it must be floor, ceil or ceil-keep",
                          (int)pool->rounding);
    return TD_OK;
}

static td_code check_mode_options(const td_pool *pool, const td_spec *input, td_error *error)
{
    const char *mode = td_pool_mode_name(pool->mode);
    if (pool->indices && pool->mode != TD_POOL_MAX)
        return td_invalid(error, "pool.indices is set for %s; only max has indices", mode);
    if (pool->p != 0 && pool->mode != TD_POOL_LP)
        return td_invalid(error, "pool.p is set for %s; only lp takes it", mode);
    if (pool->p != 0 && !(pool->p >= 0.01 && pool->p <= 1e6))
        return td_invalid(error, "pool.p is %g; it must be 0.01 to 1e6", pool->p);
    TD_TRY(td_quant_check(pool->out_quant, input->dtype, "pool", "out_quant", error));
    if (pool->out_quant.scale != 0 && !td_is_quantized(input))
        return td_invalid(error, "pool.out_quant is set; the input must then be quantized too");
    return TD_OK;
}

/* The name of an option that only a kernel can have, if one is set. */
static const char *kernel_option(const td_pool *pool)
{
    if (pool->stride.count)
        return "stride";
    if (pool->dilation.count)
        return "dilation";
    if (pool->pad_begin.count || pool->pad_end.count || pool->padding != TD_PAD_EXPLICIT)
        return "padding";
    return pool->rounding != TD_ROUND_FLOOR ? "rounding" : NULL;
}

static td_code count_spatial_axes(const td_pool *pool, int64_t rank, int *axes, td_error *error)
{
    if ((pool->kernel.count != 0) + (pool->adaptive.count != 0) + pool->global != 1)
        return td_invalid(error, "pool needs exactly one of kernel, adaptive and global");
    if (pool->global_axes != 0 && !pool->global)
        return td_invalid(error, "pool.global_axes is set; it needs global");
    const char *window = pool->global ? "global" : pool->kernel.count ? "kernel" : "adaptive";
    if (!pool->kernel.count && kernel_option(pool))
        return td_invalid(error, "pool.%s is set with %s; it needs a kernel", kernel_option(pool),
                          window);

    int64_t count = pool->kernel.count + pool->adaptive.count + pool->global_axes;
    if (count == 0) {
        if (rank < 3 || rank > 5)
            return td_invalid(error,
                              "pool.global_axes is not set and the input has rank %" PRId64
                              "; only ranks 3 to 5 imply the number of spatial axes",
                              rank);
        count = rank - 2;
    }
    if (count < 1 || count > TD_MAX_SPATIAL)
        return td_invalid(error, "pool.%s has %" PRId64 " axes; it must have 1 to %d", window,
                          count, TD_MAX_SPATIAL);
    if (count > rank)
        return td_invalid(error, "pool.%s has %" PRId64 " axes; the input has only %" PRId64,
                          window, count, rank);
    *axes = (int)count;
    return TD_OK;
}

/* Gives `to` one value per axis: from `given`, or from `fallback` if that is empty. */
static td_code spell_out(td_spatial *to, const td_spatial *given, const int64_t *fallback, int axes,
                         const char *field, int64_t least, td_error *error)
{
    if (given->count != 0 && given->count != 1 && given->count != axes)
        return td_invalid(error,
                          "pool.%s has %" PRId64 " values; it must have 1, or %d like the kernel",
                          field, given->count, axes);
    to->count = axes;
    for (int axis = 0; axis < axes; axis++) {
        const int64_t value = given->count ? given->at[axis % given->count] : fallback[axis];
        if (value < least)
            return td_invalid(error, "pool.%s[%d] is %" PRId64 "; it must be at least %" PRId64,
                              field, axis, value, least);
        if (value > MAX_EXTENT)
            return td_invalid(error, "pool.%s[%d] is %" PRId64 "; it must be at most 2^60", field,
                              axis, value);
        to->at[axis] = value;
    }
    return TD_OK;
}

static const int64_t zeros[TD_MAX_SPATIAL] = {0, 0, 0};
static const int64_t ones[TD_MAX_SPATIAL] = {1, 1, 1};

static td_code spell_out_kernel(td_pool *to, const td_pool *pool, int axes, td_error *error)
{
    if (pool->padding != TD_PAD_EXPLICIT && pool->rounding != TD_ROUND_FLOOR)
        return td_invalid(error, "pool.rounding is ceil with same padding; it must be floor");
    if (pool->padding != TD_PAD_EXPLICIT && (pool->pad_begin.count || pool->pad_end.count))
        return td_invalid(error, "pool.padding is same; pad_begin and pad_end must then be empty");
    TD_TRY(spell_out(&to->kernel, &pool->kernel, ones, axes, "kernel", 1, error));
    TD_TRY(spell_out(&to->stride, &pool->stride, to->kernel.at, axes, "stride", 1, error));
    TD_TRY(spell_out(&to->dilation, &pool->dilation, ones, axes, "dilation", 1, error));
    TD_TRY(spell_out(&to->pad_begin, &pool->pad_begin, zeros, axes, "pad_begin", 0, error));
    return spell_out(&to->pad_end, &pool->pad_end, zeros, axes, "pad_end", 0, error);
}

/* Turns `*length` from the input's into the output's, and makes same padding explicit. */
static td_code slide_kernel(td_pool *to, const td_pool *pool, int axis, int64_t *length,
                            td_error *error)
{
    const int64_t input = *length, stride = to->stride.at[axis];
    int64_t span;
    if (__builtin_mul_overflow(to->dilation.at[axis], to->kernel.at[axis] - 1, &span) ||
        span >= MAX_EXTENT)
        return td_invalid(
            error, "pool.kernel[%d] times its dilation overflows; it must be at most 2^60", axis);
    span++;

    int64_t *begin = &to->pad_begin.at[axis], *end = &to->pad_end.at[axis];
    if (pool->padding != TD_PAD_EXPLICIT) {
        *length = td_ceil_div(input, stride);
        const int64_t total = td_max((*length - 1) * stride + span - input, 0);
        *begin = (total + (pool->padding == TD_PAD_SAME_LOWER)) / 2;
        *end = total - *begin;
        return TD_OK;
    }

    const int64_t room = input + *begin + *end - span;
    const bool floor = pool->rounding == TD_ROUND_FLOOR;
    *length = (floor ? td_floor_div(room, stride) : td_ceil_div(room, stride)) + 1;
    if (pool->rounding == TD_ROUND_CEIL && (*length - 1) * stride >= input + *begin)
        --*length;
    if (*length < 1)
        return td_invalid(error,
                          "pool.kernel[%d] spans %" PRId64 " but the input has %" PRId64
                          " with %" PRId64 " of padding; at least one window must fit",
                          axis, span, input, *begin + *end);
    return TD_OK;
}

td_code td_resolve_pool(const td_op *op, td_job *job, td_error *error)
{
    const td_pool *pool = &op->pool;
    const td_spec *input = &job->inputs[0];
    int axes;
    TD_TRY(check_enumerations(pool, error));
    TD_TRY(check_mode_options(pool, input, error));
    TD_TRY(count_spatial_axes(pool, input->shape.rank, &axes, error));

    job->op.kind = TD_OP_POOL;
    td_pool *to = &job->op.pool;
    to->mode = pool->mode;
    to->layout = input->shape.rank > axes ? pool->layout : TD_NCHW;
    to->count_pad = pool->count_pad;
    to->skip_nan = pool->skip_nan && td_is_float(input->dtype);
    to->indices = pool->indices;
    to->p = pool->p != 0 ? pool->p : 2;
    to->out_quant = pool->out_quant.scale != 0 ? pool->out_quant : input->quant;

    td_spec *output = &job->outputs[job->output_count++];
    td_spec_copy(output, input);
    output->quant = to->out_quant;
    int64_t *lengths = output->shape.dims + input->shape.rank - axes - (to->layout == TD_NHWC);

    if (pool->kernel.count) {
        TD_TRY(spell_out_kernel(to, pool, axes, error));
        for (int axis = 0; axis < axes; axis++)
            TD_TRY(slide_kernel(to, pool, axis, &lengths[axis], error));
    } else {
        TD_TRY(spell_out(&to->adaptive, &pool->adaptive, ones, axes, "adaptive", 1, error));
        for (int axis = 0; axis < axes; axis++)
            lengths[axis] = to->adaptive.at[axis];
    }

    if (pool->indices) {
        td_spec *indices = &job->outputs[job->output_count++];
        indices->dtype = TD_INT64;
        indices->shape = output->shape;
    }
    return TD_OK;
}
