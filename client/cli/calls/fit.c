#include "client/cli/calls/fit.h"

#include "core/error.h"

static void make_square(td_spatial *window)
{
    if (window->count == 1)
        *window = (td_spatial){2, {window->at[0], window->at[0]}};
}

static td_code fit_pool(td_pool *pool, const options *o, medium kind, td_error *error)
{
    if (kind == MEDIUM_IMAGE) {
        make_square(&pool->kernel);
        make_square(&pool->adaptive);
    }
    if (kind != MEDIUM_ARRAY && !o->has_layout) {
        pool->layout = TD_NHWC;
        if (pool->global && pool->global_axes == 0)
            pool->global_axes = kind == MEDIUM_IMAGE ? 2 : 1;
    }
    return td_pool_set_pads(pool, &o->pads, "--pad", error);
}

/* Positions are counted in row-major order, which along one axis is the same either way. */
bool fits_reversed(const options *o)
{
    const td_reduce *reduce = &o->op.reduce;
    const bool gives_positions =
        reduce->mode == TD_REDUCE_ARGMAX || reduce->mode == TD_REDUCE_ARGMIN;
    return o->commands == REDUCE && !o->mask && o->reading.shape.rank == 0 &&
           (!gives_positions || reduce->axes.count == 1);
}

/* Reduces the mirrored axes and transposes the result, which is far smaller than the input. */
static td_code fit_reversed(td_spec spec, td_step *steps, size_t *count, td_error *error)
{
    const td_shape stored = spec.shape;
    for (int axis = 0; axis < stored.rank; axis++)
        spec.shape.dims[axis] = stored.dims[stored.rank - 1 - axis];
    td_job job; /* so that a refusal quotes what the user wrote */
    TD_TRY(td_op_resolve(&steps->op, &spec, 1, &job, error));
    td_axes *axes = &steps->op.reduce.axes;
    for (int i = 0; i < axes->count; i++)
        axes->at[i] = -1 - axes->at[i];
    if (job.outputs[0].shape.rank > 1)
        steps[(*count)++] = (td_step){{TD_OP_TRANSPOSE}};
    return TD_OK;
}

td_code fit_op(const options *o, const source *subject, td_step steps[MOST_OP_STEPS], size_t *count,
               td_error *error)
{
    steps[0] = (td_step){o->op, .backend = o->backend};
    *count = 1;
    if (o->op.kind == TD_OP_POOL)
        return fit_pool(&steps->op.pool, o, subject->file.medium, error);
    return subject->file.is_reversed ? fit_reversed(subject->input.tensor.spec, steps, count, error)
                                     : TD_OK;
}
