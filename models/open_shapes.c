#include "models/open_shapes.h"

#include <string.h>

#include <tensord/plugin.h>

#include "core/error.h"
#include "core/util.h"

/* The first two have many divisors, so that most reshapes take them. The last broadcasts. */
static const int64_t stand_ins[] = {840, 1680, 1};

typedef struct operands {
    td_spec at[2];
    int count;
} operands;

static td_code resolve_with(const td_op *op, operands given, int64_t stand_in, td_job *job,
                            td_error *error)
{
    for (td_spec *spec = given.at; spec < given.at + given.count; spec++)
        for (int axis = 0; axis < spec->shape.rank; axis++)
            if (spec->shape.dims[axis] == TD_DYNAMIC)
                spec->shape.dims[axis] = stand_in;
    return td_op_resolve(op, given.at, given.count, job, error);
}

void td_leave_open(td_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = TD_DYNAMIC;
}

/* An op may refuse every stand-in, and yet take other lengths. This shrinks it and its inputs to
 * one element, which keeps the type and rank of its outputs and its other faults. */
static td_code resolve_shrunk(td_op op, operands given, td_job *job, td_error *error)
{
    const bool takes_1_if_any = op.kind == TD_OP_BINARY || op.kind == TD_OP_SQUEEZE;
    for (int i = 0; !takes_1_if_any && i < given.count; i++)
        td_leave_open(&given.at[i].shape);
    for (int axis = 0; op.kind == TD_OP_POOL && axis < TD_MAX_SPATIAL; axis++)
        op.pool.kernel.at[axis] = td_min(op.pool.kernel.at[axis], 1);
    for (int axis = 0; op.kind == TD_OP_RESHAPE && axis < TD_MAX_RANK; axis++)
        op.reshape.shape.at[axis] = op.reshape.shape.at[axis] < 0 ? op.reshape.shape.at[axis] : 1;
    if (op.kind == TD_OP_TOP_K)
        op.top_k.k = td_min(op.top_k.k, 1);
    return resolve_with(&op, given, 1, job, error);
}

/* Opens each dimension of an output that another stand-in changes, or that could still change: a
 * stride may be longer than them all. */
static void merge(const td_op *op, const td_shape *input, const td_shape *other, td_shape *output)
{
    const bool slides = op->kind == TD_OP_POOL && op->pool.kernel.count > 0;
    for (int axis = 0; axis < output->rank; axis++)
        if (output->dims[axis] != other->dims[axis] || (slides && input->dims[axis] == TD_DYNAMIC))
            output->dims[axis] = TD_DYNAMIC;
}

td_code td_resolve_open(const td_op *op, const td_spec *inputs, int input_count, td_spec outputs[2],
                        td_error *error)
{
    const operands given = {{inputs[0], inputs[input_count - 1]}, input_count};
    td_job job;
    if (td_shape_is_known(&given.at[0].shape) && td_shape_is_known(&given.at[1].shape)) {
        TD_TRY(td_op_resolve(op, inputs, input_count, &job, error));
        memcpy(outputs, job.outputs, 2 * sizeof *outputs);
        return TD_OK;
    }
    td_error faults[TD_COUNT(stand_ins)] = {0};
    size_t passed = 0, alike = 0;
    for (size_t i = 0; i < TD_COUNT(stand_ins); i++) {
        if (resolve_with(op, given, stand_ins[i], &job, &faults[i]) != TD_OK)
            alike += strcmp(faults[i].message, faults[0].message) == 0;
        else if (passed++ == 0)
            memcpy(outputs, job.outputs, 2 * sizeof *outputs);
        else
            for (int j = 0; j < job.output_count; j++)
                merge(op, &inputs[0].shape, &job.outputs[j].shape, &outputs[j].shape);
    }
    if (passed > 1)
        return TD_OK;

    /* A fault that lies in the stand-ins shows them in its message. */
    if (alike == TD_COUNT(stand_ins))
        return td_fail(error, faults[0].code, "%s", faults[0].message);
    if (passed == 0) {
        TD_TRY(resolve_shrunk(*op, given, &job, error));
        memcpy(outputs, job.outputs, 2 * sizeof *outputs);
    }
    td_leave_open(&outputs[0].shape);
    td_leave_open(&outputs[1].shape);
    return TD_OK;
}
