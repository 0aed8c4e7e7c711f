/* The operators that rearrange, and those with which exporters compute a shape. */
#include <inttypes.h>
#include <string.h>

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
    const td_op op = {TD_OP_RESHAPE, .reshape = {shape, allow_zero}};
    return td_apply(node->b, &op, node->inputs[0], NULL);
}

static td_term *lower_reshape(td_node *node)
{
    return reshaped(node, td_list_option(node, "shape"),
                    td_integer_attribute(node, "allowzero", 0));
}

/* Counts a negative position from the end, and fails unless it is then at most `last`. */
static int64_t position(td_node *node, const char *name, int64_t given, int64_t count, int64_t last)
{
    if (given >= -count && given <= last)
        return given < 0 ? given + count : given;
    td_refuse(node->b, TD_INVALID_ARGUMENT,
              "its %s is %" PRId64 "; it must be %" PRId64 " to %" PRId64, name, given, -count,
              last);
    return 0;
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
    const int64_t split = position(node, "axis", given, shape->rank, shape->rank);
    td_axes flat = {2, {1, 1}};
    for (int axis = 0; axis < shape->rank; axis++)
        if (__builtin_mul_overflow(flat.at[axis >= split], shape->dims[axis],
                                   &flat.at[axis >= split]))
            flat.at[axis >= split] = 0; /* the reshape refuses such an input */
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

static td_term *list_constant(td_builder *b, const int64_t *values, int64_t count, int64_t rank)
{
    int64_t *copy = TD_KEPT(b, int64_t, (size_t)count);
    if (copy)
        memcpy(copy, values, (size_t)count * sizeof *copy);
    return td_constant(b, &(td_spec){TD_INT64, .shape = {rank, {rank ? count : 0}}}, copy);
}

static td_term *lower_shape(td_node *node)
{
    if (!td_need_shape(node->b, node->inputs[0]))
        return node->inputs[0];
    const td_shape *shape = &node->inputs[0]->spec.shape;
    int64_t start = td_integer_attribute(node, "start", 0);
    int64_t end = td_integer_attribute(node, "end", shape->rank);
    start = td_clamp(start < 0 ? start + shape->rank : start, 0, shape->rank);
    end = td_clamp(end < 0 ? end + shape->rank : end, start, shape->rank);
    return list_constant(node->b, shape->dims + start, end - start, 1);
}

/* An operand of an operator that is only folded, and only for lists of int64. */
static td_axes list_operand(td_node *node, const td_term *term)
{
    const td_axes list = td_known_values(node->b, term);
    if (term->spec.dtype != TD_INT64 || term->spec.shape.rank != 1)
        td_refuse(node->b, TD_UNIMPLEMENTED, "it works on something other than a shape");
    position(node, "axis", td_integer_attribute(node, "axis", 0), 1, 0);
    return list;
}

static td_term *lower_gather(td_node *node)
{
    const td_axes list = list_operand(node, node->inputs[0]);
    td_axes picked = td_known_values(node->b, node->inputs[1]);
    for (int i = 0; i < picked.count; i++)
        picked.at[i] = list.at[position(node, "index", picked.at[i], list.count, list.count - 1)];
    return list_constant(node->b, picked.at, picked.count, node->inputs[1]->spec.shape.rank);
}

static td_term *lower_concat(td_node *node)
{
    int64_t joined[TD_MAX_NODE_INPUTS * TD_MAX_RANK], count = 0;
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const td_axes list = node->inputs[i] ? list_operand(node, node->inputs[i]) : (td_axes){0};
        memcpy(joined + count, list.at, (size_t)list.count * sizeof *joined);
        count += list.count;
    }
    return list_constant(node->b, joined, count, 1);
}

#define RESHAPES .is_steered = true, .folding = TD_FOLDS_IF_KNOWN

const td_operator td_shaping_operators[] = {
    {"Transpose", lower_transpose, 0, 1, 1, " perm "},
    {"Identity", lower_identity, 0, 1, 1, "", .folding = TD_FOLDS_IF_KNOWN},
    {"Flatten", lower_flatten, 0, 1, 1, " axis "},
    {"Reshape", lower_reshape, 0, 1, 2, " allowzero shape ", RESHAPES},
    {"Squeeze", lower_squeeze, 0, 1, 2, " axes ", RESHAPES},
    {"Unsqueeze", lower_unsqueeze, 0, 1, 2, " axes ", RESHAPES},
    {"Shape", lower_shape, 0, 1, 1, " start end ", .folding = TD_FOLDS_ALWAYS},
    {"Gather", lower_gather, 0, 2, 2, " axis ", .folding = TD_FOLDS_ONLY},
    {"Concat", lower_concat, 0, 1, TD_MAX_NODE_INPUTS, " axis ", .folding = TD_FOLDS_ONLY},
    {0},
};
