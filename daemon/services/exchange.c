#include "daemon/services/exchange.h"

#include "core/error.h"
#include "daemon/ops/metrics.h"

static td_engine *engine_of(const td_exchange *exchange)
{
    return td_call_context(exchange->call);
}

static const td_protocol *protocol_of(const td_exchange *exchange)
{
    return exchange->dialect->protocol;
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

td_code td_exchange_load(td_request *request, td_error *error)
{
    td_exchange *exchange = TD_CONTAINER_OF(request, td_exchange, request);
    const int64_t began = exchange->invocation.served ? td_now_ns() : 0;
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
    exchange->invocation.input_ns = began ? td_now_ns() - began : 0;
    return TD_OK;
}

td_code td_exchange_open(td_exchange *exchange, td_call *call, const td_dialect *dialect,
                         td_message *message, td_error *error)
{
    td_request *request = &exchange->request;
    exchange->dialect = dialect;
    exchange->call = call;
    exchange->message = *message;
    *message = (td_message){0};
    request->memory = &engine_of(exchange)->memory;
    request->caller = td_call_caller(call);
    request->deadline_ns = td_call_deadline(call);

    const size_t bytes = grpc_byte_buffer_length(exchange->message.bytes);
    TD_TRY(td_call_check_size(call, (int64_t)bytes, error));
    TD_TRY(protocol_of(exchange)->read(exchange, error));
    if (exchange->invocation.served)
        TD_TRY(td_invocation_lower(&exchange->invocation, request, &exchange->data, error));
    TD_TRY(td_request_compile(request, error));
    return td_invocation_check(&exchange->invocation, request, error);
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

td_code td_exchange_check(td_exchange *exchange, td_error *error)
{
    td_request *request = &exchange->request;
    const td_graph *graph = &request->graph;
    for (size_t i = 0; i < graph->input_count; i++)
        TD_TRY(td_blame_reader(check_data(exchange, i, error), graph, i, error));
    request->reply_is_chunked = exchange->chunked || exchange->dialect->chunks_replies;
    TD_TRY(td_scheduler_check(engine_of(exchange)->scheduler, request, error));
    exchange->inflow.parts = TD_ARENA_NEW(&request->arena, struct iovec, graph->input_count);
    if (!exchange->inflow.parts)
        return td_out_of_memory(error);
    const int64_t bytes = (int64_t)grpc_byte_buffer_length(exchange->message.bytes);
    return td_charge_resize(&exchange->message.charge, bytes + td_request_overhead(request), error);
}

static void release_buffer(void *buffer)
{
    td_buffer_release(buffer);
}

grpc_slice td_buffer_slice(td_buffer *buffer, char *data, size_t bytes)
{
    return grpc_slice_new_with_user_data(data, bytes, release_buffer, td_buffer_retain(buffer));
}

grpc_slice td_result_slice(const td_request *request, size_t result)
{
    const td_home *home = request->results[result];
    if (!td_result_is_in_reply(request, result))
        return grpc_empty_slice();
    return td_buffer_slice(home->resident ? home->resident : home->cell->buffer, home->data,
                           td_spec_bytes(td_result_spec(request, result)));
}

static td_code pack_results(td_exchange *exchange, td_error *error)
{
    const int64_t began = exchange->invocation.served ? td_now_ns() : 0;
    const td_code code = protocol_of(exchange)->pack_results(exchange, error);
    exchange->invocation.output_ns = began ? td_now_ns() - began : 0;
    return code;
}

const td_error *td_exchange_conclude(td_exchange *exchange, const td_error *failure, td_error *room)
{
    static const td_error no_memory = {TD_RESOURCE_EXHAUSTED, "out of memory"};
    if (!failure && pack_results(exchange, room) != TD_OK)
        failure = room;
    if (failure && exchange->dialect->traffic == TD_MANY_REQUESTS &&
        !protocol_of(exchange)->pack_failure(exchange, failure))
        td_call_abort(exchange->call, &no_memory);
    const td_served *served = exchange->invocation.served;
    td_metrics_record(engine_of(exchange)->metrics, &exchange->request,
                      served ? served->id.name : "", failure ? failure->code : TD_OK);
    td_invocation_count(&exchange->invocation, &exchange->request, !failure);
    td_exchange_clear(exchange);
    return failure;
}

void td_exchange_clear(td_exchange *exchange)
{
    td_request_clear(&exchange->request);
    td_message_clear(&exchange->message);
    td_invocation_clear(&exchange->invocation);
}
