#include "tests/backends/reference_glue.h"

#include <err.h>
#include <float.h>
#include <math.h>

#include "core/spec.h"
#include "core/tensor.h"
#include "core/util.h"
#include "tests/backends/indices.h"
#include "tests/backends/reference_values.h"

static int64_t source_axis(const td_transpose *transpose, int64_t place, int64_t rank)
{
    const int64_t axis = transpose->axes.count ? transpose->axes.at[place] : rank - 1 - place;
    return axis < 0 ? axis + rank : axis;
}

static bool is_along(const td_axes *axes, int64_t axis, int64_t rank)
{
    return axes->count ? is_listed(axes, axis, rank) : axis == rank - 1;
}

static td_shape reshaped(const td_reshape *reshape, const td_shape *from)
{
    td_shape to = {reshape->shape.count};
    for (int axis = 0; axis < to.rank; axis++)
        to.dims[axis] = reshape->shape.at[axis] || reshape->allow_zero ? reshape->shape.at[axis]
                                                                       : from->dims[axis];
    for (int axis = 0; axis < to.rank; axis++)
        if (to.dims[axis] == -1)
            to.dims[axis] = td_shape_elements(from) / -td_shape_elements(&to);
    return to;
}

static td_shape broadcast_shape(const td_shape *a, const td_shape *b)
{
    if (a->rank < b->rank)
        return broadcast_shape(b, a);
    td_shape both = *a;
    for (int axis = 0; axis < b->rank; axis++)
        if (b->dims[axis] != 1)
            both.dims[a->rank - b->rank + axis] = b->dims[axis];
    return both;
}

static td_shape output_shape(const td_op *op, const td_spec *inputs)
{
    const td_shape *from = &inputs[0].shape;
    td_shape to = {0};
    switch (op->kind) {
    case TD_OP_BINARY:
        return op->binary.has_scalar ? *from : broadcast_shape(from, &inputs[1].shape);
    case TD_OP_RESHAPE: return reshaped(&op->reshape, from);
    case TD_OP_TRANSPOSE:
        for (; to.rank < from->rank; to.rank++)
            to.dims[to.rank] = from->dims[source_axis(&op->transpose, to.rank, from->rank)];
        return to;
    case TD_OP_SQUEEZE:
        for (int axis = 0; axis < from->rank; axis++)
            if (op->squeeze.axes.count ? !is_listed(&op->squeeze.axes, axis, from->rank)
                                       : from->dims[axis] != 1)
                to.dims[to.rank++] = from->dims[axis];
        return to;
    case TD_OP_UNSQUEEZE:
        to.rank = from->rank + op->unsqueeze.axes.count;
        for (int64_t axis = to.rank - 1, left = from->rank; axis >= 0; axis--)
            to.dims[axis] = is_listed(&op->unsqueeze.axes, axis, to.rank) ? 1 : from->dims[--left];
        return to;
    case TD_OP_TOP_K:
        for (int axis = 0, seen = 0; axis < from->rank; axis++)
            if (!is_along(&op->top_k.axes, axis, from->rank))
                to.dims[to.rank++] = from->dims[axis];
            else if (seen++ == 0)
                to.dims[to.rank++] = op->top_k.k;
        return to;
    default: return *from;
    }
}

bool glue_reference_spec(const td_op *op, const td_spec *inputs, td_spec *output)
{
    *output = (td_spec){inputs[0].dtype, .shape = output_shape(op, inputs)};
    if (only_moves_elements(op)) {
        output->quant = inputs[0].quant;
    } else if (op->kind == TD_OP_CAST) {
        output->dtype = op->cast.dtype;
        output->quant = op->cast.quant;
    } else if (op->kind == TD_OP_BINARY) {
        const td_dtype dtype = operand_dtype(&op->binary, inputs);
        output->dtype = op->binary.mode >= TD_BINARY_EQ ? TD_BOOL : dtype;
        return dtype != TD_DTYPE_NONE;
    } else if (!td_is_float(output->dtype)) {
        output->dtype = td_is_quantized(&inputs[0]) ? TD_FLOAT32 : TD_FLOAT64;
    }
    return true;
}

static bounds exactly(long double value)
{
    return (bounds){value, value};
}

static bounds probability(td_dtype dtype, long double value)
{
    const long double error = 8 * (dtype == TD_FLOAT64 ? 1e-14L : 4e-6L) * value;
    const long double tiny = 8.0L * (dtype == TD_FLOAT64 ? DBL_MIN : FLT_MIN);
    return value < tiny && value != 0 ? (bounds){0, tiny} : (bounds){value - error, value + error};
}

static long double operand(const td_binary *binary, td_dtype dtype, const td_tensor *inputs,
                           int side, const int64_t *index, int64_t rank)
{
    if (binary->has_scalar && side != binary->scalar_first)
        return td_is_float(dtype) ? nearest_float(dtype, binary->scalar) : binary->scalar;
    const td_tensor *input = &inputs[binary->has_scalar ? 0 : side];
    return cast_element(&(td_cast){dtype}, input, offset_in(&input->spec.shape, index, rank));
}

/* For the ops whose every output comes from one element of each input. */
static void walk_elements(const td_op *op, const td_tensor *inputs, const td_spec *output,
                          verdict_fn *verdict, void *context)
{
    const int64_t rank = output->shape.rank;
    const td_dtype dtype =
        op->kind == TD_OP_BINARY
            ? operand_dtype(&op->binary, (td_spec[]){inputs[0].spec, inputs[1].spec})
            : output->dtype;
    int64_t index[TD_MAX_RANK] = {0}, number = 0;
    bounds b;
    do {
        if (op->kind == TD_OP_CAST) {
            b = exactly(cast_element(&op->cast, inputs, number));
        } else if (op->kind == TD_OP_SIGMOID) {
            b = probability(dtype,
                            1 / (1 + expl(-cast_element(&(td_cast){dtype}, inputs, number))));
        } else if (op->kind == TD_OP_BINARY) {
            b = exactly(binary_result(op->binary.mode, dtype,
                                      operand(&op->binary, dtype, inputs, 0, index, rank),
                                      operand(&op->binary, dtype, inputs, 1, index, rank)));
        } else if (op->kind == TD_OP_TRANSPOSE) {
            int64_t source[TD_MAX_RANK];
            for (int64_t place = 0; place < rank; place++)
                source[source_axis(&op->transpose, place, rank)] = index[place];
            b = exactly(
                td_element(dtype, inputs->data, offset_in(&inputs->spec.shape, source, rank)));
        } else {
            b = exactly(td_element(dtype, inputs->data, number));
        }
    } while (verdict(context, 0, number++, b) && next_index(index, &output->shape));
}

typedef struct entry {
    long double value;
    int64_t position;
} entry;

static int by_merit(const void *first, const void *second, void *smallest)
{
    const entry *a = first, *b = second;
    const int order = isunordered(a->value, b->value)
                          ? !!isnan(a->value) - !!isnan(b->value)
                          : (a->value > b->value) - (a->value < b->value);
    return order == 0                ? (a->position > b->position) - (a->position < b->position)
           : *(const bool *)smallest ? order
                                     : -order;
}

static void softmax_in_place(entry *line, int64_t length)
{
    long double peak = -INFINITY, total = 0;
    for (int64_t i = 0; i < length; i++)
        peak = fmaxl(peak, line[i].value);
    for (int64_t i = 0; i < length; i++)
        total += line[i].value = expl(line[i].value - peak);
    for (int64_t i = 0; i < length; i++)
        line[i].value /= total;
}

static void walk_lines(const td_op *op, const td_tensor *input, const td_spec *output,
                       verdict_fn *verdict, void *context)
{
    const bool ranks = op->kind == TD_OP_TOP_K;
    const td_shape *shape = &input->spec.shape;
    int64_t length = 1, step = 1;
    for (int64_t axis = 0; axis < shape->rank; axis++) {
        const bool along = is_along(ranks ? &op->top_k.axes : &op->softmax.axes, axis, shape->rank);
        length *= along ? shape->dims[axis] : 1;
        step = along ? 1 : step * shape->dims[axis];
    }
    TD_AUTO_FREE entry *line = calloc((size_t)length, sizeof *line);
    if (!line)
        errx(1, "the reference is out of memory");

    const int64_t kept = ranks ? op->top_k.k : length;
    for (int64_t number = 0; number < td_shape_elements(shape) / length; number++) {
        for (int64_t i = 0; i < length; i++) {
            const int64_t at = (number / step * length + i) * step + number % step;
            line[i] = (entry){ranks ? td_element(output->dtype, input->data, at)
                                    : cast_element(&(td_cast){output->dtype}, input, at),
                              i};
        }
        if (ranks)
            qsort_r(line, (size_t)length, sizeof *line, by_merit, &(bool){op->top_k.smallest});
        else
            softmax_in_place(line, length);
        for (int64_t i = 0; i < kept; i++) {
            const int64_t at = (number / step * kept + i) * step + number % step;
            const long double value = line[i].value;
            if (!verdict(context, 0, at,
                         ranks ? exactly(value) : probability(output->dtype, value)) ||
                (ranks && !verdict(context, 1, at, exactly((long double)line[i].position))))
                return;
        }
    }
}

void glue_reference_walk(const td_op *op, const td_tensor *inputs, const td_spec *output,
                         verdict_fn *verdict, void *context)
{
    if (td_shape_elements(&output->shape) == 0)
        return;
    if (op->kind == TD_OP_SOFTMAX || op->kind == TD_OP_TOP_K)
        walk_lines(op, inputs, output, verdict, context);
    else
        walk_elements(op, inputs, output, verdict, context);
}
