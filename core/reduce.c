/* Validation and shape inference of reduce, and of contract, which becomes a reduce. */
#include <inttypes.h>

#include "core/axes.h"
#include "core/error.h"
#include "core/names.h"
#include "core/resolve.h"
#include "core/spec.h"

enum { CONTRACT_RANK = 4 };

static const char *const mode_names[TD_REDUCE_END] = {"unknown", TD_REDUCE_MODES(TD_NAME_ENTRY)};

const char *td_reduce_mode_name(td_reduce_mode mode)
{
    return td_name_of(mode_names, TD_REDUCE_END, mode);
}

td_reduce_mode td_reduce_mode_from_name(const char *name)
{
    return (td_reduce_mode)td_value_named(mode_names, TD_REDUCE_END, name);
}

static bool is_arg_mode(td_reduce_mode mode)
{
    return mode == TD_REDUCE_ARGMAX || mode == TD_REDUCE_ARGMIN;
}

static bool is_truth_mode(td_reduce_mode mode)
{
    return mode == TD_REDUCE_ALL || mode == TD_REDUCE_ANY;
}

static td_dtype natural_dtype(td_reduce_mode mode, const td_spec *input)
{
    const td_dtype dtype = td_value_dtype(input);
    if (is_arg_mode(mode))
        return TD_INT64;
    if (is_truth_mode(mode))
        return TD_BOOL;
    if (td_is_float(dtype) || mode == TD_REDUCE_MAX || mode == TD_REDUCE_MIN)
        return dtype;
    if (mode == TD_REDUCE_SUM || mode == TD_REDUCE_PRODUCT || mode == TD_REDUCE_L1 ||
        mode == TD_REDUCE_SUMSQ)
        return td_dtype_class_of(dtype) == TD_CLASS_UNSIGNED ? TD_UINT64 : TD_INT64;
    return TD_FLOAT64;
}

static td_code check_mask(const td_spec *mask, const td_shape *input, td_error *error)
{
    if (td_is_quantized(mask))
        return td_invalid(error, "the mask is quantized; it must hold plain values");
    const int64_t missing = input->rank - mask->shape.rank;
    bool fits = missing >= 0;
    for (int axis = 0; fits && axis < mask->shape.rank; axis++)
        fits = mask->shape.dims[axis] == 1 || mask->shape.dims[axis] == input->dims[missing + axis];
    if (!fits)
        return td_invalid(error, "the mask has shape %s; it must broadcast to the input's %s",
                          td_shape_text(&mask->shape).text, td_shape_text(input).text);
    return TD_OK;
}

/* Fills in the job, once `reduce` is valid but for its type and `reduced` has a bit per axis. */
static td_code lower(const td_reduce *reduce, unsigned reduced, const char *owner, td_job *job,
                     td_error *error)
{
    const td_spec *input = &job->inputs[0];
    td_spec *output = &job->outputs[job->output_count++];
    output->dtype = reduce->out_dtype ? reduce->out_dtype : natural_dtype(reduce->mode, input);
    TD_TRY(td_dtype_check(output->dtype, owner, "out_dtype", error));

    job->op.kind = TD_OP_REDUCE;
    td_reduce *to = &job->op.reduce;
    to->mode = reduce->mode;
    to->skip_nan = reduce->skip_nan && td_is_float(input->dtype);
    to->last = reduce->last;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        if (!(reduced >> axis & 1)) {
            output->shape.dims[output->shape.rank++] = input->shape.dims[axis];
            continue;
        }
        if (input->shape.dims[axis] == 0 && is_arg_mode(reduce->mode))
            return td_invalid(error, "reduce.axes holds axis %d, of length 0; %s needs an element",
                              axis, td_reduce_mode_name(reduce->mode));
        to->axes.at[to->axes.count++] = axis;
        if (reduce->keep_dims)
            output->shape.dims[output->shape.rank++] = 1;
    }
    return TD_OK;
}

td_code td_resolve_reduce(const td_op *op, td_job *job, td_error *error)
{
    const td_reduce *reduce = &op->reduce;
    const td_shape *shape = &job->inputs[0].shape;
    if (reduce->mode <= TD_REDUCE_NONE || reduce->mode >= TD_REDUCE_END)
        return td_invalid(error, "reduce.mode is %d; it must be a known mode, 1 (sum) to %d (%s)",
                          (int)reduce->mode, TD_REDUCE_END - 1,
                          td_reduce_mode_name(TD_REDUCE_END - 1));
    if (reduce->last && !is_arg_mode(reduce->mode))
        return td_invalid(error, "reduce.last is set for %s; only argmax and argmin take it",
                          td_reduce_mode_name(reduce->mode));
    if (job->input_count == 2)
        TD_TRY(check_mask(&job->inputs[1], shape, error));

    unsigned reduced;
    TD_TRY(td_axis_set(&reduce->axes, -shape->rank, shape->rank, "reduce", &reduced, error));
    return lower(reduce, reduce->axes.count ? reduced : ~0U, "reduce", job, error);
}

td_code td_resolve_contract(const td_op *op, td_job *job, td_error *error)
{
    const td_contract *contract = &op->contract;
    const td_spec *input = &job->inputs[0];
    if (contract->mode < TD_REDUCE_SUM || contract->mode > TD_REDUCE_MAX)
        return td_invalid(error, "contract.mode is %s; it must be sum, product, all, any or max",
                          td_reduce_mode_name(contract->mode));
    if (input->shape.rank > CONTRACT_RANK)
        return td_invalid(error, "the input has rank %" PRId64 "; contract takes at most %d",
                          input->shape.rank, CONTRACT_RANK);
    if (contract->axes.count < 1 || contract->axes.count > CONTRACT_RANK)
        return td_invalid(error, "contract.axes has %" PRId64 " values; it must have 1 to %d",
                          contract->axes.count, CONTRACT_RANK);
    unsigned reduced;
    TD_TRY(td_axis_set(&contract->axes, 0, CONTRACT_RANK, "contract", &reduced, error));

    td_reduce reduce = {contract->mode, contract->out_dtype, .skip_nan = contract->skip_nan};
    if (!reduce.out_dtype && is_truth_mode(reduce.mode))
        reduce.out_dtype = td_value_dtype(input);
    TD_TRY(lower(&reduce, reduced >> (CONTRACT_RANK - input->shape.rank), "contract", job, error));

    td_shape *shape = &job->outputs[0].shape;
    const td_shape kept = *shape;
    const int64_t filled = CONTRACT_RANK - kept.rank;
    shape->rank = CONTRACT_RANK;
    for (int axis = 0; axis < CONTRACT_RANK; axis++)
        shape->dims[axis] = axis < filled ? 1 : kept.dims[axis - filled];
    return TD_OK;
}
