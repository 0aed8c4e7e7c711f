#include "tests/backends/required.h"

#include "core/error.h"
#include "core/geometry.h"
#include "core/spec.h"

static bool needs_float64(const td_job *job)
{
    const td_spec *input = &job->inputs[0];
    const td_dtype output = job->outputs[0].dtype;
    if (td_is_float(input->dtype) || td_is_quantized(input))
        return output == TD_FLOAT64;
    if (job->op.kind == TD_OP_REDUCE) {
        const td_reduce_mode mode = job->op.reduce.mode;
        if (mode == TD_REDUCE_MEAN)
            return !td_is_float(output);
        return output == TD_FLOAT64 || mode == TD_REDUCE_L2 || mode >= TD_REDUCE_LOGSUM;
    }
    const td_pool *pool = &job->op.pool;
    if (pool->mode == TD_POOL_L2 || (pool->mode == TD_POOL_LP && pool->p == 2))
        return td_dtype_size(input->dtype) > 2;
    return pool->mode == TD_POOL_LP && pool->p != 1;
}

static bool reaches_far(const td_job *job)
{
    enum { FAR = 1 << 28 };
    const td_pool_geometry geometry = td_pool_geometry_of(job);
    for (const td_pool_axis *axis = geometry.axes; axis < geometry.axes + TD_MAX_SPATIAL; axis++)
        if (axis->kernel > FAR / axis->dilation ||
            td_max(axis->stride, td_max(axis->pad_begin, axis->pad_end)) > FAR)
            return true;
    return false;
}

static bool is_required(unsigned types, const td_job *job)
{
    return (job->op.kind == TD_OP_REDUCE || (job->op.kind == TD_OP_POOL && !reaches_far(job))) &&
           types >> job->inputs[0].dtype & 1 && (types >> TD_FLOAT64 & 1 || !needs_float64(job));
}

td_code unless_required(const harness *h, const td_job *job, td_code outcome, td_error *error)
{
    if (outcome != TD_UNIMPLEMENTED || !is_required(h->required, job))
        return outcome;
    td_error_prefix(error, "it declined a required op");
    return TD_FAILED_PRECONDITION;
}
