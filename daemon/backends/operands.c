#include "core/declared.h"
#include "core/error.h"
#include "daemon/backends/port.h"

td_code td_device_memory_create(const td_backend_device *device, size_t bytes, const td_wait *wait,
                                td_device_memory **memory, td_error *error)
{
    TD_AUTO_FREE td_device_memory *made = malloc(sizeof *made);
    if (!made)
        return td_out_of_memory(error);
    *made = (td_device_memory){device->backend, .references = 1};
    TD_TRY(td_backend_await(device->backend, wait, error));
    TD_TRY(device->backend->port->allocate(device, bytes, wait, &made->handle, error));
    *memory = made;
    made = NULL;
    return TD_OK;
}

td_device_memory *td_device_memory_retain(td_device_memory *memory)
{
    memory->references++;
    return memory;
}

void td_device_memory_release(td_device_memory *memory)
{
    if (!memory || --memory->references > 0)
        return;
    if (!td_device_memory_is_stale(memory))
        memory->backend->port->release_buffer(memory->backend, memory->handle);
    free(memory);
}

bool td_device_memory_is_stale(const td_device_memory *memory)
{
    return !td_handle_is_live(memory->backend, memory->handle);
}

td_code td_device_upload(td_device_memory *to, td_place from, size_t bytes, const td_wait *wait,
                         td_error *error)
{
    return to->backend->port->copy(to, from, bytes, true, wait, error);
}

td_code td_device_download(td_place to, td_device_memory *from, size_t bytes, const td_wait *wait,
                           td_error *error)
{
    return from->backend->port->copy(from, to, bytes, false, wait, error);
}

td_run td_shapes_of_model(const td_launch *launch)
{
    const td_model_key *key = &launch->model->key;
    return (td_run){sizeof(td_run), .input_count = key->input_count,
                    .output_count = key->output_count, launch->input_specs, launch->output_specs};
}

td_code td_launch_place(td_launch *launch, const td_run *shapes, int output, const td_spec *spec,
                        td_place *place, td_error *error)
{
    if (output < 0 || output >= shapes->output_count ||
        td_shape_is_known(&shapes->output_specs[output].shape) ||
        td_spec_check(spec, "output", NULL) != TD_OK)
        return td_fail(error, TD_INTERNAL, "the plugin asked for an output that cannot be");
    const td_spec *expected = &shapes->output_specs[output];
    if (!td_spec_fits(spec, expected))
        return td_fail(error, TD_FAILED_PRECONDITION,
                       "output %d came out as %s of shape %s; the model declares %s of shape %s",
                       output, td_dtype_name(spec->dtype), td_shape_text(&spec->shape).text,
                       td_dtype_name(expected->dtype), td_shape_text(&expected->shape).text);
    *place = (td_place){0};
    return launch->place_output(launch, output, spec, place, error);
}
