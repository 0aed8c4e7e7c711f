/* The native service's methods: from graphs to messages, and from messages to replies. */
#include "client/lib/connection.h"
#include "core/error.h"
#include "core/tensor.h"
#include "proto/messages.h"
#include "proto/wire.h"

typedef struct owned_reply {
    td_reply reply;
    td_arena arena;
} owned_reply;

void td_reply_free(td_reply *reply)
{
    if (!reply)
        return;
    for (size_t i = 0; i < reply->output_count; i++)
        free(reply->outputs[i].tensor.data);
    td_arena_clear(&((owned_reply *)reply)->arena);
    free(reply);
}

/* Fills a reply from a response, whose strings it may keep. */
typedef td_code reader_fn(owned_reply *to, const void *response, const td_span *data,
                          td_error *error);

static td_code read_outputs(owned_reply *to, size_t count, pb_tensor **tensors, const td_span *data,
                            td_error *error)
{
    to->reply.outputs = TD_ARENA_NEW(&to->arena, td_output, count);
    for (size_t i = 0; to->reply.outputs && i < count; i++) {
        td_output *output = &to->reply.outputs[to->reply.output_count++];
        td_tensor *tensor = &output->tensor;
        output->name = tensors[i]->name;
        TD_TRY(td_decode_spec(tensors[i], "outputs", i, &tensor->spec, error));
        TD_TRY(td_spec_check(&tensor->spec, "an output", error));
        if (!data)
            continue;
        if (data[i].length != td_spec_bytes(&tensor->spec))
            return td_fail(error, TD_INTERNAL, "outputs[%zu].data does not match its shape", i);
        tensor->data = malloc(data[i].length + 1);
        if (!tensor->data)
            return td_out_of_memory(error);
        td_span_copy(tensor->data, data[i]);
    }
    return TD_OK;
}

static td_code read_execute(owned_reply *to, const void *response, const td_span *data,
                            td_error *error)
{
    const pb_execute_response *from = response;
    to->reply.steps = TD_ARENA_NEW(&to->arena, td_step_report, from->n_steps);
    for (size_t i = 0; to->reply.steps && i < from->n_steps; i++) {
        const Tensord__V1__StepReport *step = from->steps[i];
        to->reply.steps[to->reply.step_count++] =
            (td_step_report){step->backend, step->device, (int64_t)step->compute_ns};
    }
    return read_outputs(to, from->n_outputs, from->outputs, data, error);
}

static td_code read_validate(owned_reply *to, const void *response, const td_span *data,
                             td_error *error)
{
    (void)data;
    const pb_validate_response *from = response;
    to->reply.verdicts = TD_ARENA_NEW(&to->arena, td_verdict, from->n_verdicts);
    for (size_t i = 0; to->reply.verdicts && i < from->n_verdicts; i++) {
        const Tensord__V1__Verdict *v = from->verdicts[i];
        to->reply.verdicts[to->reply.verdict_count++] = (td_verdict){
            v->step, v->backend, v->device, v->accepted, v->reason, v->estimated_seconds};
    }
    return read_outputs(to, from->n_outputs, from->outputs, NULL, error);
}

static td_code read_backends(owned_reply *to, const void *response, const td_span *data,
                             td_error *error)
{
    (void)data;
    (void)error;
    const pb_backends_response *from = response;
    to->reply.backends = TD_ARENA_NEW(&to->arena, td_backend_info, from->n_backends);
    for (size_t i = 0; to->reply.backends && i < from->n_backends; i++) {
        const Tensord__V1__Backend *b = from->backends[i];
        to->reply.backends[to->reply.backend_count++] =
            (td_backend_info){b->name, b->device, b->description, b->available, b->problem};
    }
    return TD_OK;
}

typedef struct method {
    const char *path;
    const ProtobufCMessageDescriptor *response_type;
    reader_fn *read;
} method;

static td_code read_response(const method *m, const grpc_byte_buffer *response, owned_reply *to,
                             td_error *error)
{
    ProtobufCMessage *message;
    td_span *data;
    if (!to)
        return td_out_of_memory(error);
    TD_TRY(td_wire_unpack(&to->arena, response, m->response_type, &message, &data, error));
    TD_TRY(m->read(to, message, data, error));
    return to->arena.failed ? td_out_of_memory(error) : TD_OK;
}

/* Takes `request`, which is NULL if there was no memory for it. */
static td_code call(td_client *client, const method *m, grpc_byte_buffer *request, td_reply **reply,
                    td_error *error)
{
    grpc_byte_buffer *response;
    if (!request)
        return td_out_of_memory(error);
    TD_TRY(td_client_call(client, m->path, request, &response, error));
    owned_reply *owned = calloc(1, sizeof *owned);
    const td_code code = read_response(m, response, owned, error);
    grpc_byte_buffer_destroy(response);
    if (code == TD_OK)
        *reply = &owned->reply;
    else
        td_reply_free((td_reply *)owned);
    return code;
}

td_code td_client_execute(td_client *client, const td_graph *graph, td_reply **reply,
                          td_error *error)
{
    static const method execute = {TD_METHOD("Execute"), &tensord__v1__execute_response__descriptor,
                                   read_execute};
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    pb_execute_request request;
    TD_TRY(td_encode_graph(&arena, graph, &request, error));

    grpc_slice *data = TD_ARENA_NEW(&arena, grpc_slice, graph->input_count);
    size_t total = 0;
    for (size_t i = 0; data && i < graph->input_count; i++) {
        const td_tensor *tensor = &graph->inputs[i].tensor;
        TD_TRY(td_tensor_check(tensor, "an input", error));
        data[i] = grpc_slice_from_static_buffer(tensor->data, td_spec_bytes(&tensor->spec));
        total += td_spec_bytes(&tensor->spec);
        if (total > TD_MAX_MESSAGE)
            return td_fail(error, TD_RESOURCE_EXHAUSTED,
                           "the inputs have %zu bytes; max-message can allow at most %d", total,
                           TD_MAX_MESSAGE);
    }
    return call(client, &execute, td_wire_pack(&arena, &request.base, data), reply, error);
}

td_code td_client_validate(td_client *client, const td_graph *graph, td_reply **reply,
                           td_error *error)
{
    static const method validate = {TD_METHOD("Validate"),
                                    &tensord__v1__validate_response__descriptor, read_validate};
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    pb_execute_request request;
    TD_TRY(td_encode_graph(&arena, graph, &request, error));
    return call(client, &validate, td_wire_pack(&arena, &request.base, NULL), reply, error);
}

td_code td_client_list_backends(td_client *client, td_reply **reply, td_error *error)
{
    static const method list = {TD_METHOD("ListBackends"),
                                &tensord__v1__list_backends_response__descriptor, read_backends};
    return call(client, &list, grpc_raw_byte_buffer_create(NULL, 0), reply, error);
}
