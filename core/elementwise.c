/* Validation and type inference of the ops that give a value for each element: cast, binary,
 * sigmoid and softmax. */
#include <inttypes.h>
#include <math.h>

#include "core/axes.h"
#include "core/error.h"
#include "core/names.h"
#include "core/resolve.h"
#include "core/tensor.h"

static const char *const mode_names[TD_BINARY_END] = {"unknown", TD_BINARY_MODES(TD_NAME_ENTRY)};

const char *td_binary_mode_name(td_binary_mode mode)
{
    return td_name_of(mode_names, TD_BINARY_END, mode);
}

td_binary_mode td_binary_mode_from_name(const char *name)
{
    return (td_binary_mode)td_value_named(mode_names, TD_BINARY_END, name);
}

/* Adds an output of the first input's shape. */
static td_spec *add_output(td_job *job, td_op_kind kind, td_dtype dtype)
{
    td_spec *output = &job->outputs[job->output_count++];
    job->op.kind = kind;
    output->dtype = dtype;
    output->shape = job->inputs[0].shape;
    return output;
}

static bool is_integer(td_dtype dtype)
{
    return !td_is_float(dtype) && dtype != TD_BOOL;
}

td_code td_resolve_cast(const td_op *op, td_job *job, td_error *error)
{
    const td_cast *cast = &op->cast;
    td_spec *input = &job->inputs[0];
    TD_TRY(td_dtype_check(cast->dtype, "cast", "dtype", error));
    TD_TRY(td_quant_check(cast->quant, cast->dtype, "cast", "quant", error));
    TD_TRY(td_quant_check(cast->in_quant, input->dtype, "cast", "in_quant", error));
    if ((cast->round || cast->saturate) && !is_integer(cast->dtype))
        return td_invalid(error, "cast.%s is set for %s; only a cast to an integer type takes it",
                          cast->round ? "round" : "saturate", td_dtype_name(cast->dtype));
    if (cast->in_quant.scale != 0)
        input->quant = cast->in_quant;

    td_spec *output = add_output(job, TD_OP_CAST, cast->dtype);
    if (cast->quant.scale != 0)
        output->quant = cast->quant;
    job->op.cast.round = cast->round;
    job->op.cast.saturate = cast->saturate;
    return TD_OK;
}

/* The narrowest type of a class that has at least `size` bytes, or float64 if there is none. */
static td_dtype narrowest(td_dtype_class kind, size_t size)
{
    for (td_dtype dtype = TD_DTYPE_NONE + 1; dtype < TD_DTYPE_END; dtype++)
        if (td_dtype_class_of(dtype) == kind && td_dtype_size(dtype) >= size)
            return dtype;
    return TD_FLOAT64;
}

/* As NumPy promotes. It relies on the order of the classes: float, signed, unsigned, bool. */
static td_dtype common_dtype(td_dtype a, td_dtype b)
{
    const td_dtype_class kind = td_dtype_class_of(a), other = td_dtype_class_of(b);
    const size_t size = td_dtype_size(a), other_size = td_dtype_size(b);
    if (kind > other || (kind == other && size < other_size))
        return common_dtype(b, a);
    if (a == b || b == TD_BOOL || size > other_size)
        return a;
    return narrowest(kind, 2 * other_size);
}

static td_code broadcast(const td_shape *a, const td_shape *b, td_shape *both, td_error *error)
{
    both->rank = td_max(a->rank, b->rank);
    for (int64_t back = 1; back <= both->rank; back++) {
        const int64_t x = back <= a->rank ? a->dims[a->rank - back] : 1,
                      y = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (x != y && x != 1 && y != 1)
            return td_invalid(
                error,
                "the inputs have shapes %s and %s; to broadcast, their dimensions at axis -%" PRId64
                " must be equal, or one must be 1",
                td_shape_text(a).text, td_shape_text(b).text, back);
        both->dims[both->rank - back] = x == 1 ? y : x;
    }
    return TD_OK;
}

/* Whether `value` is one of an integer type or of bool. */
static bool holds(td_dtype dtype, double value)
{
    const bool has_sign = td_dtype_class_of(dtype) == TD_CLASS_SIGNED;
    const double end = dtype == TD_BOOL ? 2 : ldexp(1, 8 * (int)td_dtype_size(dtype) - has_sign);
    return value == trunc(value) && value < end && value >= (has_sign ? -end : 0);
}

static td_code resolve_scalar(const td_binary *binary, td_binary *to, td_error *error)
{
    if (!td_is_float(to->dtype) && !holds(to->dtype, binary->scalar)) {
        if (binary->mode < TD_BINARY_EQ)
            return td_invalid(error,
                              "binary.scalar is %.17g; it must be a value of %s, or binary.dtype "
                              "must name a type that holds it",
                              binary->scalar, td_dtype_name(to->dtype));
        if (binary->dtype)
            return td_invalid(error,
                              "binary.scalar is %.17g; it must be a value of binary.dtype, %s",
                              binary->scalar, td_dtype_name(to->dtype));
        to->dtype = TD_FLOAT64;
    }
    to->has_scalar = true;
    to->scalar_first = binary->scalar_first;
    to->scalar = td_nearest(to->dtype, binary->scalar);
    return TD_OK;
}

td_code td_resolve_binary(const td_op *op, td_job *job, td_error *error)
{
    const td_binary *binary = &op->binary;
    if (binary->mode <= TD_BINARY_NONE || binary->mode >= TD_BINARY_END)
        return td_invalid(error, "binary.mode is %d; it must be a known mode, 1 (add) to %d (%s)",
                          (int)binary->mode, TD_BINARY_END - 1,
                          td_binary_mode_name(TD_BINARY_END - 1));
    if (job->input_count + binary->has_scalar != 2)
        return td_invalid(error, "binary has %s; it takes two inputs, or one and a scalar",
                          binary->has_scalar ? "two inputs and a scalar"
                                             : "one input and no scalar");
    if (binary->scalar_first && !binary->has_scalar)
        return td_invalid(error, "binary.scalar_first is set; it needs a scalar");

    const td_spec *a = &job->inputs[0], *b = &job->inputs[job->input_count - 1];
    td_binary *to = &job->op.binary;
    to->mode = binary->mode;
    to->dtype = binary->dtype ? binary->dtype : common_dtype(td_value_dtype(a), td_value_dtype(b));
    TD_TRY(td_dtype_check(to->dtype, "binary", "dtype", error));
    if (to->dtype == TD_BOOL && (to->mode == TD_BINARY_SUB || to->mode == TD_BINARY_DIV))
        return td_invalid(
            error,
            "binary.mode is %s, which bool does not have; binary.dtype must name another type",
            td_binary_mode_name(to->mode));
    if (binary->has_scalar)
        TD_TRY(resolve_scalar(binary, to, error));

    td_spec *output = add_output(job, TD_OP_BINARY, to->mode >= TD_BINARY_EQ ? TD_BOOL : to->dtype);
    return broadcast(&a->shape, &b->shape, &output->shape, error);
}

static td_dtype real_dtype(const td_spec *input)
{
    return td_is_float(td_value_dtype(input)) ? td_value_dtype(input) : TD_FLOAT64;
}

td_code td_resolve_sigmoid(const td_op *op, td_job *job, td_error *error)
{
    (void)error;
    add_output(job, op->kind, real_dtype(&job->inputs[0]));
    return TD_OK;
}

td_code td_resolve_softmax(const td_op *op, td_job *job, td_error *error)
{
    const td_spec *output = add_output(job, op->kind, real_dtype(&job->inputs[0]));
    return td_adjacent_axes(&op->softmax.axes, output->shape.rank, "softmax", &job->op.softmax.axes,
                            error);
}
