/* From a finished request to a ModelInferResponse. gRPC sends outputs from their own buffers. */
#include <inttypes.h>

#include "core/error.h"
#include "daemon/inference/classes.h"
#include "daemon/inference/infer.h"

enum { ID_FIELD = 3, RAW_FIELD = 6, STREAMED_RESPONSE_FIELD = 2, LONGEST_SALVAGED_ID = 1024 };

static bool is_streamed(const td_exchange *exchange)
{
    return exchange->dialect->traffic == TD_MANY_REQUESTS;
}

/* Clients of a stream count a request as answered by this. */
static void mark_final(pb_infer_response *response)
{
    static const Inference__InferParameter yes = {
        PROTOBUF_C_MESSAGE_INIT(&inference__infer_parameter__descriptor),
        INFERENCE__INFER_PARAMETER__PARAMETER_CHOICE_BOOL_PARAM,
        {.bool_param = true}};
    static Inference__ModelInferResponse__ParametersEntry final = {
        PROTOBUF_C_MESSAGE_INIT(&inference__model_infer_response__parameters_entry__descriptor),
        "triton_final_response", (Inference__InferParameter *)&yes};
    static Inference__ModelInferResponse__ParametersEntry *parameters[] = {&final};
    response->parameters = parameters;
    response->n_parameters = TD_COUNT(parameters);
}

static bool begins_open(td_ports ports)
{
    for (size_t i = 0; i < ports.count; i++)
        if (ports.at[i].shape.rank == 0 ||
            (ports.at[i].shape.rank != TD_DYNAMIC && ports.at[i].shape.dims[0] != TD_DYNAMIC))
            return false;
    return true;
}

/* As Triton decides it for a model that has no configuration. */
static bool has_batches(const td_exchange *exchange)
{
    const td_model_info *info = td_model_describe(exchange->invocation.served->model);
    return begins_open(info->inputs) && begins_open(info->outputs);
}

static td_code classify(td_exchange *exchange, size_t result, int64_t k, pb_infer_output *output,
                        grpc_slice *data, td_error *error)
{
    td_request *request = &exchange->request;
    const td_tensor scores = {*td_result_spec(request, result), request->results[result]->data};
    const bool batched = scores.spec.shape.rank > 1 && has_batches(exchange);
    const int64_t rows = batched ? scores.spec.shape.dims[0] : 1;
    k = td_min(k, td_shape_elements(&scores.spec.shape) / td_max(rows, 1));
    output->datatype = "BYTES";
    output->shape = TD_ARENA_NEW(&request->arena, int64_t, 2);
    if (!output->shape)
        return td_out_of_memory(error);
    output->n_shape = batched ? 2 : 1;
    output->shape[0] = rows;
    output->shape[output->n_shape - 1] = k;

    const int64_t most = request->memory->settings->max_message / TD_LONGEST_CLASS;
    if (rows * k > most)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the reply would have %" PRId64 " classes; max-message allows %" PRId64,
                       rows * k, most);
    const size_t bytes = (size_t)(rows * k) * TD_LONGEST_CLASS;
    TD_CLEANUP(td_charge_release)
    td_charge funds = {request->memory->budget, request->caller, TD_FOR_WORK};
    td_buffer *text;
    TD_TRY(td_charge_resize(&funds, td_buffer_cost(bytes), error));
    TD_TRY(td_buffer_create(request->memory->buffers, bytes, &funds, &text, error));
    const char *end = td_write_classes(&scores, rows, k, text->data);
    if (end)
        *data = td_buffer_slice(text, text->data, (size_t)(end - text->data));
    td_buffer_release(text);
    return end ? TD_OK : td_out_of_memory(error);
}

/* Describes an output, and adds its bytes to `raw`. */
static td_code add_output(td_exchange *exchange, size_t result, pb_infer_output *output,
                          grpc_byte_buffer *raw, td_error *error)
{
    const td_infer *infer = exchange->context;
    const pb_infer_wish *wish = infer->message->n_outputs ? infer->message->outputs[result] : NULL;
    const td_spec *spec = td_result_spec(&exchange->request, result);
    output->name = (char *)exchange->invocation.lowering->outputs.at[result];
    output->datatype = (char *)td_datatype_of(spec->dtype)->name;
    output->shape = (int64_t *)spec->shape.dims;
    output->n_shape = (size_t)spec->shape.rank;

    grpc_slice data = grpc_empty_slice();
    if (wish && infer->classes[result] > 0) {
        TD_TRY(classify(exchange, result, infer->classes[result], output, &data, error));
    } else if (wish && !td_result_is_in_reply(&exchange->request, result)) {
        output->parameters = (void *)wish->parameters;
        output->n_parameters = wish->n_parameters;
    } else {
        data = td_result_slice(&exchange->request, result);
    }
    td_wire_append(raw, RAW_FIELD, data);
    return TD_OK;
}

static void destroy_bytes(grpc_byte_buffer **bytes)
{
    grpc_byte_buffer_destroy(*bytes);
}

/* Protobuf takes fields in any order, so the description follows the data that it needs. */
td_code td_infer_pack_results(td_exchange *exchange, td_error *error)
{
    td_arena *arena = &exchange->request.arena;
    td_served *served = exchange->invocation.served;
    pb_infer_response response = INFERENCE__MODEL_INFER_RESPONSE__INIT;
    response.model_name = served->id.name;
    response.model_version = served->version;
    response.id = ((td_infer *)exchange->context)->message->id;
    response.n_outputs = exchange->request.program.result_count;
    response.outputs =
        td_arena_messages(arena, &inference__model_infer_response__infer_output_tensor__descriptor,
                          response.n_outputs);
    if (!response.outputs)
        return td_out_of_memory(error);
    if (is_streamed(exchange))
        mark_final(&response);

    TD_CLEANUP(destroy_bytes) grpc_byte_buffer *bytes = grpc_raw_byte_buffer_create(NULL, 0);
    for (size_t i = 0; i < response.n_outputs; i++)
        TD_TRY(add_output(exchange, i, response.outputs[i], bytes, error));
    td_wire_merge(bytes, &response.base);
    if (is_streamed(exchange)) {
        exchange->reply.flow.message = grpc_raw_byte_buffer_create(NULL, 0);
        td_wire_move(exchange->reply.flow.message, STREAMED_RESPONSE_FIELD, bytes,
                     grpc_byte_buffer_length(bytes));
    } else {
        exchange->reply.flow.message = bytes;
        bytes = NULL;
    }
    return TD_OK;
}

bool td_infer_pack_failure(td_exchange *exchange, const td_error *failure)
{
    const td_infer *infer = exchange->context;
    char id[LONGEST_SALVAGED_ID + 1] = "";
    pb_infer_response response = INFERENCE__MODEL_INFER_RESPONSE__INIT;
    response.id = infer ? infer->message->id : id;
    if (!infer) {
        /* A message that did not unpack may still say which request it is. */
        const td_span found = td_wire_find(exchange->message.bytes, ID_FIELD, TD_WIRE_DELIMITED);
        if (found.length <= LONGEST_SALVAGED_ID)
            td_span_copy(id, found);
    }
    mark_final(&response);

    Inference__ModelStreamInferResponse streamed = INFERENCE__MODEL_STREAM_INFER_RESPONSE__INIT;
    streamed.error_message = (char *)failure->message;
    streamed.infer_response = &response;
    exchange->reply.flow.message = grpc_raw_byte_buffer_create(NULL, 0);
    td_wire_merge(exchange->reply.flow.message, &streamed.base);
    return true;
}
