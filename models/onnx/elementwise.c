#include <math.h>

#include "models/onnx/operators.h"
#include "models/onnx/tensor.h"

static td_term *apply_binary(td_builder *b, td_binary binary, td_term *x, td_term *y)
{
    return td_apply(b, &(td_op){TD_OP_BINARY, .binary = binary}, x, y);
}

td_term *td_combine(td_builder *b, td_binary_mode mode, td_term *x, td_term *y)
{
    return apply_binary(b, (td_binary){mode}, x, y);
}

td_term *td_combine_scalar(td_builder *b, td_binary_mode mode, td_term *x, double scalar)
{
    return apply_binary(b, (td_binary){mode, .has_scalar = true, .scalar = scalar}, x, NULL);
}

static td_term *apply_cast(td_builder *b, td_cast cast, td_term *x)
{
    return td_apply(b, &(td_op){TD_OP_CAST, .cast = cast}, x, NULL);
}

td_term *td_convert(td_builder *b, td_term *x, td_dtype dtype)
{
    return x->spec.dtype == dtype ? x : apply_cast(b, (td_cast){dtype}, x);
}

static td_term *lower_binary(td_node *node)
{
    td_term *y = node->inputs[0];
    for (size_t i = 1; i < node->proto->n_input; i++)
        if (node->inputs[i])
            y = td_combine(node->b, node->mode, y, node->inputs[i]);
    return y;
}

static td_term *lower_arithmetic(td_node *node)
{
    td_term *folded = td_fold_binary(node->b, node->mode, node->inputs[0], node->inputs[1]);
    return folded ? folded : lower_binary(node);
}

static td_term *lower_mean(td_node *node)
{
    return td_combine_scalar(node->b, TD_BINARY_DIV, lower_binary(node),
                             (double)node->proto->n_input);
}

static td_term *lower_with_zero(td_node *node)
{
    return td_combine_scalar(node->b, node->mode, node->inputs[0], 0);
}

static td_term *lower_neg(td_node *node)
{
    return td_combine_scalar(node->b, TD_BINARY_MUL, node->inputs[0], -1);
}

static td_term *lower_reciprocal(td_node *node)
{
    const td_binary binary = {TD_BINARY_DIV, .has_scalar = true, .scalar_first = true, .scalar = 1};
    return apply_binary(node->b, binary, node->inputs[0], NULL);
}

static td_term *lower_sigmoid(td_node *node)
{
    return td_apply(node->b, &(td_op){TD_OP_SIGMOID}, node->inputs[0], NULL);
}

static td_term *bound(td_node *node, td_term *x, td_binary_mode mode, int input, const char *name)
{
    if (node->inputs[input])
        return td_combine(node->b, mode, x, node->inputs[input]);
    const double limit = td_number_attribute(node, name, NAN);
    return isnan(limit) ? x : td_combine_scalar(node->b, mode, x, limit);
}

static td_term *lower_clip(td_node *node)
{
    td_term *raised = bound(node, node->inputs[0], TD_BINARY_MAX, 1, "min");
    return bound(node, raised, TD_BINARY_MIN, 2, "max");
}

static td_term *lower_cast(td_node *node)
{
    td_dtype dtype;
    td_error error;
    if (td_onnx_dtype(td_integer_attribute(node, "to", 0), &dtype, &error) != TD_OK)
        td_refuse(node->b, error.code, "%s", error.message);
    td_term *folded = td_fold_cast(node->b, node->inputs[0], dtype);
    return folded ? folded : td_convert(node->b, node->inputs[0], dtype);
}

static td_term *lower_cast_like(td_node *node)
{
    td_need_rank(node->b, node->inputs[1]);
    return td_convert(node->b, node->inputs[0], node->inputs[1]->spec.dtype);
}

/* The scale and the zero point may be inputs of the model, so these two use plain arithmetic. */
static td_term *scale_of(td_node *node)
{
    td_term *scale = node->inputs[1];
    if (td_need_rank(node->b, scale) &&
        (scale->spec.dtype != TD_FLOAT32 || scale->spec.shape.rank != 0))
        td_refuse(node->b, TD_UNIMPLEMENTED, "its scale is not one float32");
    return scale;
}

static td_term *lower_quantize(td_node *node)
{
    td_builder *b = node->b;
    td_term *zero = node->inputs[2];
    td_term *y =
        apply_binary(b, (td_binary){TD_BINARY_DIV, TD_FLOAT32}, node->inputs[0], scale_of(node));
    y = apply_cast(b, (td_cast){TD_INT32, .round = true}, y);
    if (zero && td_need_rank(b, zero))
        y = apply_binary(b, (td_binary){TD_BINARY_ADD, TD_INT64}, y, zero);
    return apply_cast(b, (td_cast){zero ? zero->spec.dtype : TD_UINT8, .saturate = true}, y);
}

static td_term *lower_dequantize(td_node *node)
{
    td_term *y = node->inputs[0], *scale = scale_of(node);
    if (node->inputs[2])
        y = apply_binary(node->b, (td_binary){TD_BINARY_SUB, TD_FLOAT32}, y, node->inputs[2]);
    return apply_binary(node->b, (td_binary){TD_BINARY_MUL, TD_FLOAT32}, y, scale);
}

const td_operator td_elementwise_operators[] = {
    {"Add", lower_arithmetic, TD_BINARY_ADD, 2, 2, "", .folding = TD_FOLDS_INTEGERS},
    {"Sub", lower_arithmetic, TD_BINARY_SUB, 2, 2, "", .folding = TD_FOLDS_INTEGERS},
    {"Mul", lower_arithmetic, TD_BINARY_MUL, 2, 2, "", .folding = TD_FOLDS_INTEGERS},
    {"Div", lower_arithmetic, TD_BINARY_DIV, 2, 2, "", .folding = TD_FOLDS_INTEGERS},
    {"Equal", lower_binary, TD_BINARY_EQ, 2, 2, ""},
    {"Less", lower_binary, TD_BINARY_LT, 2, 2, ""},
    {"LessOrEqual", lower_binary, TD_BINARY_LE, 2, 2, ""},
    {"Greater", lower_binary, TD_BINARY_GT, 2, 2, ""},
    {"GreaterOrEqual", lower_binary, TD_BINARY_GE, 2, 2, ""},
    {"And", lower_binary, TD_BINARY_MIN, 2, 2, ""},
    {"Or", lower_binary, TD_BINARY_MAX, 2, 2, ""},
    {"Xor", lower_binary, TD_BINARY_NE, 2, 2, ""},
    {"Min", lower_binary, TD_BINARY_MIN, 1, TD_MAX_NODE_INPUTS, ""},
    {"Max", lower_binary, TD_BINARY_MAX, 1, TD_MAX_NODE_INPUTS, ""},
    {"Sum", lower_binary, TD_BINARY_ADD, 1, TD_MAX_NODE_INPUTS, ""},
    {"Mean", lower_mean, TD_BINARY_ADD, 1, TD_MAX_NODE_INPUTS, ""},
    {"Not", lower_with_zero, TD_BINARY_EQ, 1, 1, ""},
    {"Relu", lower_with_zero, TD_BINARY_MAX, 1, 1, ""},
    {"Neg", lower_neg, 0, 1, 1, ""},
    {"Reciprocal", lower_reciprocal, 0, 1, 1, ""},
    {"Sigmoid", lower_sigmoid, 0, 1, 1, ""},
    {"Clip", lower_clip, 0, 1, 3, " min max "},
    {"Cast", lower_cast, 0, 1, 1, " to saturate round_mode ", .folding = TD_FOLDS_INTEGERS},
    {"CastLike", lower_cast_like, 0, 2, 2, " saturate round_mode "},
    {"QuantizeLinear", lower_quantize, 0, 2, 3, " axis saturate "},
    {"DequantizeLinear", lower_dequantize, 0, 2, 3, " axis "},
    {0},
};
