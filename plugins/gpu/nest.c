#include "plugins/gpu/nest.h"

#include <inttypes.h>

#include "core/error.h"

static gpu_axis plain_axis(int64_t length, bool reduced)
{
    return (gpu_axis){{length, reduced ? 1 : length, reduced ? length : 1, 1, 1},
                      .reduced = reduced};
}

/* Joins the axis to the last if they act alike. */
static void append_plain(gpu_nest *nest, int64_t length, bool reduced)
{
    if (length == 1)
        return;
    if (nest->count > 0 && nest->axes[nest->count - 1].reduced == reduced)
        length *= nest->axes[--nest->count].windows.input;
    nest->axes[nest->count++] = plain_axis(length, reduced);
}

static bool is_whole(const td_pool_axis *axis, bool count_pad)
{
    const td_window window = td_pool_window(axis, 0);
    return axis->output == 1 && window.taps == axis->input &&
           (!count_pad || window.padded_taps == window.taps);
}

static bool is_identity(const td_pool_axis *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->pad_begin == 0 &&
           axis->output == axis->input;
}

static gpu_nest pooling_nest(const td_job *job, bool count_pad)
{
    const td_pool_geometry geometry = td_pool_geometry_of(job);
    gpu_nest nest = {.is_reduction = true};
    append_plain(&nest, geometry.planes, false);
    for (int i = 0; i < TD_MAX_SPATIAL; i++) {
        const bool whole = is_whole(&geometry.axes[i], count_pad);
        nest.is_reduction &= whole || is_identity(&geometry.axes[i]);
        append_plain(&nest, geometry.axes[i].input, whole);
    }
    append_plain(&nest, geometry.channels, false);
    if (nest.is_reduction)
        return nest;

    nest = (gpu_nest){.count = AXIS_CHANNELS + 1};
    for (int i = 0; i < TD_MAX_SPATIAL; i++) {
        td_pool_axis *axis = &nest.axes[AXIS_DEPTH + i].windows;
        *axis = geometry.axes[i];
        axis->stride = axis->output == 1 && i < TD_MAX_SPATIAL - 1 && !job->op.pool.adaptive.count
                           ? 1
                           : axis->stride;
        axis->dilation = axis->kernel == 1 ? 1 : axis->dilation;
    }
    /* A thread takes several rows, so the planes of a one-dimensional pooling serve as those. */
    const bool is_flat = job->op.pool.kernel.count + job->op.pool.adaptive.count == 1;
    nest.axes[AXIS_PLANES] = plain_axis(1, false);
    nest.axes[is_flat ? AXIS_HEIGHT : AXIS_PLANES] = plain_axis(geometry.planes, false);
    nest.axes[AXIS_CHANNELS] = plain_axis(geometry.channels, false);
    return nest;
}

static gpu_nest reduction_nest(const td_job *job)
{
    const td_reduce_geometry geometry = td_reduce_geometry_of(job);
    gpu_nest nest = {true, geometry.count};
    for (int i = 0; i < geometry.count; i++) {
        nest.axes[i] = plain_axis(geometry.loops[i].length, geometry.loops[i].reduced);
        nest.axes[i].mask_pitch = geometry.loops[i].mask_stride;
    }
    return nest;
}

static td_code check_windows(const gpu_nest *nest, td_error *error)
{
    enum { FARTHEST = 1 << 28 };
    double volume = 1;
    for (int i = AXIS_DEPTH; i <= AXIS_WIDTH; i++) {
        const td_pool_axis *axis = &nest->axes[i].windows;
        volume *= (double)axis->kernel;
        if ((double)axis->kernel * (double)axis->dilation > FARTHEST || axis->stride > FARTHEST ||
            td_max(axis->pad_begin, axis->pad_end) > FARTHEST ||
            (axis->adaptive && axis->output > FARTHEST) || volume > FARTHEST)
            return gpu_decline(error,
                               "its 32-bit indices allow windows, strides and pads of at most %d",
                               FARTHEST);
    }
    return TD_OK;
}

/* Counts and positions have 32 bits, and a rounded quotient needs two to spare. */
static td_code check_counts(const td_job *job, const gpu_recipe *recipe, int64_t per_output,
                            td_error *error)
{
    const bool divides = recipe->fold == FOLD_INTEGERS && job->op.kind == TD_OP_POOL;
    const int64_t most = divides ? (1 << 30) - 1 : UINT32_MAX - 1;
    const int64_t count =
        job->output_count > 1 ? td_shape_elements(&job->inputs[0].shape) : per_output;
    if (count > most)
        return gpu_decline(error, "it counts at most %" PRId64 " elements; this needs %" PRId64,
                           most, count);
    return TD_OK;
}

td_code gpu_nest_of(const td_job *job, const gpu_recipe *recipe, gpu_nest *nest, td_error *error)
{
    const bool pooling = job->op.kind == TD_OP_POOL;
    if (td_shape_elements(&job->inputs[0].shape) == 0)
        *nest = (gpu_nest){
            true,
            2,
            {plain_axis(0, true), plain_axis(td_shape_elements(&job->outputs[0].shape), false)}};
    else
        *nest = pooling ? pooling_nest(job, recipe->common.options.count_pad) : reduction_nest(job);

    int64_t pitch = 1, per_output = 1;
    for (int i = nest->count - 1; i >= 0; i--) {
        gpu_axis *axis = &nest->axes[i];
        axis->pitch = pitch;
        axis->position_pitch = pooling ? pitch : axis->reduced ? per_output : 0;
        pitch *= axis->windows.input;
        per_output *= axis->reduced ? axis->windows.input : 1;
    }
    TD_TRY(check_counts(job, recipe, per_output, error));
    return nest->is_reduction ? TD_OK : check_windows(nest, error);
}

/* The most real elements that a window has along the axis. */
static int64_t most_taps(const gpu_axis *axis)
{
    const td_pool_axis *windows = &axis->windows;
    return td_clamp(td_ceil_div(windows->input, windows->dilation), 1, td_max(windows->kernel, 1));
}

static int64_t span_of(const gpu_nest *nest, const gpu_cut *cut)
{
    int64_t span = 1;
    for (int i = 0; i < nest->count; i++) {
        const td_pool_axis *axis = &nest->axes[i].windows;
        const int64_t taps = cut->outputs[i] > 1 ? axis->kernel : cut->taps[i];
        const int64_t reach = (cut->outputs[i] - 1) * axis->stride + (taps - 1) * axis->dilation;
        span += td_clamp(reach, 0, td_max(axis->input - 1, 0)) * nest->axes[i].pitch;
    }
    return span;
}

gpu_cut gpu_cut_input(const gpu_nest *nest, int64_t most_elements)
{
    gpu_cut cut = {0};
    for (int i = 0; i < nest->count; i++) {
        cut.outputs[i] = nest->axes[i].windows.output;
        cut.taps[i] = most_taps(&nest->axes[i]);
    }
    for (int i = 0; i < nest->count; i++) {
        while (span_of(nest, &cut) > most_elements && cut.outputs[i] * cut.taps[i] > 1) {
            int64_t *length = cut.outputs[i] > 1 ? &cut.outputs[i] : &cut.taps[i];
            *length = td_ceil_div(*length, 2);
        }
    }
    return cut;
}

bool gpu_cut_outputs(const gpu_nest *nest, gpu_cut *cut)
{
    for (int i = 0; i < nest->count; i++) {
        if (cut->outputs[i] > 1) {
            cut->outputs[i] = td_ceil_div(cut->outputs[i], 2);
            return true;
        }
    }
    return false;
}

int64_t gpu_cut_blocks(const gpu_nest *nest, const gpu_cut *cut)
{
    int64_t blocks = 1;
    for (int i = 0; i < nest->count; i++)
        blocks *= td_ceil_div(nest->axes[i].windows.output, cut->outputs[i]);
    return blocks;
}

int64_t gpu_cut_shares(const gpu_nest *nest, const gpu_cut *cut)
{
    int64_t shares = 1;
    for (int i = 0; i < nest->count; i++)
        shares *= td_ceil_div(most_taps(&nest->axes[i]), cut->taps[i]);
    return shares;
}

/* Takes the next digit of `number`, counting `total` in steps of `each`, and gives where it is. */
static int64_t take_digit(int64_t *number, int64_t total, int64_t each)
{
    const int64_t base = td_ceil_div(total, each), digit = *number % base;
    *number /= base;
    return digit * each;
}

static gpu_extent extent_of(const td_pool_axis *axis, int64_t first_output, int64_t outputs,
                            int64_t first_tap, int64_t taps)
{
    const td_window window = td_pool_window(axis, first_output);
    int64_t first = window.first + first_tap * axis->dilation;
    int64_t end = first + (td_min(window.taps - first_tap, taps) - 1) * axis->dilation + 1;
    if (outputs > 1 && axis->adaptive) {
        const td_window last = td_pool_window(axis, first_output + outputs - 1);
        end = last.first + last.taps;
    } else if (outputs > 1) {
        first = first_output * axis->stride - axis->pad_begin;
        end = first + (outputs - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
    }
    const int64_t size = td_max(td_min(end, axis->input) - td_max(first, 0), 0);
    return (gpu_extent){first_output, outputs, td_clamp(first, 0, td_max(axis->input - 1, 0)),
                        size};
}

gpu_box gpu_box_at(const gpu_nest *nest, const gpu_cut *cut, int64_t block, int64_t share)
{
    gpu_box box = {.outputs = 1, .span = 1, .mask_span = 1};
    int64_t output_pitch = 1;
    for (int i = nest->count - 1; i >= 0; i--) {
        const gpu_axis *axis = &nest->axes[i];
        const int64_t outputs = axis->windows.output;
        const int64_t first_output = take_digit(&block, outputs, cut->outputs[i]);
        const gpu_extent extent = box.extents[i] =
            extent_of(&axis->windows, first_output, td_min(cut->outputs[i], outputs - first_output),
                      take_digit(&share, most_taps(axis), cut->taps[i]), cut->taps[i]);
        box.first_output += first_output * output_pitch;
        box.outputs *= extent.outputs;
        output_pitch *= outputs;
        box.first += extent.first * axis->pitch;
        box.first_mask += extent.first * axis->mask_pitch;
        box.first_position += extent.first * axis->position_pitch;
        box.span += td_max(extent.size - 1, 0) * axis->pitch;
        box.mask_span += td_max(extent.size - 1, 0) * axis->mask_pitch;
    }
    return box;
}
