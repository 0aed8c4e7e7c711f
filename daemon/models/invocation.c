#include "daemon/models/invocation.h"

#include <string.h>

#include "core/error.h"
#include "core/tensor.h"
#include "proto/chunks.h"

_Static_assert(TD_MAX_STEERING_BYTES <= TD_UNCHUNKED_BYTES, "lowering comes before any chunk");

td_code td_invocation_begin(td_invocation *call, td_catalog *catalog, const char *name,
                            const char *version, td_error *error)
{
    call->began_ns = td_now_ns();
    return td_catalog_look_up(catalog, name, version, &call->served, error);
}

/* Room for the values of an input that steers the model; NULL for any other input. */
static void *room_for_values(td_arena *arena, td_ports ports, const td_input *input)
{
    const td_port *port = td_ports_find(ports, input->name);
    const size_t bytes = td_spec_bytes(&input->tensor.spec);
    return port && port->steers && bytes <= TD_MAX_STEERING_BYTES ? td_arena_take(arena, 1, bytes)
                                                                  : NULL;
}

static td_code preview_resident(td_request *request, td_ports ports, td_input *input,
                                td_error *error)
{
    td_tensor *tensor = &input->tensor;
    td_buffer *buffer;
    size_t offset = 0;
    TD_TRY(td_residents_find(request->memory->residents, request->caller->identity, input->resident,
                             &tensor->spec, &buffer, error));
    const td_code code = td_spec_view(&tensor->spec, input->views, &offset, error);
    tensor->data = code == TD_OK ? room_for_values(&request->arena, ports, input) : NULL;
    if (tensor->data)
        memcpy(tensor->data, buffer->data + offset, td_spec_bytes(&tensor->spec));
    td_buffer_release(buffer);
    *input = (td_input){input->name, *tensor};
    return code;
}

static td_code copy_values(td_request *request, td_extent extent, td_span data, td_input *input,
                           td_error *error)
{
    const size_t bytes = td_spec_bytes(&input->tensor.spec);
    const size_t given = extent.region ? extent.length : data.length;
    if (given < bytes)
        return td_invalid(error, "%s has %zu bytes of data, and must come with %zu",
                          td_quote(input->name).text, given, bytes);
    if (!extent.region) {
        td_span_take(&data, input->tensor.data, bytes);
        return TD_OK;
    }
    td_region *region;
    TD_TRY(td_region_enter(request->memory->regions, request->caller->identity, extent, false,
                           &region, error));
    memcpy(input->tensor.data, td_region_buffer(region)->data + extent.offset, bytes);
    td_region_leave(region, extent);
    return TD_OK;
}

/* Makes the input what lowering needs: a name, a spec, and a copy of the values if they steer. */
static td_code preview(td_request *request, td_ports ports, size_t index, td_span data,
                       td_input *input, td_error *error)
{
    *input = request->graph.inputs[index];
    if (!input->name || !*input->name)
        input->name = index < ports.count ? ports.at[index].name : "";
    if (input->resident)
        return preview_resident(request, ports, input, error);
    TD_TRY(td_input_check(&input->tensor.spec, index, error));
    if (input->tensor.data)
        return TD_OK;
    input->tensor.data = room_for_values(&request->arena, ports, input);
    return input->tensor.data
               ? copy_values(request, request->sharing.inputs[index], data, input, error)
               : TD_OK;
}

/* The lowering is shared, so where this request's inputs lie goes into a copy. */
static td_code adopt(const td_lowering *lowering, td_request *request, td_span **data,
                     td_error *error)
{
    const td_graph given = request->graph;
    const size_t count = lowering->graph.input_count;
    td_input *inputs = TD_ARENA_NEW(&request->arena, td_input, count);
    td_extent *extents = TD_ARENA_NEW(&request->arena, td_extent, count);
    td_span *spans = TD_ARENA_NEW(&request->arena, td_span, count);
    if (request->arena.failed)
        return td_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        inputs[i] = i < given.input_count ? given.inputs[i] : lowering->graph.inputs[i];
        inputs[i].name = lowering->graph.inputs[i].name;
        if (i < given.input_count) {
            extents[i] = request->sharing.inputs[i];
            spans[i] = (*data)[i];
        }
    }
    request->is_lowered = true;
    request->graph = lowering->graph;
    request->graph.inputs = inputs;
    request->graph.destinations = given.destinations;
    request->graph.destination_count = given.destination_count;
    request->sharing.inputs = extents;
    *data = spans;
    return TD_OK;
}

td_code td_invocation_lower(td_invocation *call, td_request *request, td_span **data,
                            td_error *error)
{
    const td_graph *graph = &request->graph;
    td_model *model = call->served->model;
    td_input *inputs = TD_ARENA_NEW(&request->arena, td_input, graph->input_count);
    for (size_t i = 0; inputs && i < graph->input_count; i++)
        TD_TRY(
            preview(request, td_model_describe(model)->inputs, i, (*data)[i], &inputs[i], error));
    if (request->arena.failed)
        return td_out_of_memory(error);
    TD_TRY(
        td_model_lower(model, inputs, graph->input_count, graph->outputs, &call->lowering, error));
    return adopt(call->lowering, request, data, error);
}

td_code td_invocation_check(const td_invocation *call, const td_request *request, td_error *error)
{
    for (size_t i = 0; call->lowering && i < request->graph.input_count; i++) {
        const td_input *input = &request->graph.inputs[i];
        const td_spec *now = &input->tensor.spec,
                      *was = &call->lowering->graph.inputs[i].tensor.spec;
        if (input->resident &&
            (now->dtype != was->dtype || !td_shape_equal(&now->shape, &was->shape)))
            return td_fail(error, TD_ABORTED, "the resident tensor %s was replaced meanwhile",
                           td_quote(input->resident).text);
    }
    return TD_OK;
}

void td_invocation_count(const td_invocation *call, const td_request *request, bool succeeded)
{
    if (!call->served)
        return;
    td_model_statistics *sums = &call->served->statistics;
    const int64_t now = td_now_ns();
    sums->last_call_ns = now;
    if (!succeeded) {
        sums->failures++;
        sums->failure_ns += now - call->began_ns;
        return;
    }
    int64_t compute_ns = 0;
    for (size_t i = 0; i < request->program.step_count; i++)
        compute_ns += td_request_step_record(request, i).compute_ns;
    sums->successes++;
    sums->success_ns += now - call->began_ns;
    sums->queue_ns += request->queue_ns;
    sums->input_ns += call->input_ns;
    sums->compute_ns += compute_ns;
    sums->output_ns += call->output_ns;
}

void td_invocation_clear(td_invocation *call)
{
    td_lowering_release(call->lowering);
    td_served_release(call->served);
    *call = (td_invocation){0};
}
