/* Validation and shape inference of the ops that keep values as they are: transpose, reshape and
 * its two short forms, and top_k. */
#include <inttypes.h>

#include "core/axes.h"
#include "core/error.h"
#include "core/resolve.h"

/* Adds an output with the input's type and quantization, and returns its shape, of rank 0. */
static td_shape *add_output(td_job *job, td_op_kind kind)
{
    td_spec *output = &job->outputs[job->output_count++];
    job->op.kind = kind;
    output->dtype = job->inputs[0].dtype;
    output->quant = job->inputs[0].quant;
    return &output->shape;
}

td_code td_resolve_transpose(const td_op *op, td_job *job, td_error *error)
{
    const td_axes *axes = &op->transpose.axes;
    const td_shape *from = &job->inputs[0].shape;
    if (axes->count != 0 && axes->count != from->rank)
        return td_invalid(error,
                          "transpose.axes has %" PRId64
                          " values; it must have none, or one for each of the input's %" PRId64
                          " axes",
                          axes->count, from->rank);
    unsigned listed;
    TD_TRY(td_axis_set(axes, -from->rank, from->rank, "transpose", &listed, error));

    td_shape *to = add_output(job, TD_OP_TRANSPOSE);
    td_axes *order = &job->op.transpose.axes;
    to->rank = order->count = from->rank;
    for (int axis = 0; axis < from->rank; axis++) {
        order->at[axis] = (from->rank + (axes->count ? axes->at[axis] : -1 - axis)) % from->rank;
        to->dims[axis] = from->dims[order->at[axis]];
    }
    return TD_OK;
}

/* Copies the wanted dimensions, with 1 in the place of a -1, whose axis goes to `*open`. */
static td_code known_dims(const td_reshape *reshape, const td_shape *from, td_shape *to, int *open,
                          td_error *error)
{
    to->rank = reshape->shape.count;
    for (int axis = 0; axis < to->rank; axis++) {
        const int64_t wanted = reshape->shape.at[axis];
        const bool copied = wanted == 0 && !reshape->allow_zero;
        if (wanted < -1)
            return td_invalid(error, "reshape.shape[%d] is %" PRId64 "; it must be at least -1",
                              axis, wanted);
        if (wanted == -1 && *open >= 0)
            return td_invalid(error, "reshape.shape[%d] is -1; only one dimension can be", axis);
        if (copied && axis >= from->rank)
            return td_invalid(error,
                              "reshape.shape[%d] is 0, which copies the input's dimension; its "
                              "shape %s has no axis %d",
                              axis, td_shape_text(from).text, axis);
        if (wanted == -1)
            *open = axis;
        to->dims[axis] = copied ? from->dims[axis] : llabs(wanted);
    }
    return TD_OK;
}

td_code td_resolve_reshape(const td_op *op, td_job *job, td_error *error)
{
    const td_axes *wanted = &op->reshape.shape;
    const td_shape *from = &job->inputs[0].shape;
    if (wanted->count < 0 || wanted->count > TD_MAX_RANK)
        return td_invalid(error, "reshape.shape has %" PRId64 " values; it must have at most %d",
                          wanted->count, TD_MAX_RANK);
    td_shape *to = add_output(job, TD_OP_RESHAPE);
    int open = -1;
    TD_TRY(known_dims(&op->reshape, from, to, &open, error));
    TD_TRY(td_spec_check(&job->outputs[0], "reshape", error));

    const int64_t elements = td_shape_elements(from), known = td_shape_elements(to);
    if (open >= 0 && known == 0)
        return td_invalid(
            error, "reshape.shape[%d] is -1; beside a dimension of 0 it has no one value", open);
    if (open >= 0 ? elements % known != 0 : elements != known) {
        if (open >= 0)
            to->dims[open] = -1;
        return td_invalid(error,
                          "reshape.shape comes to %s; it must hold the %" PRId64
                          " elements of the input's %s",
                          td_shape_text(to).text, elements, td_shape_text(from).text);
    }
    if (open >= 0)
        to->dims[open] = elements / known;
    return TD_OK;
}

td_code td_resolve_squeeze(const td_op *op, td_job *job, td_error *error)
{
    const td_shape *from = &job->inputs[0].shape;
    unsigned listed;
    TD_TRY(td_axis_set(&op->squeeze.axes, -from->rank, from->rank, "squeeze", &listed, error));

    td_shape *to = add_output(job, TD_OP_RESHAPE);
    for (int axis = 0; axis < from->rank; axis++) {
        const bool removed = listed ? listed >> axis & 1 : from->dims[axis] == 1;
        if (!removed)
            to->dims[to->rank++] = from->dims[axis];
        else if (from->dims[axis] != 1)
            return td_invalid(
                error, "squeeze.axes holds axis %d, of length %" PRId64 "; it must have length 1",
                axis, from->dims[axis]);
    }
    return TD_OK;
}

td_code td_resolve_unsqueeze(const td_op *op, td_job *job, td_error *error)
{
    const td_axes *axes = &op->unsqueeze.axes;
    const td_shape *from = &job->inputs[0].shape;
    if (axes->count < 1 || axes->count > TD_MAX_RANK - from->rank)
        return td_invalid(
            error,
            "unsqueeze.axes has %" PRId64
            " values; it must have at least one, and raise the input's rank of %" PRId64
            " to at most %d",
            axes->count, from->rank, TD_MAX_RANK);
    td_shape *to = add_output(job, TD_OP_RESHAPE);
    to->rank = from->rank + axes->count;
    unsigned added;
    TD_TRY(td_axis_set(axes, -to->rank, to->rank, "unsqueeze", &added, error));
    for (int axis = 0, next = 0; axis < to->rank; axis++)
        to->dims[axis] = added >> axis & 1 ? 1 : from->dims[next++];
    return TD_OK;
}

td_code td_resolve_top_k(const td_op *op, td_job *job, td_error *error)
{
    const td_shape *from = &job->inputs[0].shape;
    td_top_k *top = &job->op.top_k;
    TD_TRY(td_adjacent_axes(&op->top_k.axes, from->rank, "top_k", &top->axes, error));
    const int64_t length = td_lines_of(from, &top->axes).length;
    if (op->top_k.k < 1 || op->top_k.k > length)
        return td_invalid(error,
                          "top_k.k is %" PRId64 "; it must be at least 1, and at most the %" PRId64
                          " elements along its axes",
                          op->top_k.k, length);
    top->k = op->top_k.k;
    top->smallest = op->top_k.smallest;

    td_shape *to = add_output(job, TD_OP_TOP_K);
    const int64_t first = top->axes.at[0];
    for (int axis = 0; axis < from->rank; axis++)
        if (axis <= first || axis >= first + top->axes.count)
            to->dims[to->rank++] = axis == first ? top->k : from->dims[axis];
    td_spec *indices = &job->outputs[job->output_count++];
    indices->dtype = TD_INT64;
    indices->shape = *to;
    return TD_OK;
}
