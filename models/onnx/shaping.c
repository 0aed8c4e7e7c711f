/* The operators that rearrange. */
#include "models/onnx/operators.h"

td_term *td_transposed(td_builder *b, td_term *x, const td_axes *order)
{
    td_term *original;
    const td_op *before = td_written_by(x, TD_OP_TRANSPOSE, &original);
    bool undoes = before && order->count > 0 && before->transpose.axes.count == order->count;
    for (int axis = 0; undoes && axis < order->count; axis++)
        undoes = (uint64_t)order->at[axis] < (uint64_t)order->count &&
                 before->transpose.axes.at[order->at[axis]] == axis;
    return undoes ? original
                  : td_apply(b, &(td_op){TD_OP_TRANSPOSE, .transpose = {*order}}, x, NULL);
}

static td_term *lower_transpose(td_node *node)
{
    const td_axes order = td_list_attribute(node, "perm");
    return td_transposed(node->b, node->inputs[0], &order);
}

static td_term *lower_identity(td_node *node)
{
    return node->inputs[0];
}

static td_term *reshaped(td_node *node, td_axes shape, bool allow_zero)
{
    td_shape outline = {shape.count};
    bool is_open = false;
    for (int axis = 0; axis < shape.count; axis++) {
        outline.dims[axis] = shape.at[axis] > 0 ? shape.at[axis] : TD_DYNAMIC;
        is_open |= node->b->is_trial && shape.at[axis] == TD_OPEN_LENGTH;
    }
    const td_op op = {TD_OP_RESHAPE, .reshape = {shape, allow_zero}};
    td_term *x = node->inputs[0];
    return is_open ? td_term_like(node->b, x->spec.dtype, &outline)
                   : td_apply(node->b, &op, x, NULL);
}

static td_term *lower_reshape(td_node *node)
{
    const td_axes shape = node->inputs[1] ? td_known_lengths(node->b, node->inputs[1])
                                          : td_list_attribute(node, "shape");
    return reshaped(node, shape, td_integer_attribute(node, "allowzero", 0));
}

static td_term *lower_flatten(td_node *node)
{
    td_term *x = node->inputs[0];
    const int64_t given = td_integer_attribute(node, "axis", 1);
    if (given == 1 && !x->is_exact)
        return reshaped(node, (td_axes){2, {0, -1}}, false);
    if (!td_need_shape(node->b, x))
        return x;
    const td_shape *shape = &x->spec.shape;
    const int64_t split = td_position(node, "axis", given, shape->rank, shape->rank);
    td_axes flat = {2, {1, 1}};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t *length = &flat.at[axis >= split];
        if (shape->dims[axis] == TD_DYNAMIC || *length == TD_OPEN_LENGTH)
            *length = TD_OPEN_LENGTH;
        else if (__builtin_mul_overflow(*length, shape->dims[axis], length))
            *length = 0; /* the reshape refuses such an input */
    }
    return reshaped(node, flat, true);
}

static td_term *lower_squeeze(td_node *node)
{
    const td_op op = {TD_OP_SQUEEZE, .squeeze = {td_list_option(node, "axes")}};
    return td_apply(node->b, &op, node->inputs[0], NULL);
}

static td_term *lower_unsqueeze(td_node *node)
{
    const td_op op = {TD_OP_UNSQUEEZE, .unsqueeze = {td_list_option(node, "axes")}};
    return op.unsqueeze.axes.count ? td_apply(node->b, &op, node->inputs[0], NULL)
                                   : node->inputs[0];
}

#define RESHAPES .is_steered = true, .folding = TD_FOLDS_IF_KNOWN

const td_operator td_shaping_operators[] = {
    {"Transpose", lower_transpose, 0, 1, 1, " perm "},
    {"Identity", lower_identity, 0, 1, 1, "", .folding = TD_FOLDS_IF_KNOWN},
    {"Flatten", lower_flatten, 0, 1, 1, " axis "},
    {"Reshape", lower_reshape, 0, 1, 2, " allowzero shape ", RESHAPES},
    {"Squeeze", lower_squeeze, 0, 1, 2, " axes ", RESHAPES},
    {"Unsqueeze", lower_unsqueeze, 0, 1, 2, " axes ", RESHAPES},
    {0},
};
