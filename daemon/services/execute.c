/* The native service's Execute: from a message to a request, and from its results to a reply. */
#include <inttypes.h>

#include "core/error.h"
#include "daemon/services/native.h"

/* A call's state. */
typedef struct execute_call {
    td_request request;
    td_call *call;
    td_arena arena;
    grpc_byte_buffer *message; /* until the inputs have been copied out of it */
    size_t charged;            /* for the message */
    td_span *data;
} execute_call;

static const td_engine *engine_of(const execute_call *e)
{
    return td_call_context(e->call);
}

static void refund_message(execute_call *e)
{
    td_memory_refund(engine_of(e)->memory, e->charged);
    e->charged = 0;
}

static void drop_message(execute_call *e)
{
    refund_message(e);
    grpc_byte_buffer_destroy(e->message);
    e->message = NULL;
}

static td_code load_inputs(td_request *request, td_error *error)
{
    execute_call *e = TD_CONTAINER_OF(request, execute_call, request);
    refund_message(e); /* the buffers take its place in the budget */
    for (size_t i = 0; i < request->graph.input_count; i++) {
        TD_TRY(
            td_buffer_create(engine_of(e)->memory, e->data[i].length, &request->values[i], error));
        td_span_copy(request->values[i]->data, e->data[i]);
    }
    drop_message(e);
    return TD_OK;
}

static void release_buffer(void *buffer)
{
    td_buffer_release(buffer);
}

static grpc_byte_buffer *pack_reply(execute_call *e)
{
    const td_request *request = &e->request;
    const td_program *program = &request->program;
    pb_execute_response reply = TENSORD__V1__EXECUTE_RESPONSE__INIT;
    reply.n_outputs = program->result_count;
    reply.outputs = td_describe_results(&e->arena, program);
    reply.n_steps = program->step_count;
    reply.steps =
        td_arena_messages(&e->arena, &tensord__v1__step_report__descriptor, reply.n_steps);
    grpc_slice *data = TD_ARENA_NEW(&e->arena, grpc_slice, reply.n_outputs);
    if (e->arena.failed)
        return NULL;

    for (size_t i = 0; i < reply.n_steps; i++) {
        const td_placement *placement = &request->placements[i];
        reply.steps[i]->backend = (char *)placement->device->module->calls.name;
        reply.steps[i]->device = (char *)placement->device->facts->name;
        reply.steps[i]->compute_ns = (uint64_t)placement->compute_ns;
    }
    /* gRPC sends from the buffers themselves, which stay in the budget until it has. */
    for (size_t i = 0; i < reply.n_outputs; i++) {
        td_buffer *buffer = td_buffer_retain(request->values[program->results[i]]);
        data[i] =
            grpc_slice_new_with_user_data(buffer->data, buffer->bytes, release_buffer, buffer);
    }
    grpc_byte_buffer *packed = td_wire_pack(&e->arena, &reply.base, data);
    for (size_t i = 0; i < reply.n_outputs; i++)
        grpc_slice_unref(data[i]);
    return packed;
}

static void finish(td_request *request, const td_error *failure)
{
    execute_call *e = TD_CONTAINER_OF(request, execute_call, request);
    grpc_byte_buffer *reply = failure ? NULL : pack_reply(e);
    drop_message(e);
    td_request_clear(request);
    td_arena_clear(&e->arena);
    if (failure)
        td_call_fail(e->call, failure);
    else
        td_call_reply(e->call, reply);
}

static td_code check_sizes(const execute_call *e, td_error *error)
{
    const td_program *program = &e->request.program;
    for (size_t i = 0; i < e->request.graph.input_count; i++) {
        const td_spec *spec = program->values[i].spec;
        if (e->data[i].length != td_spec_bytes(spec))
            return td_invalid(error, "inputs[%zu].data has %zu bytes; %s of shape %s must have %zu",
                              i, e->data[i].length, td_dtype_name(spec->dtype),
                              td_shape_text(&spec->shape).text, td_spec_bytes(spec));
    }
    const int64_t most = engine_of(e)->settings->max_message;
    int64_t bytes = 0;
    for (size_t i = 0; i < program->result_count && bytes <= most; i++)
        bytes += (int64_t)td_spec_bytes(program->values[program->results[i]].spec);
    if (bytes > most)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the outputs would have %" PRId64 " bytes; max-message allows %" PRId64,
                       bytes, most);
    return TD_OK;
}

static td_code accept_message(execute_call *e, td_error *error)
{
    const td_engine *engine = engine_of(e);
    const size_t bytes = grpc_byte_buffer_length(e->message);
    TD_TRY(td_lower_request(&e->arena, engine, e->message, &e->request, &e->data, error));
    TD_TRY(check_sizes(e, error));
    TD_TRY(td_memory_charge(engine->memory, bytes, error));
    e->charged = bytes;
    return TD_OK;
}

static void handle(td_call *call, grpc_byte_buffer *message)
{
    static const td_sink sink = {load_inputs, finish};
    execute_call *e = td_call_state(call);
    *e = (execute_call){
        {&sink, td_call_identity(call), td_call_deadline(call)}, call, .message = message};
    td_error error;
    if (accept_message(e, &error) == TD_OK)
        td_scheduler_submit(engine_of(e)->scheduler, &e->request);
    else
        finish(&e->request, &error);
}

static void cancel(td_call *call)
{
    execute_call *e = td_call_state(call);
    td_scheduler_cancel(engine_of(e)->scheduler, &e->request);
}

const td_method td_execute_method = {TD_METHOD("Execute"), sizeof(execute_call), handle, cancel};
