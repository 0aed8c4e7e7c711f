#include <string.h>

#include "models/onnx/operators.h"

static td_spatial part_of(const td_axes *list, int64_t first, int64_t count)
{
    td_spatial part = {count};
    memcpy(part.at, list->at + first, (size_t)count * sizeof *part.at);
    return part;
}

/* `count` values, which are all `fallback` if the node gives none. */
static td_axes per_axis_attribute(td_node *node, const char *name, int64_t count, int64_t fallback)
{
    td_axes list = td_list_attribute(node, name);
    if (list.count != 0 && list.count != count)
        td_refuse(node->b, TD_INVALID_ARGUMENT, "its %s has %d values; the kernel calls for %d",
                  name, (int)list.count, (int)count);
    for (; list.count < count; list.count++)
        list.at[list.count] = fallback;
    return list;
}

static bool says(const Td__Onnx__Attribute *attribute, const char *word)
{
    return attribute->s.len == strlen(word) &&
           (attribute->s.len == 0 || memcmp(attribute->s.data, word, attribute->s.len) == 0);
}

static void read_padding(td_node *node, td_pool *pool)
{
    const Td__Onnx__Attribute *automatic = td_find_attribute(node->proto, "auto_pad");
    if (!automatic || says(automatic, "NOTSET") || says(automatic, "")) {
        const int64_t axes = pool->kernel.count;
        const td_axes pads = per_axis_attribute(node, "pads", 2 * axes, 0);
        pool->pad_begin = part_of(&pads, 0, axes);
        pool->pad_end = part_of(&pads, axes, axes);
    } else if (says(automatic, "SAME_UPPER")) {
        pool->padding = TD_PAD_SAME;
    } else if (says(automatic, "SAME_LOWER")) {
        pool->padding = TD_PAD_SAME_LOWER;
    } else if (!says(automatic, "VALID")) {
        td_refuse(node->b, TD_INVALID_ARGUMENT,
                  "its auto_pad must be NOTSET, SAME_UPPER, SAME_LOWER or VALID");
    }
    /* Opset 22 wrote down what runtimes and exporters had long done: no window starts in padding.
     */
    if (td_integer_attribute(node, "ceil_mode", 0) && pool->padding == TD_PAD_EXPLICIT)
        pool->rounding = TD_ROUND_CEIL;
}

static td_pool pool_of(td_node *node)
{
    td_pool pool = {node->mode};
    if (pool.mode == TD_POOL_LP && !((pool.p = td_number_attribute(node, "p", 2)) > 0))
        td_refuse(node->b, TD_INVALID_ARGUMENT, "its p is %g; it must be above 0", pool.p);
    return pool;
}

/* Models from channels-last frameworks transpose before and after a pool. Pooling the original
 * leaves two transposes that cancel. */
static td_term *apply_pool(td_builder *b, td_pool pool, td_term *x)
{
    td_term *original;
    const td_op *before = td_written_by(x, TD_OP_TRANSPOSE, &original);
    const td_axes *order = before ? &before->transpose.axes : NULL;
    bool is_channels_last = order && order->count >= 3 && !pool.indices;
    for (int axis = 0; is_channels_last && axis < order->count; axis++)
        is_channels_last = order->at[axis] == (axis == 0   ? 0
                                               : axis == 1 ? order->count - 1
                                                           : axis - 1);
    if (!is_channels_last)
        return td_apply(b, &(td_op){TD_OP_POOL, .pool = pool}, x, NULL);
    pool.layout = TD_NHWC;
    return td_transposed(b, td_apply(b, &(td_op){TD_OP_POOL, .pool = pool}, original, NULL), order);
}

/* Let q[k] be an offset divided by the stride of spatial axis k. The position on that axis is
 * q[k] - q[k-1] * length[k], so the column-major offset is a weighted sum of the quotients. */
static td_term *column_major(td_builder *b, td_term *offsets, const td_term *x)
{
    if (!td_need_shape(b, x))
        return offsets;
    const td_shape *shape = &x->spec.shape;
    int64_t plane = 1;
    for (int axis = 2; axis < shape->rank; axis++)
        plane *= td_max(shape->dims[axis], 1);

    td_term *sum = NULL;
    int64_t stride = plane, weight = plane, next_weight = 1;
    for (int axis = 1; axis < shape->rank; axis++) { /* axis 1 stands for the whole planes */
        const bool is_last = axis == shape->rank - 1;
        const int64_t next_length = is_last ? 0 : td_max(shape->dims[axis + 1], 1);
        const int64_t factor = weight - next_weight * next_length;
        if (factor != 0) {
            td_term *quotient = td_combine_scalar(b, TD_BINARY_DIV, offsets, (double)stride);
            td_term *part = td_combine_scalar(b, TD_BINARY_MUL, quotient, (double)factor);
            sum = sum ? td_combine(b, TD_BINARY_ADD, sum, part) : part;
        }
        stride /= td_max(next_length, 1);
        weight = next_weight;
        next_weight *= next_length;
    }
    return sum;
}

static td_term *lower_sliding(td_node *node)
{
    td_builder *b = node->b;
    td_term *x = node->inputs[0];
    const td_axes kernel = td_list_attribute(node, "kernel_shape");
    const int64_t axes = kernel.count, rank = x->spec.shape.rank;
    if (axes == 0)
        td_refuse(b, TD_INVALID_ARGUMENT, "it has no kernel_shape");
    if (axes > TD_MAX_SPATIAL)
        td_refuse(b, TD_UNIMPLEMENTED, "it pools over more than %d axes", TD_MAX_SPATIAL);
    if (rank != TD_DYNAMIC && rank != axes + 2)
        td_refuse(b, TD_INVALID_ARGUMENT, "its input has rank %d; the kernel calls for %d",
                  (int)rank, (int)axes + 2);
    if (b->code)
        return x;

    td_pool pool = pool_of(node);
    const td_axes strides = per_axis_attribute(node, "strides", axes, 1);
    const td_axes dilations = per_axis_attribute(node, "dilations", axes, 1);
    pool.kernel = part_of(&kernel, 0, axes);
    pool.stride = part_of(&strides, 0, axes);
    pool.dilation = part_of(&dilations, 0, axes);
    pool.count_pad = td_integer_attribute(node, "count_include_pad", 0);
    pool.indices = node->proto->n_output > 1 && *node->proto->output[1];
    read_padding(node, &pool);

    td_term *y = apply_pool(b, pool, x);
    if (pool.indices)
        node->indices =
            td_integer_attribute(node, "storage_order", 0) ? column_major(b, &y[1], x) : &y[1];
    return y;
}

static td_term *lower_global(td_node *node)
{
    td_pool pool = pool_of(node);
    pool.global = true;
    if (node->inputs[0]->spec.shape.rank > TD_MAX_SPATIAL + 2)
        td_refuse(node->b, TD_UNIMPLEMENTED, "it pools over more than %d axes", TD_MAX_SPATIAL);
    return apply_pool(node->b, pool, node->inputs[0]);
}

#define SLIDING " auto_pad ceil_mode dilations kernel_shape pads strides "

const td_operator td_pooling_operators[] = {
    {"MaxPool", lower_sliding, TD_POOL_MAX, 1, 1, SLIDING "storage_order ", .has_indices = true},
    {"AveragePool", lower_sliding, TD_POOL_AVG, 1, 1, SLIDING "count_include_pad "},
    {"LpPool", lower_sliding, TD_POOL_LP, 1, 1, SLIDING "p "},
    {"GlobalMaxPool", lower_global, TD_POOL_MAX, 1, 1, ""},
    {"GlobalAveragePool", lower_global, TD_POOL_AVG, 1, 1, ""},
    {"GlobalLpPool", lower_global, TD_POOL_LP, 1, 1, " p "},
    {0},
};
