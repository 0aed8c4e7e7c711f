/* The native service's messages as a td_protocol. */
#include "daemon/services/protocol.h"

#include "core/error.h"
#include "proto/inference/messages.h"
#include "proto/ops.h"

td_code td_unpack_known(td_arena *arena, const td_message *message,
                        const ProtobufCMessageDescriptor *type, ProtobufCMessage **unpacked,
                        td_error *error)
{
    TD_TRY(td_wire_unpack(arena, message->bytes, type, unpacked, NULL, error));
    return td_check_known(*unpacked, error);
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

static td_code find_model(td_exchange *exchange, const pb_execute_request *message, td_error *error)
{
    if (message->n_steps > 0)
        return td_invalid(error, "model and steps are both set; a request can have only one");
    const char *version = td_split_model_version(message->model);
    const td_engine *engine = td_call_context(exchange->call);
    return td_invocation_begin(&exchange->invocation, engine->catalog, message->model, version,
                               error);
}

static td_code read_request(td_exchange *exchange, td_error *error)
{
    td_request *request = &exchange->request;
    pb_execute_request *unpacked;
    TD_TRY(unpack(exchange, &unpacked, error));
    exchange->id = unpacked->id;
    TD_TRY(read_options(exchange, unpacked, error));
    if (*unpacked->model)
        TD_TRY(find_model(exchange, unpacked, error));
    TD_TRY(td_decode_graph(&request->arena, unpacked, &request->graph, error));
    return td_decode_sharing(&request->arena, unpacked, &request->sharing, error);
}

pb_tensor **td_describe_results(td_exchange *exchange)
{
    td_request *request = &exchange->request;
    const td_lowering *lowering = exchange->invocation.lowering;
    const td_program *program = &request->program;
    pb_tensor **tensors =
        td_arena_messages(&request->arena, &tensord__v1__tensor__descriptor, program->result_count);
    for (size_t i = 0; tensors && i < program->result_count; i++) {
        const td_value *result = &program->values[program->results[i]];
        td_encode_spec(&request->arena, lowering ? lowering->outputs.at[i] : result->name,
                       result->spec, tensors[i]);
    }
    return tensors;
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

static td_code pack_results(td_exchange *exchange, td_error *error)
{
    td_request *request = &exchange->request;
    td_arena *arena = &request->arena;
    pb_execute_response reply = TENSORD__V1__EXECUTE_RESPONSE__INIT;
    reply.id = exchange->id;
    reply.n_outputs = request->program.result_count;
    reply.outputs = td_describe_results(exchange);
    reply.n_steps = request->program.step_count;
    reply.steps = td_arena_messages(arena, &tensord__v1__step_report__descriptor, reply.n_steps);
    grpc_slice *data = TD_ARENA_NEW(arena, grpc_slice, reply.n_outputs);
    if (arena->failed)
        return td_out_of_memory(error);

    for (size_t i = 0; i < reply.n_steps; i++) {
        const td_step_record record = td_request_step_record(request, i);
        reply.steps[i]->backend = (char *)record.backend;
        reply.steps[i]->device = (char *)record.device;
        reply.steps[i]->compute_ns = (uint64_t)record.compute_ns;
    }
    for (size_t i = 0; i < reply.n_outputs; i++)
        data[i] = locate_result(request, i, reply.outputs[i]);
    return td_outflow_pack(&exchange->reply.flow, arena, &reply.base, data, reply.n_outputs,
                           request->reply_is_chunked)
               ? TD_OK
               : td_out_of_memory(error);
}

static bool pack_failure(td_exchange *exchange, const td_error *failure)
{
    Tensord__V1__Error error = TENSORD__V1__ERROR__INIT;
    error.code = failure->code;
    error.message = (char *)failure->message;
    pb_execute_response reply = TENSORD__V1__EXECUTE_RESPONSE__INIT;
    reply.id = exchange->id;
    if (!reply.id && exchange->message.bytes) {
        /* A message that did not unpack may still say which request it is. */
        td_span id = td_wire_find(exchange->message.bytes, TD_ID_FIELD, TD_WIRE_VARINT);
        td_span_take_varint(&id, &reply.id);
    }
    reply.error = &error;
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    return td_outflow_pack(&exchange->reply.flow, &arena, &reply.base, NULL, 0, false);
}

const td_protocol td_native_protocol = {read_request, pack_results, pack_failure,
                                        .has_chunks = true};
