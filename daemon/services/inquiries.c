/* The native service's methods that ask about backends, and run nothing. */
#include "core/error.h"
#include "daemon/scheduler/placement.h"
#include "daemon/services/exchange.h"
#include "daemon/services/native.h"

static void ask_device(td_arena *arena, const td_backend_device *device, const td_job *job,
                       Tensord__V1__Verdict *verdict)
{
    td_cached_plan *plan;
    td_error reason = {0};
    verdict->backend = (char *)device->backend->name;
    verdict->device = (char *)device->facts.name;
    verdict->accepted = td_plan_acquire(device, job, &plan, &reason) == TD_OK &&
                        td_plan_await_verdict(plan, NULL, &reason) == TD_OK;
    verdict->reason = td_arena_copy(arena, reason.message);
    verdict->estimated_seconds = verdict->accepted ? td_plan_seconds(plan) : 0;
    td_plan_release(plan);
}

static td_code reply_with_verdicts(td_call *call, td_request *request, td_error *error)
{
    const td_registry *registry = &((const td_engine *)td_call_context(call))->registry;
    const td_graph *graph = &request->graph;
    td_arena *arena = &request->arena;
    pb_validate_response reply = TENSORD__V1__VALIDATE_RESPONSE__INIT;
    reply.n_outputs = request->program.result_count;
    reply.outputs = td_describe_results(request);
    reply.verdicts = td_arena_messages(arena, &tensord__v1__verdict__descriptor,
                                       graph->step_count * registry->backend_count);
    for (size_t step = 0; reply.verdicts && step < graph->step_count; step++) {
        TD_TRY(td_blame_step(td_check_backend(&graph->steps[step], registry, error), step,
                             graph->step_count, error));
        for (size_t i = 0; i < registry->backend_count; i++) {
            if (!td_backend_is_ready(registry->backends[i]) ||
                !td_step_allows(&graph->steps[step], registry->backends[i]->devices))
                continue;
            reply.verdicts[reply.n_verdicts]->step = (uint32_t)step;
            ask_device(arena, registry->backends[i]->devices, &request->program.steps[step].job,
                       reply.verdicts[reply.n_verdicts++]);
        }
    }
    td_call_reply(call, td_wire_pack(arena, &reply.base, NULL));
    return TD_OK;
}

static void validate(td_call *call, td_message *message)
{
    static const td_dialect dialect = {&tensord__v1__execute_request__descriptor};
    TD_CLEANUP(td_exchange_clear) td_exchange exchange = {0};
    td_error error;
    if (td_exchange_open(&exchange, call, &dialect, message, &error) != TD_OK ||
        reply_with_verdicts(call, &exchange.request, &error) != TD_OK)
        td_call_end(call, NULL, &error);
}

static void list_backends(td_call *call, td_message *message)
{
    (void)message;
    const td_registry *registry = &((const td_engine *)td_call_context(call))->registry;
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    pb_backends_response reply = TENSORD__V1__LIST_BACKENDS_RESPONSE__INIT;
    reply.backends =
        td_arena_messages(&arena, &tensord__v1__backend__descriptor, registry->backend_count);
    for (size_t i = 0; reply.backends && i < registry->backend_count; i++) {
        const td_backend_device *device = registry->backends[i]->devices;
        if (!device->backend)
            continue;
        Tensord__V1__Backend *entry = reply.backends[reply.n_backends++];
        entry->name = (char *)device->backend->name;
        entry->device = (char *)device->facts.name;
        entry->description = (char *)device->facts.description;
        entry->available = true;
    }
    for (size_t i = 0; reply.backends && i < registry->backend_count; i++) {
        td_backend *backend = registry->backends[i];
        if (td_backend_is_ready(backend))
            continue;
        Tensord__V1__Backend *entry = reply.backends[reply.n_backends++];
        entry->name = backend->file;
        entry->problem = td_arena_copy(&arena, td_backend_status_of(backend).problem.message);
    }
    td_call_reply(call, td_wire_pack(&arena, &reply.base, NULL));
}

const td_method td_validate_method = {TD_METHOD("Validate"), .received = validate};
const td_method td_list_backends_method = {TD_METHOD("ListBackends"), .received = list_backends};
