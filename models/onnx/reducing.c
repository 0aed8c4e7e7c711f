/* The operators that fold or rank along axes. */
#include "core/spec.h"
#include "models/onnx/operators.h"

static td_term *apply_reduce(td_builder *b, td_reduce reduce, td_term *x)
{
    return td_apply(b, &(td_op){TD_OP_REDUCE, .reduce = reduce}, x, NULL);
}

/* Truncating a float64 mean could miss by one, and the exact sum cannot. */
static td_term *integer_mean(td_builder *b, td_reduce reduce, td_term *x)
{
    reduce.mode = TD_REDUCE_SUM;
    td_term *sum = apply_reduce(b, reduce, x);
    if (!td_need_shape(b, sum))
        return sum;
    const int64_t count = x->is_exact ? td_shape_elements(&x->spec.shape) /
                                            td_max(td_shape_elements(&sum->spec.shape), 1)
                                      : 1;
    return td_combine_scalar(b, TD_BINARY_DIV, sum, (double)count);
}

static td_term *reduce_integers(td_builder *b, td_reduce reduce, td_term *x)
{
    if (reduce.mode == TD_REDUCE_MEAN)
        return integer_mean(b, reduce, x);

    /* A root or a logarithm that is whole may come out an ulp short, and would truncate to one
     * less. */
    td_term *y = apply_reduce(b, reduce, x);
    return td_is_float(y->spec.dtype) ? td_combine_scalar(b, TD_BINARY_MUL, y, 1 + 0x1p-50) : y;
}

static td_term *lower_reduce(td_node *node)
{
    td_builder *b = node->b;
    td_term *x = node->inputs[0];
    td_reduce reduce = {node->mode, .axes = td_list_option(node, "axes"),
                        .keep_dims = td_integer_attribute(node, "keepdims", 1)};
    if (!td_need_rank(b, x))
        return x;
    const td_dtype dtype = x->spec.dtype;

    /* No axis is folded, but the square or the logarithm is still taken. */
    if (reduce.axes.count == 0 && td_integer_attribute(node, "noop_with_empty_axes", 0)) {
        reduce = (td_reduce){node->mode, .axes = {1, {-1}}};
        x = td_apply(b, &(td_op){TD_OP_UNSQUEEZE, .unsqueeze = {reduce.axes}}, x, NULL);
    }
    /* ONNX keeps the input's type, where our integers widen. */
    return td_is_float(dtype) ? apply_reduce(b, reduce, x)
                              : td_convert(b, reduce_integers(b, reduce, x), dtype);
}

static td_term *lower_arg(td_node *node)
{
    const td_reduce reduce = {
        node->mode,
        .axes = {1, {td_integer_attribute(node, "axis", 0)}},
        .keep_dims = td_integer_attribute(node, "keepdims", 1),
        .last = td_integer_attribute(node, "select_last_index", 0),
    };
    return apply_reduce(node->b, reduce, node->inputs[0]);
}

static td_term *lower_softmax(td_node *node)
{
    td_term *x = node->inputs[0];
    td_axes axes = {1, {td_integer_attribute(node, "axis", node->opset < 13 ? 1 : -1)}};

    /* Before opset 13, it takes that axis and all after it as one. */
    if (node->opset < 13 && td_need_rank(node->b, x)) {
        const int64_t rank = x->spec.shape.rank, first = axes.at[0];
        if (first >= -rank && first < rank)
            for (; axes.count < (first < 0 ? -first : rank - first); axes.count++)
                axes.at[axes.count] = first + axes.count;
    }
    return td_apply(node->b, &(td_op){TD_OP_SOFTMAX, .softmax = {axes}}, x, NULL);
}

static td_term *lower_top_k(td_node *node)
{
    const td_top_k top_k = {
        .k = node->inputs[1] ? td_known_values(node->b, node->inputs[1]).at[0]
                             : td_integer_attribute(node, "k", 0),
        .axes = {1, {td_integer_attribute(node, "axis", -1)}},
        .smallest = !td_integer_attribute(node, "largest", 1),
    };
    td_term *y = td_apply(node->b, &(td_op){TD_OP_TOP_K, .top_k = top_k}, node->inputs[0], NULL);
    node->indices = &y[1];
    return y;
}

#define REDUCE(name, mode)                                                                         \
    {                                                                                              \
        name, lower_reduce, mode, 1, 2, " axes keepdims noop_with_empty_axes ", .is_steered = true \
    }

const td_operator td_reducing_operators[] = {
    REDUCE("ReduceSum", TD_REDUCE_SUM),
    REDUCE("ReduceProd", TD_REDUCE_PRODUCT),
    REDUCE("ReduceMax", TD_REDUCE_MAX),
    REDUCE("ReduceMin", TD_REDUCE_MIN),
    REDUCE("ReduceMean", TD_REDUCE_MEAN),
    REDUCE("ReduceL1", TD_REDUCE_L1),
    REDUCE("ReduceL2", TD_REDUCE_L2),
    REDUCE("ReduceSumSquare", TD_REDUCE_SUMSQ),
    REDUCE("ReduceLogSum", TD_REDUCE_LOGSUM),
    REDUCE("ReduceLogSumExp", TD_REDUCE_LOGSUMEXP),
    {"ArgMax", lower_arg, TD_REDUCE_ARGMAX, 1, 1, " axis keepdims select_last_index "},
    {"ArgMin", lower_arg, TD_REDUCE_ARGMIN, 1, 1, " axis keepdims select_last_index "},
    {"Softmax", lower_softmax, 0, 1, 1, " axis "},
    {"TopK", lower_top_k, 0, 1, 2, " axis k largest sorted ", .is_steered = true,
     .has_indices = true},
    {0},
};
