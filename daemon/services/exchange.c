#include "daemon/services/exchange.h"

#include <inttypes.h>

#include "core/error.h"
#include "proto/ops.h"

static td_engine *engine_of(const td_exchange *exchange)
{
    return td_call_context(exchange->call);
}

static bool is_sent_inline(const td_request *request, size_t input)
{
    const td_input *given = &request->graph.inputs[input];
    return !given->resident && !given->tensor.data && !request->sharing.inputs[input].region;
}

static size_t bytes_lacking(const td_exchange *exchange, size_t input)
{
    const td_request *request = &exchange->request;
    return exchange->chunked && is_sent_inline(request, input) && exchange->data[input].length == 0
               ? td_spec_bytes(request->program.values[input].spec)
               : 0;
}

bool td_exchange_lacks_data(const td_exchange *exchange)
{
    for (size_t i = 0; i < exchange->request.graph.input_count; i++)
        if (bytes_lacking(exchange, i) > 0)
            return true;
    return false;
}

static const td_protocol *protocol_of(const td_exchange *exchange);

static td_code load_inputs(td_request *request, td_error *error)
{
    td_exchange *exchange = TD_CONTAINER_OF(request, td_exchange, request);
    if (protocol_of(exchange)->decode_inputs)
        TD_TRY(protocol_of(exchange)->decode_inputs(exchange, error));
    for (size_t i = 0; i < request->graph.input_count; i++) {
        if (bytes_lacking(exchange, i) > 0)
            td_inflow_add(&exchange->inflow, request->homes[i].data, bytes_lacking(exchange, i));
        else
            td_span_copy(request->homes[i].data, exchange->data[i]);
    }
    td_message *message = &exchange->message;
    const int64_t bytes = (int64_t)grpc_byte_buffer_length(message->bytes);
    grpc_byte_buffer_destroy(message->bytes);
    message->bytes = NULL;
    td_charge_resize(&message->charge, message->charge.bytes - bytes, NULL);
    return TD_OK;
}

static void finish(td_request *request, const td_error *failure)
{
    td_exchange_answer(TD_CONTAINER_OF(request, td_exchange, request), failure);
}

static td_code unpack(td_exchange *exchange, pb_execute_request **unpacked, td_error *error)
{
    const td_dialect *dialect = exchange->dialect;
    td_arena *arena = &exchange->request.arena;
    grpc_byte_buffer *bytes = exchange->message.bytes;
    ProtobufCMessage *message;
    TD_TRY(td_wire_unpack(arena, bytes, dialect->request_type, &message, &exchange->data, error));
    if (!dialect->restate) {
        *unpacked = (pb_execute_request *)message;
        return TD_OK;
    }
    TD_TRY(td_check_known(message, error));
    *unpacked = td_arena_message(arena, &tensord__v1__execute_request__descriptor);
    return arena->failed ? td_out_of_memory(error)
                         : dialect->restate(arena, message, *unpacked, error);
}

static td_code read_options(td_exchange *exchange, const pb_execute_request *message,
                            td_error *error)
{
    const double timeout = message->timeout_seconds;
    if (!(timeout >= 0 && timeout <= 1e9))
        return td_invalid(error, "timeout_seconds is %g; it must be 0 to 1e9", timeout);
    if (timeout > 0)
        exchange->request.deadline_ns =
            td_min(exchange->request.deadline_ns, td_now_ns() + (int64_t)(timeout * 1e9));
    if (message->chunk.len > 0)
        return td_invalid(error, "chunk is set; it must be alone in its message, after a request "
                                 "that lacks data");
    if (message->chunked && exchange->dialect->traffic == TD_ONE_REQUEST)
        return td_invalid(error, "chunked is set; only a request on a stream can have chunks");
    exchange->chunked = message->chunked;
    return TD_OK;
}

static td_code read_request(td_exchange *exchange, td_error *error)
{
    td_request *request = &exchange->request;
    pb_execute_request *unpacked;
    TD_TRY(unpack(exchange, &unpacked, error));
    exchange->id = unpacked->id;
    TD_TRY(read_options(exchange, unpacked, error));
    TD_TRY(td_decode_graph(&request->arena, unpacked, &request->graph, error));
    return td_decode_sharing(&request->arena, unpacked, &request->sharing, error);
}

td_code td_exchange_open(td_exchange *exchange, td_call *call, const td_dialect *dialect,
                         td_message *message, td_error *error)
{
    static const td_sink sink = {load_inputs, finish};
    td_request *request = &exchange->request;
    exchange->dialect = dialect;
    exchange->call = call;
    exchange->message = *message;
    *message = (td_message){0};
    request->sink = &sink;
    request->memory = &engine_of(exchange)->memory;
    request->caller = td_call_caller(call);
    request->deadline_ns = td_call_deadline(call);

    const size_t bytes = grpc_byte_buffer_length(exchange->message.bytes);
    TD_TRY(td_call_check_size(call, (int64_t)bytes, error));
    TD_TRY(protocol_of(exchange)->read(exchange, error));
    return td_request_compile(request, error);
}

static td_code check_data(const td_exchange *exchange, size_t input, td_error *error)
{
    const td_spec *spec = exchange->request.program.values[input].spec;
    const size_t bytes = exchange->data[input].length;
    if (!is_sent_inline(&exchange->request, input))
        return bytes == 0 ? TD_OK
                          : td_invalid(error,
                                       "inputs[%zu].data is set; a resident or shared input must "
                                       "have none",
                                       input);
    if (bytes == 0 && protocol_of(exchange)->decode_inputs)
        return TD_OK;
    if (bytes + bytes_lacking(exchange, input) != td_spec_bytes(spec))
        return td_invalid(error, "inputs[%zu].data has %zu bytes; %s of shape %s must have %zu",
                          input, bytes, td_dtype_name(spec->dtype),
                          td_shape_text(&spec->shape).text, td_spec_bytes(spec));
    return TD_OK;
}

static bool may_chunk_reply(const td_exchange *exchange)
{
    return exchange->chunked || exchange->dialect->chunks_replies;
}

td_code td_exchange_check(td_exchange *exchange, td_error *error)
{
    td_request *request = &exchange->request;
    const td_graph *graph = &request->graph;
    for (size_t i = 0; i < graph->input_count; i++)
        TD_TRY(td_blame_reader(check_data(exchange, i, error), graph, i, error));
    request->reply_is_chunked = may_chunk_reply(exchange);
    TD_TRY(td_scheduler_check(engine_of(exchange)->scheduler, request, error));
    exchange->inflow.parts = TD_ARENA_NEW(&request->arena, struct iovec, graph->input_count);
    if (!exchange->inflow.parts)
        return td_out_of_memory(error);
    const int64_t bytes = (int64_t)grpc_byte_buffer_length(exchange->message.bytes);
    return td_charge_resize(&exchange->message.charge, bytes + td_request_overhead(request), error);
}

pb_tensor **td_describe_results(td_request *request)
{
    const td_program *program = &request->program;
    pb_tensor **tensors =
        td_arena_messages(&request->arena, &tensord__v1__tensor__descriptor, program->result_count);
    for (size_t i = 0; tensors && i < program->result_count; i++) {
        const td_value *result = &program->values[program->results[i]];
        td_encode_spec(&request->arena, result->name, result->spec, tensors[i]);
    }
    return tensors;
}

static void release_buffer(void *buffer)
{
    td_buffer_release(buffer);
}

/* gRPC sends from the buffer itself, which stays in the budget until it has. */
grpc_slice td_result_slice(const td_request *request, size_t result)
{
    const td_home *home = request->results[result];
    if (!td_result_is_in_reply(request, result))
        return grpc_empty_slice();
    return grpc_slice_new_with_user_data(
        home->data, td_spec_bytes(td_result_spec(request, result)), release_buffer,
        td_buffer_retain(home->resident ? home->resident : home->cell->buffer));
}

static grpc_slice locate_result(td_request *request, size_t result, pb_tensor *message)
{
    const td_home *home = request->results[result];
    if (home->kind == TD_HOME_SHARED)
        message->shared = td_encode_extent(&request->arena, home->extent);
    else if (td_request_stores(request, result))
        message->resident = (char *)td_request_stores(request, result);
    return td_result_slice(request, result);
}

static bool pack_results(td_exchange *exchange)
{
    td_request *request = &exchange->request;
    td_arena *arena = &request->arena;
    pb_execute_response reply = TENSORD__V1__EXECUTE_RESPONSE__INIT;
    reply.id = exchange->id;
    reply.n_outputs = request->program.result_count;
    reply.outputs = td_describe_results(request);
    reply.n_steps = request->program.step_count;
    reply.steps = td_arena_messages(arena, &tensord__v1__step_report__descriptor, reply.n_steps);
    grpc_slice *data = TD_ARENA_NEW(arena, grpc_slice, reply.n_outputs);
    if (arena->failed)
        return false;

    for (size_t i = 0; i < reply.n_steps; i++) {
        const td_step_record record = td_request_step_record(request, i);
        reply.steps[i]->backend = (char *)record.backend;
        reply.steps[i]->device = (char *)record.device;
        reply.steps[i]->compute_ns = (uint64_t)record.compute_ns;
    }
    for (size_t i = 0; i < reply.n_outputs; i++)
        data[i] = locate_result(request, i, reply.outputs[i]);
    return td_outflow_pack(&exchange->reply.flow, arena, &reply.base, data, reply.n_outputs,
                           may_chunk_reply(exchange));
}

static bool pack_failure(td_exchange *exchange, const td_error *failure)
{
    Tensord__V1__Error error = TENSORD__V1__ERROR__INIT;
    error.code = failure->code;
    error.message = (char *)failure->message;
    pb_execute_response reply = TENSORD__V1__EXECUTE_RESPONSE__INIT;
    /* A message that did not unpack may still say which request it is. */
    grpc_byte_buffer *bytes = exchange->message.bytes;
    reply.id = exchange->id || !bytes ? exchange->id : td_wire_find_integer(bytes, TD_ID_FIELD);
    reply.error = &error;
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    return td_outflow_pack(&exchange->reply.flow, &arena, &reply.base, NULL, 0, false);
}

static const td_protocol *protocol_of(const td_exchange *exchange)
{
    static const td_protocol native = {read_request, pack_results, pack_failure};
    return exchange->dialect->protocol ? exchange->dialect->protocol : &native;
}

void td_exchange_answer(td_exchange *exchange, const td_error *failure)
{
    const td_protocol *protocol = protocol_of(exchange);
    static const td_error no_memory = {TD_RESOURCE_EXHAUSTED, "out of memory"};
    const bool on_stream = exchange->dialect->traffic == TD_MANY_REQUESTS;
    if (!failure && !protocol->pack_results(exchange))
        failure = &no_memory;
    if (failure && on_stream && !protocol->pack_failure(exchange, failure))
        td_call_abort(exchange->call, &no_memory);
    if (protocol->end)
        protocol->end(exchange, failure);
    td_exchange_clear(exchange);
    if (on_stream)
        td_call_send(exchange->call, &exchange->reply);
    else
        td_call_end(exchange->call, &exchange->reply, failure);
}

void td_exchange_clear(td_exchange *exchange)
{
    td_request_clear(&exchange->request);
    td_message_clear(&exchange->message);
}
