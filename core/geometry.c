#include "core/geometry.h"

#include "core/util.h"

static td_pool_axis adaptive_axis(int64_t input, int64_t output)
{
    const bool even = input > 0 && input % output == 0;
    const int64_t stride = td_max(td_ceil_div(input, output), 1);
    return (td_pool_axis){input, output, stride + !even, stride, 1, .adaptive = !even};
}

td_pool_geometry td_pool_geometry_of(const td_job *job)
{
    const td_pool *pool = &job->op.pool;
    const td_shape *input = &job->inputs[0].shape, *output = &job->outputs[0].shape;
    const int64_t spatial = pool->kernel.count + pool->adaptive.count;
    const int64_t first = input->rank - spatial - (pool->layout == TD_NHWC);

    td_pool_geometry geometry = {.planes = 1, .channels = 1};
    for (int axis = 0; axis < first; axis++)
        geometry.planes *= input->dims[axis];
    if (pool->layout == TD_NHWC)
        geometry.channels = input->dims[input->rank - 1];

    for (int slot = 0; slot < TD_MAX_SPATIAL; slot++) {
        const int64_t i = slot - (TD_MAX_SPATIAL - spatial);
        if (i < 0)
            geometry.axes[slot] = adaptive_axis(1, 1);
        else if (pool->adaptive.count)
            geometry.axes[slot] = adaptive_axis(input->dims[first + i], output->dims[first + i]);
        else
            geometry.axes[slot] = (td_pool_axis){
                .input = input->dims[first + i],
                .output = output->dims[first + i],
                .kernel = pool->kernel.at[i],
                .stride = pool->stride.at[i],
                .dilation = pool->dilation.at[i],
                .pad_begin = pool->pad_begin.at[i],
                .pad_end = pool->pad_end.at[i],
            };
    }
    return geometry;
}

/* How many taps of a window that starts at `start` lie before `position`. */
static int64_t taps_before(const td_pool_axis *axis, int64_t start, int64_t position)
{
    const int64_t distance = position - start;
    return td_clamp(axis->dilation == 1 ? distance : td_ceil_div(distance, axis->dilation), 0,
                    axis->kernel);
}

td_window td_pool_window(const td_pool_axis *axis, int64_t output)
{
    if (axis->adaptive) {
        const __int128 scaled = (__int128)output * axis->input;
        const int64_t first = (int64_t)(scaled / axis->output);
        const int64_t end = (int64_t)((scaled + axis->input + axis->output - 1) / axis->output);
        return (td_window){first, end - first, end - first};
    }
    const int64_t start = output * axis->stride - axis->pad_begin;
    const int64_t skipped = taps_before(axis, start, 0);
    return (td_window){
        .first = td_clamp(start + skipped * axis->dilation, 0, axis->input),
        .taps = taps_before(axis, start, axis->input) - skipped,
        .padded_taps = taps_before(axis, start, axis->input + axis->pad_end),
    };
}

/* The mask's stride along each axis of the input. */
static void broadcast_strides(const td_shape *mask, int64_t rank, int64_t *strides)
{
    int64_t stride = 1;
    for (int64_t axis = mask->rank - 1; axis >= 0; axis--) {
        strides[axis + rank - mask->rank] = mask->dims[axis] == 1 ? 0 : stride;
        stride *= mask->dims[axis];
    }
}

td_reduce_geometry td_reduce_geometry_of(const td_job *job)
{
    const td_shape *shape = &job->inputs[0].shape;
    const td_axes *axes = &job->op.reduce.axes;
    int64_t mask_strides[TD_MAX_RANK] = {0};
    if (job->input_count > 1)
        broadcast_strides(&job->inputs[1].shape, shape->rank, mask_strides);

    td_reduce_geometry geometry = {.outputs = 1, .elements_per_output = 1};
    for (int axis = 0, listed = 0; axis < shape->rank; axis++) {
        const td_reduce_loop loop = {shape->dims[axis], mask_strides[axis],
                                     listed < axes->count && axes->at[listed] == axis};
        listed += loop.reduced;
        *(loop.reduced ? &geometry.elements_per_output : &geometry.outputs) *= loop.length;
        if (loop.length == 1)
            continue;

        td_reduce_loop *outer = geometry.count ? &geometry.loops[geometry.count - 1] : NULL;
        if (outer && outer->reduced == loop.reduced &&
            outer->mask_stride == loop.mask_stride * loop.length) {
            outer->length *= loop.length;
            outer->mask_stride = loop.mask_stride;
        } else {
            geometry.loops[geometry.count++] = loop;
        }
    }
    return geometry;
}
