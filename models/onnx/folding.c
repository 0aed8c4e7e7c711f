/* The operators with which exporters compute a shape. They run while a model is lowered. */
#include "models/onnx/operators.h"

static bool is_length_type(td_dtype dtype)
{
    return dtype == TD_INT64 || dtype == TD_INT32;
}

static td_term *list_constant(td_builder *b, td_dtype dtype, const td_axes *list, int64_t rank)
{
    int64_t *wide = TD_KEPT(b, int64_t, TD_MAX_RANK);
    int32_t *narrow = (int32_t *)wide;
    for (int i = 0; wide && i < list->count; i++)
        if (dtype == TD_INT64)
            wide[i] = list->at[i];
        else
            narrow[i] =
                b->is_trial && list->at[i] == TD_OPEN_LENGTH ? INT32_MIN : (int32_t)list->at[i];
    return td_constant(b, &(td_spec){dtype, .shape = {rank, {rank ? list->count : 0}}}, wide);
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
    td_axes list = {0};
    for (int64_t axis = start; axis < end; axis++)
        list.at[list.count++] =
            shape->dims[axis] == TD_DYNAMIC ? TD_OPEN_LENGTH : shape->dims[axis];
    return list_constant(node->b, TD_INT64, &list, 1);
}

/* An operand of an operator that is only folded, and only along the one axis of a list. */
static td_axes list_operand(td_node *node, const td_term *term, int64_t axis)
{
    const td_axes list = td_known_lengths(node->b, term);
    if (term->spec.shape.rank != 1)
        td_refuse(node->b, TD_UNIMPLEMENTED, "it works on something other than a shape");
    td_position(node, "axis", axis, 1, 0);
    return list;
}

static td_term *lower_gather(td_node *node)
{
    const td_term *x = node->inputs[0], *indices = node->inputs[1];
    const td_axes list = list_operand(node, x, td_integer_attribute(node, "axis", 0));
    td_axes picked = td_known_values(node->b, indices);
    for (int i = 0; i < picked.count; i++)
        picked.at[i] =
            list.at[td_position(node, "index", picked.at[i], list.count, list.count - 1)];
    return list_constant(node->b, x->spec.dtype, &picked, indices->spec.shape.rank);
}

static td_term *lower_concat(td_node *node)
{
    const int64_t axis = td_integer_attribute(node, "axis", 0);
    const td_dtype dtype = node->inputs[0]->spec.dtype;
    td_axes joined = {0};
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const td_axes list =
            node->inputs[i] ? list_operand(node, node->inputs[i], axis) : (td_axes){0};
        if (joined.count + list.count > TD_MAX_RANK)
            td_refuse(node->b, TD_UNIMPLEMENTED, "it makes something longer than a shape");
        for (int j = 0; !node->b->code && j < list.count; j++)
            joined.at[joined.count++] = list.at[j];
    }
    return list_constant(node->b, dtype, &joined, 1);
}

/* Starts, ends, axes and steps are inputs 1 to 4, or before opset 10 attributes. */
static int64_t slice_option(td_node *node, int input, const char *name, int64_t fallback)
{
    const td_axes list = node->inputs[input] ? td_known_values(node->b, node->inputs[input])
                                             : td_list_attribute(node, name);
    if (list.count > 1 || (list.count == 0 && node->inputs[input]))
        td_refuse(node->b, TD_UNIMPLEMENTED, "it works on something other than a shape");
    return list.count ? list.at[0] : fallback;
}

static td_term *lower_slice(td_node *node)
{
    const td_term *x = node->inputs[0];
    const td_axes list = list_operand(node, x, slice_option(node, 3, "axes", 0));
    const int64_t start = slice_option(node, 1, "starts", 0),
                  end = slice_option(node, 2, "ends", list.count);
    if (slice_option(node, 4, "steps", 1) != 1)
        td_refuse(node->b, TD_UNIMPLEMENTED, "its step is not 1");
    td_axes part = {0};
    for (int64_t i = td_max(start < 0 ? start + list.count : start, 0);
         i < td_min(end < 0 ? end + list.count : end, list.count); i++)
        part.at[part.count++] = list.at[i];
    return list_constant(node->b, x->spec.dtype, &part, 1);
}

static bool is_short_list(const td_term *term)
{
    const td_shape *shape = &term->spec.shape;
    return term->data && is_length_type(term->spec.dtype) && shape->rank <= 1 &&
           td_shape_elements(shape) <= TD_MAX_RANK;
}

/* As the binary op computes it: it wraps, and x / 0 is 0. */
static int64_t combined(td_binary_mode mode, int64_t x, int64_t y)
{
    switch (mode) {
    case TD_BINARY_ADD: return (int64_t)((uint64_t)x + (uint64_t)y);
    case TD_BINARY_SUB: return (int64_t)((uint64_t)x - (uint64_t)y);
    case TD_BINARY_MUL: return (int64_t)((uint64_t)x * (uint64_t)y);
    default: return y == 0 || y == -1 ? combined(TD_BINARY_MUL, x, y) : x / y;
    }
}

td_term *td_fold_binary(td_builder *b, td_binary_mode mode, const td_term *x, const td_term *y)
{
    if (!is_short_list(x) || !is_short_list(y) || x->spec.dtype != y->spec.dtype)
        return NULL;
    const td_axes left = td_known_lengths(b, x), right = td_known_lengths(b, y);
    td_axes list = {left.count == 1 ? right.count : left.count};
    if (right.count != 1 && right.count != list.count)
        return NULL;
    for (int i = 0; i < list.count; i++) {
        const int64_t p = left.at[i % left.count], q = right.at[i % right.count];
        const bool is_open = b->is_trial && (p == TD_OPEN_LENGTH || q == TD_OPEN_LENGTH);
        list.at[i] = is_open ? TD_OPEN_LENGTH : combined(mode, p, q);
    }
    return list_constant(b, x->spec.dtype, &list, td_max(x->spec.shape.rank, y->spec.shape.rank));
}

td_term *td_fold_cast(td_builder *b, const td_term *x, td_dtype dtype)
{
    if (!is_short_list(x) || !is_length_type(dtype))
        return NULL;
    const td_axes list = td_known_lengths(b, x);
    return list_constant(b, dtype, &list, x->spec.shape.rank);
}

const td_operator td_folded_operators[] = {
    {"Shape", lower_shape, 0, 1, 1, " start end ", .folding = TD_FOLDS_ALWAYS},
    {"Gather", lower_gather, 0, 2, 2, " axis ", .folding = TD_FOLDS_ONLY},
    {"Concat", lower_concat, 0, 1, TD_MAX_NODE_INPUTS, " axis ", .folding = TD_FOLDS_ONLY},
    {"Slice", lower_slice, 0, 1, 5, " starts ends axes ", .folding = TD_FOLDS_ONLY},
    {0},
};
