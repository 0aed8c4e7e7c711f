#include "tests/backends/describe.h"

#include <inttypes.h>

static void put_list(FILE *stream, const char *option, int64_t count, const int64_t *values)
{
    for (int i = 0; i < count; i++)
        fprintf(stream, "%s%" PRId64, i ? "," : option, values[i]);
}

static void put_flag(FILE *stream, const char *flag, bool set)
{
    if (set)
        fprintf(stream, " %s", flag);
}

static void put_quant(FILE *stream, const char *option, td_quant quant)
{
    if (quant.scale != 0)
        fprintf(stream, " %s %g,%d", option, (double)quant.scale, quant.zero_point);
}

static void put_pool(FILE *stream, const td_pool *pool)
{
    put_list(stream, " --kernel ", pool->kernel.count, pool->kernel.at);
    put_list(stream, " --adaptive ", pool->adaptive.count, pool->adaptive.at);
    put_flag(stream, "--global", pool->global);
    put_list(stream, "=", pool->global_axes != 0, &(int64_t){pool->global_axes});
    put_list(stream, " --stride ", pool->stride.count, pool->stride.at);
    put_list(stream, " --dilation ", pool->dilation.count, pool->dilation.at);
    put_list(stream, " --pad ", pool->pad_begin.count, pool->pad_begin.at);
    put_list(stream, ",", pool->pad_end.count, pool->pad_end.at);
    put_flag(stream, "--pad same", pool->padding == TD_PAD_SAME);
    put_flag(stream, "--pad same-lower", pool->padding == TD_PAD_SAME_LOWER);
    put_flag(stream, "--ceil", pool->rounding == TD_ROUND_CEIL);
    put_flag(stream, "--ceil=keep", pool->rounding == TD_ROUND_CEIL_KEEP);
    put_flag(stream, "--layout nhwc", pool->layout == TD_NHWC);
    put_flag(stream, "--count-pad", pool->count_pad);
    put_flag(stream, "--skip-nan", pool->skip_nan);
    put_flag(stream, "--indices", pool->indices);
    if (pool->p != 0)
        fprintf(stream, " --p %g", pool->p);
    put_quant(stream, "--out-quant", pool->out_quant);
}

static void put_reduction(FILE *stream, td_reduce_mode mode, const td_axes *axes,
                          td_dtype out_dtype, bool skip_nan)
{
    fputs(td_reduce_mode_name(mode), stream);
    put_list(stream, " --axes ", axes->count, axes->at);
    put_flag(stream, "--skip-nan", skip_nan);
    if (out_dtype)
        fprintf(stream, " --out-dtype %s", td_dtype_name(out_dtype));
}

static void put_glue(FILE *stream, const td_op *op)
{
    const td_axes *list = &(td_axes){0};
    switch (op->kind) {
    case TD_OP_CAST:
        fputs(td_dtype_name(op->cast.dtype), stream);
        put_quant(stream, "out-quant", op->cast.quant);
        put_quant(stream, "in-quant", op->cast.in_quant);
        put_flag(stream, "round", op->cast.round);
        put_flag(stream, "saturate", op->cast.saturate);
        break;
    case TD_OP_BINARY:
        fputs(td_binary_mode_name(op->binary.mode), stream);
        if (op->binary.dtype)
            fprintf(stream, " in %s", td_dtype_name(op->binary.dtype));
        if (op->binary.has_scalar)
            fprintf(stream, " scalar %.17g", op->binary.scalar);
        put_flag(stream, "first", op->binary.scalar_first);
        break;
    case TD_OP_TOP_K:
        fprintf(stream, "%" PRId64, op->top_k.k);
        put_flag(stream, "smallest", op->top_k.smallest);
        list = &op->top_k.axes;
        break;
    case TD_OP_TRANSPOSE: list = &op->transpose.axes; break;
    case TD_OP_RESHAPE: list = &op->reshape.shape; break;
    case TD_OP_SQUEEZE: list = &op->squeeze.axes; break;
    case TD_OP_UNSQUEEZE: list = &op->unsqueeze.axes; break;
    case TD_OP_SOFTMAX: list = &op->softmax.axes; break;
    default: break;
    }
    put_list(stream, " by ", list->count, list->at);
}

void describe_trial(const trial *t, FILE *stream)
{
    const td_op *op = &t->op;
    if (t->name)
        fprintf(stream, "%s: ", t->name);
    fprintf(stream, "%s ", td_op_kind_name(op->kind));
    if (op->kind == TD_OP_POOL) {
        fputs(td_pool_mode_name(op->pool.mode), stream);
        put_pool(stream, &op->pool);
    } else if (op->kind == TD_OP_REDUCE) {
        put_reduction(stream, op->reduce.mode, &op->reduce.axes, op->reduce.out_dtype,
                      op->reduce.skip_nan);
        put_flag(stream, "--keep-dims", op->reduce.keep_dims);
        put_flag(stream, "--last", op->reduce.last);
    } else if (op->kind == TD_OP_CONTRACT) {
        put_reduction(stream, op->contract.mode, &op->contract.axes, op->contract.out_dtype,
                      op->contract.skip_nan);
    } else {
        put_glue(stream, op);
    }
    put_quant(stream, "--quant", t->input.quant);
    fprintf(stream, " on %s %s, filling %d", td_dtype_name(t->input.dtype),
            td_shape_text(&t->input.shape).text, (int)t->filling);
    if (t->mask.dtype)
        fprintf(stream, ", mask %s %s", td_dtype_name(t->mask.dtype),
                td_shape_text(&t->mask.shape).text);
    if (t->other.dtype)
        fprintf(stream, ", and %s %s", td_dtype_name(t->other.dtype),
                td_shape_text(&t->other.shape).text);
    put_quant(stream, "--quant", t->other.quant);
}
