#include "plugins/gpu/run.h"

#include "core/error.h"
#include "plugins/gpu/buffer.h"

/* Every device allows 65,535 groups each way. Rows of fewer threads than that also keep PoCL from
 * compiling a second variant. Kernels ignore the groups that fill the last row. */
enum { MOST_GRID_WIDTH = 65535 / GROUP };

static td_operand operand_of(const td_run *run, int number)
{
    return number < GPU_OUTPUT ? run->inputs[number] : run->outputs[number - GPU_OUTPUT];
}

/* A stretch that lies across two blocks of its tensor is copied into one. */
static td_code resolve(gpu_device *device, const gpu_binding *binding, const td_run *run,
                       int number, gpu_range *range, td_error *error)
{
    if (binding->source == SOURCE_STATES) {
        *range = (gpu_range){device->states[binding->states].block, .bytes = binding->bytes};
        return TD_OK;
    }
    const td_operand operand = operand_of(run, number);
    if (device->traits.listed.host_memory) {
        *range =
            (gpu_range){.bytes = binding->bytes, .host = (char *)operand.host + binding->offset};
        return TD_OK;
    }
    *range = gpu_buffer_range(operand.device, binding->offset, binding->bytes);
    if (range->bytes == binding->bytes)
        return TD_OK;
    TD_TRY(gpu_reserve(device, &device->staging[number], binding->bytes, error));
    *range = (gpu_range){device->staging[number].block, .bytes = binding->bytes};
    return gpu_buffer_stage(operand.device, binding->offset, *range, false, error);
}

static td_code queue_launch(const td_plan *plan, const gpu_launch_plan *launch, const td_run *run,
                            td_error *error)
{
    gpu_device *device = plan->device;
    gpu_range ranges[GPU_OPERANDS] = {0};
    for (int i = 0; i < GPU_OPERANDS; i++)
        if (launch->bindings[i].source != SOURCE_NONE)
            TD_TRY(resolve(device, &launch->bindings[i], run, i, &ranges[i], error));

    const int64_t groups = launch->spread.groups, rows = td_ceil_div(groups, MOST_GRID_WIDTH);
    const size_t grid[] = {(size_t)td_ceil_div(groups, rows), (size_t)rows};
    TD_TRY(gpu_launch(device->driver, plan->programs[launch->spread.kernel], launch->arguments,
                      ranges, grid, error));
    for (int i = GPU_OUTPUT; i < GPU_OPERANDS; i++)
        if (ranges[i].block && ranges[i].block == device->staging[i].block)
            TD_TRY(gpu_buffer_stage(operand_of(run, i).device, launch->bindings[i].offset,
                                    ranges[i], true, error));
    return TD_OK;
}

static td_code queue_all(const td_plan *plan, const td_run *run, td_error *error)
{
    gpu_device *device = plan->device;
    for (size_t i = 0; i < TD_COUNT(device->states); i++)
        TD_TRY(gpu_reserve(device, &device->states[i], plan->state_bytes[i], error));
    for (int64_t i = 0; i < plan->count; i++) {
        if (i > 0 && plan->launches[i].starts_box)
            TD_TRY(gpu_settle(device, TD_OK, error));
        if (td_run_cancelled(run))
            return td_fail(error, TD_CANCELLED, "cancelled");
        TD_TRY(queue_launch(plan, &plan->launches[i], run, error));
    }
    return TD_OK;
}

td_code gpu_run(const td_plan *plan, const td_run *run, td_error *error)
{
    return gpu_settle(plan->device, queue_all(plan, run, error), error);
}

td_code gpu_upload_arguments(gpu_device *device, const gpu_arguments *arguments, gpu_block **block,
                             td_error *error)
{
    _Static_assert(sizeof *arguments % 16 == 0, "std140 rounds a structure up to 16 bytes");
    TD_TRY(gpu_allocate(device->driver, sizeof *arguments, block, error));
    return gpu_write(device->driver, (gpu_range){*block, .bytes = sizeof *arguments}, arguments,
                     error);
}

td_code gpu_warm_up(gpu_device *device, gpu_program *program, td_error *error)
{
    static const gpu_arguments idle = {.groups_per_part = 1,
                                       .column_cells = 1,
                                       .channel_cells = 1,
                                       .tile_columns = 1,
                                       .tile_channels = 1};
    gpu_block *arguments = NULL;
    td_code code = gpu_upload_arguments(device, &idle, &arguments, error);
    if (code == TD_OK)
        code = gpu_launch(device->driver, program, arguments, (gpu_range[GPU_OPERANDS]){0},
                          (size_t[]){1, 1}, error);
    if (arguments)
        gpu_release_block(arguments);
    return gpu_settle(device, code, error);
}
