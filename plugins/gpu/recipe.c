#include "plugins/gpu/recipe.h"

#include <math.h>

#include "core/error.h"
#include "core/half.h"
#include "core/spec.h"

int gpu_state_words(gpu_fold fold)
{
    static const int words[FOLD_END] = {
        [FOLD_SUM] = 3,     [FOLD_SQUARES] = 4,  [FOLD_MOMENTS] = 6, [FOLD_POWERS] = 2,
        [FOLD_PRODUCT] = 1, [FOLD_INTEGERS] = 3, [FOLD_EXTREME] = 1, [FOLD_RANKED] = 2,
    };
    return words[fold];
}

static int kind_of(td_dtype dtype)
{
    switch (td_dtype_class_of(dtype)) {
    case TD_CLASS_SIGNED: return KIND_SIGNED;
    case TD_CLASS_UNSIGNED: return KIND_UNSIGNED;
    case TD_CLASS_BOOL: return KIND_BOOL;
    default: return dtype == TD_BFLOAT16 ? KIND_BRAIN : KIND_FLOAT;
    }
}

static int mode_of(const td_op *op)
{
    static const int reductions[TD_REDUCE_END] = {
#define SAME_NAME(id, name) [TD_REDUCE_##id] = MODE_##id,
        TD_REDUCE_MODES(SAME_NAME)
#undef SAME_NAME
    };
    if (op->kind == TD_OP_REDUCE)
        return reductions[op->reduce.mode];
    switch (op->pool.mode) {
    case TD_POOL_MAX: return MODE_MAX;
    case TD_POOL_AVG: return MODE_MEAN;
    case TD_POOL_L2: return MODE_RMS;
    default: return op->pool.p == 1 ? MODE_L1 : op->pool.p == 2 ? MODE_L2 : MODE_LP;
    }
}

static gpu_fold fold_of(const gpu_device *device, const td_job *job, const gpu_options *options)
{
    const bool integers = options->in_kind > KIND_BRAIN && !options->quantized;
    const bool rounds = integers && options->pooling;
    const bool divides_long = integers && !device->traits.fp64 && options->out_kind <= KIND_BRAIN;
    switch (options->mode) {
    case MODE_SUM:
    case MODE_L1: return integers ? FOLD_INTEGERS : FOLD_SUM;
    case MODE_PRODUCT: return integers ? FOLD_INTEGERS : FOLD_PRODUCT;
    case MODE_SUMSQ: return integers ? FOLD_INTEGERS : FOLD_SQUARES;
    case MODE_MEAN: return rounds || divides_long ? FOLD_INTEGERS : FOLD_SUM;
    case MODE_LOGSUM: return FOLD_SUM;
    case MODE_L2:
    case MODE_RMS: return rounds && options->in_bytes <= 2 ? FOLD_INTEGERS : FOLD_SQUARES;
    case MODE_VAR:
    case MODE_STD: return FOLD_MOMENTS;
    case MODE_LP:
    case MODE_LOGSUMEXP: return FOLD_POWERS;
    case MODE_ARGMAX:
    case MODE_ARGMIN: return FOLD_RANKED;
    default: return job->output_count > 1 ? FOLD_RANKED : FOLD_EXTREME;
    }
}

static int bits_of(double value)
{
    return (int)td_float_bits((float)value);
}

/* Local memory pays once windows overlap enough, both ways. */
static bool suits_tiles(const td_pool *pool, int lanes_lie)
{
    const int64_t last = pool->kernel.count - 1;
    return last >= 1 && (lanes_lie == LANES_CHANNELS || lanes_lie == LANES_ADJACENT) &&
           pool->kernel.at[last] >= 4 * pool->stride.at[last] && pool->kernel.at[last - 1] >= 3;
}

static void add_pooling(const td_job *job, gpu_recipe *recipe)
{
    const td_pool *pool = &job->op.pool;
    gpu_arguments *common = &recipe->common;
    gpu_options *options = &common->options;
    const int64_t stride = pool->kernel.count ? pool->stride.at[pool->kernel.count - 1] : 0;
    options->pooling = 1;
    options->skip_nan = pool->skip_nan && options->in_kind <= KIND_BRAIN;
    options->lanes_lie = pool->layout == TD_NHWC ? LANES_CHANNELS
                         : stride == 1           ? LANES_ADJACENT
                         : stride == 2           ? LANES_ALTERNATE
                                                 : LANES_SCATTERED;
    options->adaptive = pool->adaptive.count > 0;
    options->count_pad = pool->count_pad && (pool->mode == TD_POOL_AVG || pool->mode == TD_POOL_L2);
    options->volumetric = pool->kernel.count + pool->adaptive.count == TD_MAX_SPATIAL;
    for (int i = 0; i < pool->kernel.count; i++)
        options->dilated |= pool->dilation.at[i] > 1;

    recipe->may_need[KERNEL_POOL] = !options->adaptive;
    for (int i = 0; i < pool->adaptive.count; i++)
        recipe->may_need[KERNEL_POOL] |= pool->adaptive.at[i] > 1;
    recipe->may_need[KERNEL_TILE] = suits_tiles(pool, options->lanes_lie);

    /* Beyond these bounds the results no longer change. */
    const double power = fmin(pool->p, 1e30);
    common->power = bits_of(power);
    common->power_rest = bits_of(power - (float)power);
    if (options->quantized) {
        const td_quant in = job->inputs[0].quant, out = job->outputs[0].quant;
        common->scale = bits_of(fmin(fmax((double)in.scale / out.scale, 1e-30), 1e20));
        common->out_zero_point = out.zero_point;
    }
}

static td_code check_arithmetic(const gpu_device *device, const td_job *job,
                                const gpu_recipe *recipe, td_error *error)
{
    const gpu_options *options = &recipe->common.options;
    const td_dtype in = job->inputs[0].dtype;
    if (options->in_kind > KIND_BRAIN && options->in_bytes >= 4 && in != TD_INT32)
        return gpu_decline(error, "it has no kernels for %s input", td_dtype_name(in));
    /* The root magnifies every rounding error by 1 / p. */
    if (options->mode == MODE_LP && job->op.pool.p < 0.25)
        return gpu_decline(error, "pool.p is %g; below 0.25 it would not be accurate",
                           job->op.pool.p);
    if (recipe->fp64 && !device->traits.fp64)
        return gpu_decline(error, "%s of %s to %s needs float64, which the device lacks",
                           options->pooling ? td_pool_mode_name(job->op.pool.mode)
                                            : td_reduce_mode_name(job->op.reduce.mode),
                           td_dtype_name(in), td_dtype_name(job->outputs[0].dtype));
    return TD_OK;
}

td_code gpu_recipe_of(const gpu_device *device, const td_job *job, gpu_recipe *recipe,
                      td_error *error)
{
    if (job->op.kind != TD_OP_POOL && job->op.kind != TD_OP_REDUCE)
        return gpu_decline(error, "it runs pool, reduce and contract, but not %s",
                           td_op_kind_name(job->op.kind));
    const td_spec *in = &job->inputs[0], *out = &job->outputs[0];
    *recipe = (gpu_recipe){
        .may_need = {[KERNEL_REDUCE] = true, [KERNEL_COMBINE] = true},
        .common = {.options = {.mode = mode_of(&job->op),
                               .quantized = td_is_quantized(in),
                               .in_kind = kind_of(in->dtype),
                               .in_bytes = (int)td_dtype_size(in->dtype),
                               .out_kind = kind_of(out->dtype),
                               .out_bytes = (int)td_dtype_size(out->dtype)},
                   .scale = bits_of(in->quant.scale),
                   .in_zero_point = in->quant.zero_point},
    };
    gpu_options *options = &recipe->common.options;
    if (job->op.kind == TD_OP_POOL) {
        add_pooling(job, recipe);
    } else {
        options->skip_nan = job->op.reduce.skip_nan;
        options->last = job->op.reduce.last;
    }
    if (job->input_count > 1) {
        options->mask_kind = kind_of(job->inputs[1].dtype);
        options->mask_bytes = (int)td_dtype_size(job->inputs[1].dtype);
    }

    recipe->fold = fold_of(device, job, options);
    const bool integers_as_reals =
        options->in_kind > KIND_BRAIN && !options->quantized && recipe->fold < FOLD_INTEGERS;
    const bool packs_own_bits = recipe->fold == FOLD_INTEGERS && options->mode == MODE_MEAN;
    recipe->fp64 = integers_as_reals || in->dtype == TD_FLOAT64 ||
                   (out->dtype == TD_FLOAT64 && !packs_own_bits);
    return check_arithmetic(device, job, recipe, error);
}
