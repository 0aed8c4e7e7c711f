#include "client/lib/errand.h"

#include <string.h>

#include "core/error.h"
#include "core/program.h"
#include "core/tensor.h"

static size_t aligned(size_t bytes)
{
    return (size_t)td_round_up((int64_t)bytes, TD_ROOM_ALIGNMENT);
}

/* Sizes are bounded, but not their sums. */
static void add_bytes(size_t *sum, size_t bytes)
{
    *sum = (size_t)td_min((int64_t)(*sum + bytes), INT64_MAX / 2);
}

static td_code take_views(td_input *input, size_t index, td_error *error)
{
    size_t offset = 0;
    TD_TRY(td_input_check(&input->tensor.spec, index, error));
    TD_TRY(td_spec_view(&input->tensor.spec, input->views, &offset, error));
    if (input->tensor.data)
        input->tensor.data = (char *)input->tensor.data + offset;
    return TD_OK;
}

td_code td_errand_describe(td_errand *errand, const td_graph *graph, td_error *error)
{
    td_input *inputs = TD_ARENA_NEW(&errand->arena, td_input, graph->input_count);
    errand->destinations = TD_ARENA_NEW(&errand->arena, td_destination, graph->destination_count);
    if (errand->arena.failed)
        return td_out_of_memory(error);
    for (size_t i = 0; i < graph->input_count; i++) {
        inputs[i] = graph->inputs[i];
        if (!inputs[i].resident && inputs[i].views.count > 0)
            TD_TRY(td_blame_input(take_views(&inputs[i], i, error), graph, i, error));
    }
    for (size_t i = 0; i < graph->destination_count; i++)
        errand->destinations[i] = graph->destinations[i];
    errand->graph = *graph;
    errand->graph.inputs = inputs;
    return td_encode_graph(&errand->arena, &errand->graph, &errand->message, error);
}

static const td_destination *destination_of(const td_errand *errand, size_t output)
{
    static const td_destination none;
    return output < errand->graph.destination_count ? &errand->destinations[output] : &none;
}

static size_t room_for(size_t bytes)
{
    return bytes >= TD_ROOM_THRESHOLD ? aligned(bytes) : 0;
}

static td_code measure_outputs(td_errand *errand, td_error *error)
{
    TD_CLEANUP(td_program_clear) td_program program = {0};
    TD_TRY(td_program_compile(&program, &errand->graph, error));
    for (size_t i = 0; i < program.result_count; i++) {
        const size_t bytes = td_spec_bytes(program.values[program.results[i]].spec);
        if (!destination_of(errand, i)->resident) {
            add_bytes(&errand->output_bytes, bytes);
            add_bytes(&errand->room_bytes, room_for(bytes));
        }
    }
    return TD_OK;
}

td_code td_errand_plan(td_errand *errand, const td_graph *graph, td_error *error)
{
    TD_TRY(td_errand_describe(errand, graph, error));
    errand->knows_outputs = !graph->model;
    for (size_t i = 0; i < graph->input_count; i++) {
        const td_input *input = &errand->graph.inputs[i];
        errand->reads_residents |= input->resident != NULL;
        if (input->resident)
            continue;
        TD_TRY(td_tensor_check(&input->tensor, "an input", error));
        add_bytes(&errand->input_bytes, td_spec_bytes(&input->tensor.spec));
    }
    for (size_t i = 0; i < graph->destination_count; i++)
        errand->stores |= graph->destinations[i].resident != NULL;
    errand->knows_outputs &= !errand->reads_residents;
    return errand->knows_outputs ? measure_outputs(errand, error) : TD_OK;
}

/* Leaves in `data` the inputs that are not in the caller's shared memory, and returns their size.
 */
static size_t share_inputs(td_errand *errand, td_blocks *blocks, grpc_slice *data)
{
    size_t unshared = 0;
    for (size_t i = 0; i < errand->graph.input_count; i++) {
        const td_input *input = &errand->graph.inputs[i];
        const size_t bytes = input->resident ? 0 : td_spec_bytes(&input->tensor.spec);
        const td_extent extent = td_blocks_find(blocks, input->tensor.data, bytes, false);
        errand->message.inputs[i]->shared = td_encode_extent(&errand->arena, extent);
        data[i] = grpc_slice_from_static_buffer(input->tensor.data, extent.region ? 0 : bytes);
        add_bytes(&unshared, aligned(GRPC_SLICE_LENGTH(data[i])));
    }
    return unshared;
}

static void stage_inputs(td_errand *errand, td_blocks *blocks, grpc_slice *data, size_t bytes)
{
    td_extent extent = {0};
    errand->staged = td_blocks_lend(blocks, bytes, &extent);
    for (size_t i = 0; errand->staged && i < errand->graph.input_count; i++) {
        extent.length = GRPC_SLICE_LENGTH(data[i]);
        if (extent.length == 0)
            continue;
        memcpy(errand->staged->data + extent.offset, GRPC_SLICE_START_PTR(data[i]), extent.length);
        errand->message.inputs[i]->shared = td_encode_extent(&errand->arena, extent);
        data[i] = grpc_empty_slice();
        extent.offset += aligned(extent.length);
    }
}

static void share_destinations(td_errand *errand, td_blocks *blocks)
{
    size_t in_place = 0;
    for (size_t i = 0; i < errand->graph.destination_count; i++) {
        const td_destination *destination = &errand->destinations[i];
        const td_extent extent =
            td_blocks_find(blocks, destination->data, destination->capacity, true);
        errand->message.destinations[i]->shared = td_encode_extent(&errand->arena, extent);
        add_bytes(&in_place, room_for(extent.length));
    }
    /* A destination may be larger than its output. What then finds no room comes in the reply. */
    td_extent room = {0};
    if (errand->room_bytes > in_place && errand->room_bytes - in_place >= TD_STAGING_BYTES)
        errand->room = td_blocks_lend(blocks, errand->room_bytes - in_place, &room);
    if (errand->room)
        errand->message.room = td_encode_extent(&errand->arena, room);
}

td_code td_errand_pack(td_errand *errand, td_blocks *blocks, td_outflow *flow, td_error *error)
{
    const size_t count = errand->graph.input_count;
    grpc_slice *data = TD_ARENA_NEW(&errand->arena, grpc_slice, count);
    if (!data)
        return td_out_of_memory(error);
    errand->era = td_blocks_era(blocks, false);
    const size_t unshared = share_inputs(errand, blocks, data);
    if (unshared >= TD_STAGING_BYTES)
        stage_inputs(errand, blocks, data, unshared);
    share_destinations(errand, blocks);
    return td_outflow_pack(flow, &errand->arena, &errand->message.base, data, count,
                           errand->message.chunked)
               ? TD_OK
               : td_out_of_memory(error);
}

static td_code misplaced(size_t output, td_error *error)
{
    return td_fail(error, TD_INTERNAL, "the reply's outputs[%zu] does not match its shape or place",
                   output);
}

static td_code read_from_room(td_errand *errand, size_t output, td_extent extent, td_error *error)
{
    td_owned_reply *reply = errand->reply;
    td_tensor *tensor = &reply->reply.outputs[output].tensor;
    const td_block *room = errand->room ? errand->room : reply->room;
    const size_t bytes = td_spec_bytes(&tensor->spec);
    if (!room || extent.offset > room->bytes || bytes > room->bytes - extent.offset)
        return misplaced(output, error);
    if (tensor->data) {
        memcpy(tensor->data, room->data + extent.offset, bytes);
        return TD_OK;
    }
    tensor->data = room->data + extent.offset;
    if (errand->room)
        reply->room = errand->room;
    errand->room = NULL;
    return TD_OK;
}

static td_code read_output(td_errand *errand, size_t output, const pb_tensor *message, td_span data,
                           td_error *error)
{
    const td_destination *destination = destination_of(errand, output);
    td_tensor *tensor = &errand->reply->reply.outputs[output].tensor;
    const size_t bytes = td_spec_bytes(&tensor->spec);
    if (*message->resident)
        return TD_OK;
    add_bytes(&errand->room_bytes, room_for(bytes));
    tensor->data = destination->data;
    if (tensor->data && bytes > destination->capacity)
        return misplaced(output, error);
    if (tensor->data && errand->message.destinations[output]->shared)
        return TD_OK;
    if (message->shared)
        return read_from_room(errand, output, td_decode_extent(message->shared), error);

    if (!tensor->data)
        tensor->data = td_arena_reserve(&errand->reply->arena, bytes);
    if (!tensor->data)
        return td_out_of_memory(error);
    if (data.length == bytes)
        td_span_copy(tensor->data, data);
    else if (data.length == 0 && errand->message.chunked)
        td_inflow_add(&errand->inflow, tensor->data, bytes);
    else
        return misplaced(output, error);
    return TD_OK;
}

td_code td_errand_read(td_errand *errand, const pb_execute_response *response, const td_span *data,
                       td_error *error)
{
    td_reply *reply = &errand->reply->reply;
    errand->is_answered = true;
    if (response->error)
        return td_fail(error, response->error->code ? (td_code)response->error->code : TD_UNKNOWN,
                       "%s", response->error->message);
    reply->steps = TD_ARENA_NEW(&errand->reply->arena, td_step_report, response->n_steps);
    errand->inflow.parts = TD_ARENA_NEW(&errand->arena, struct iovec, response->n_outputs);
    if (!reply->steps || !errand->inflow.parts)
        return td_out_of_memory(error);
    for (size_t i = 0; i < response->n_steps; i++) {
        const Tensord__V1__StepReport *step = response->steps[i];
        reply->steps[reply->step_count++] =
            (td_step_report){step->backend, step->device, (int64_t)step->compute_ns};
    }
    TD_TRY(td_reply_describe(errand->reply, response->n_outputs, response->outputs, error));
    errand->room_bytes = 0;
    for (size_t i = 0; i < response->n_outputs; i++)
        TD_TRY(read_output(errand, i, response->outputs[i], data[i], error));
    return TD_OK;
}

/* A request can name the old daemon's regions, and yet reach the new one. */
bool td_errand_may_repeat(const td_errand *errand, td_blocks *blocks, td_code code, bool was_lost)
{
    return !errand->stores &&
           (was_lost || (code == TD_NOT_FOUND && td_blocks_era(blocks, true) > errand->era));
}

static void let_go(td_errand *errand)
{
    td_block_return(errand->staged, errand->is_answered);
    td_block_return(errand->room, errand->is_answered);
    td_owned_reply_drop(&errand->reply);
    errand->staged = errand->room = NULL;
}

td_code td_errand_rewind(td_errand *errand, const grpc_byte_buffer *sent, td_error *error)
{
    let_go(errand);
    errand->is_answered = false;
    errand->inflow = (td_inflow){0};
    ProtobufCMessage *message;
    TD_TRY(td_wire_unpack(&errand->arena, sent, &tensord__v1__execute_request__descriptor, &message,
                          NULL, error));
    errand->message = *(pb_execute_request *)message;
    errand->message.room = NULL;
    return TD_OK;
}

void td_errand_clear(td_errand *errand)
{
    let_go(errand);
    td_arena_clear(&errand->arena);
}
