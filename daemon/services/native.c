/* What the native service's methods share, and those that run nothing. */
#include "daemon/services/native.h"

#include "core/error.h"
#include "daemon/scheduler/placement.h"

td_code td_lower_request(td_arena *arena, const td_engine *engine, const grpc_byte_buffer *message,
                         td_request *request, td_span **data, td_error *error)
{
    ProtobufCMessage *unpacked;
    TD_TRY(td_wire_unpack(arena, message, &tensord__v1__execute_request__descriptor, &unpacked,
                          data, error));
    TD_TRY(td_decode_graph(arena, (pb_execute_request *)unpacked, &request->graph, error));
    return td_request_compile(request, engine->settings->max_steps, error);
}

pb_tensor **td_describe_results(td_arena *arena, const td_program *program)
{
    pb_tensor **tensors =
        td_arena_messages(arena, &tensord__v1__tensor__descriptor, program->result_count);
    for (size_t i = 0; tensors && i < program->result_count; i++) {
        const td_value *result = &program->values[program->results[i]];
        td_encode_spec(arena, result->name, result->spec, tensors[i]);
    }
    return tensors;
}

static void ask_device(td_arena *arena, const td_backend_device *device, const td_job *job,
                       Tensord__V1__Verdict *verdict)
{
    td_cached_plan *plan;
    td_error reason = {0};
    verdict->backend = (char *)device->module->calls.name;
    verdict->device = (char *)device->facts->name;
    verdict->accepted = td_plan_acquire(device->plans, job, &plan, &reason) == TD_OK;
    verdict->reason = td_arena_copy(arena, reason.message);
    verdict->estimated_seconds = verdict->accepted ? td_plan_seconds(plan) : 0;
    td_plan_release(plan);
}

static td_code validate(td_call *call, const grpc_byte_buffer *message, td_error *error)
{
    const td_engine *engine = td_call_context(call);
    const td_registry *registry = &engine->registry;
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    TD_CLEANUP(td_request_clear) td_request request = {0};
    td_span *data;
    TD_TRY(td_lower_request(&arena, engine, message, &request, &data, error));

    const size_t step_count = request.graph.step_count;
    pb_validate_response reply = TENSORD__V1__VALIDATE_RESPONSE__INIT;
    reply.n_outputs = request.program.result_count;
    reply.outputs = td_describe_results(&arena, &request.program);
    reply.verdicts = td_arena_messages(&arena, &tensord__v1__verdict__descriptor,
                                       step_count * registry->device_count);
    for (size_t step = 0; reply.verdicts && step < step_count; step++) {
        TD_TRY(td_blame_step(td_check_backend(&request.graph.steps[step], registry, error), step,
                             step_count, error));
        for (size_t i = 0; i < registry->device_count; i++) {
            if (!td_step_allows(&request.graph.steps[step], &registry->devices[i]))
                continue;
            reply.verdicts[reply.n_verdicts]->step = (uint32_t)step;
            ask_device(&arena, &registry->devices[i], &request.program.steps[step].job,
                       reply.verdicts[reply.n_verdicts++]);
        }
    }
    td_call_reply(call, td_wire_pack(&arena, &reply.base, NULL));
    return TD_OK;
}

static void handle_validate(td_call *call, grpc_byte_buffer *message)
{
    td_error error;
    if (validate(call, message, &error) != TD_OK)
        td_call_fail(call, &error);
    grpc_byte_buffer_destroy(message);
}

static void handle_list_backends(td_call *call, grpc_byte_buffer *message)
{
    grpc_byte_buffer_destroy(message);
    const td_registry *registry = &((const td_engine *)td_call_context(call))->registry;
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    pb_backends_response reply = TENSORD__V1__LIST_BACKENDS_RESPONSE__INIT;
    reply.backends = td_arena_messages(&arena, &tensord__v1__backend__descriptor,
                                       registry->device_count + registry->backend_count);
    for (size_t i = 0; reply.backends && i < registry->device_count; i++) {
        const td_backend_device *device = &registry->devices[i];
        Tensord__V1__Backend *entry = reply.backends[reply.n_backends++];
        entry->name = (char *)device->module->calls.name;
        entry->device = (char *)device->facts->name;
        entry->description = (char *)device->facts->description;
        entry->available = true;
    }
    for (size_t i = 0; reply.backends && i < registry->backend_count; i++) {
        const td_backend *backend = &registry->backends[i];
        if (backend->problem.code == TD_OK)
            continue;
        Tensord__V1__Backend *entry = reply.backends[reply.n_backends++];
        entry->name = backend->file;
        entry->problem = (char *)backend->problem.message;
    }
    td_call_reply(call, td_wire_pack(&arena, &reply.base, NULL));
}

const td_method td_validate_method = {TD_METHOD("Validate"), .handle = handle_validate};
const td_method td_list_backends_method = {TD_METHOD("ListBackends"),
                                           .handle = handle_list_backends};
