/* The native service's methods that ask about backends, and run nothing. To start isolated
 * backends and wait for them, they leave the poller for a thread of their own. */
#include <string.h>

#include "core/error.h"
#include "daemon/scheduler/placement.h"
#include "daemon/services/native.h"
#include "daemon/services/protocol.h"

typedef struct inquiry {
    td_errand errand;
    td_call *call;
    bool starts_backends;
    int cancelled;
    td_wait wait;
    td_exchange exchange; /* of Validate */
} inquiry;

static td_registry *registry_of(const td_call *call)
{
    return &((td_engine *)td_call_context(call))->registry;
}

static inquiry *open_inquiry(td_call *call)
{
    inquiry *q = td_call_state(call);
    q->call = call;
    q->wait = (td_wait){&q->cancelled, td_call_deadline(call)};
    return q;
}

static td_code hand_over(td_call *call, void (*answer)(td_errand *errand), td_error *error)
{
    inquiry *q = td_call_state(call);
    q->errand.run = answer;
    q->starts_backends = true;
    if (!td_errands_post(&registry_of(call)->inquiries, &q->errand))
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot start a thread");
    return TD_OK;
}

static void cancel(td_call *call)
{
    __atomic_store_n(&((inquiry *)td_call_state(call))->cancelled, 1, __ATOMIC_RELAXED);
}

/* In the order of the reply: each device of a backend that is ready, or the backend alone. */
typedef struct listed {
    td_backend *backend;
    const td_backend_device *device;
    const char *problem; /* if there is no device */
} listed;

static bool concerns(const td_registry *registry, const td_step *step, const td_backend *backend)
{
    if (!step)
        return true;
    if (!backend->isolated && !td_backend_is_ready(backend))
        return false;
    if (!td_step_is_auto(step))
        return strcmp(step->backend, backend->name) == 0;
    return backend != td_find_runtime(registry); /* no client can send a model */
}

static td_code check_ready(const inquiry *q, td_backend *backend, td_error *problem)
{
    if (q->starts_backends)
        return td_backend_await(backend, &q->wait, problem);
    const td_backend_status status = td_backend_status_of(backend);
    if (status.state == TD_BACKEND_READY)
        return TD_OK;
    return td_fail(problem, TD_UNAVAILABLE, "%s",
                   status.state == TD_BACKEND_FAILED ? status.problem.message
                                                     : td_backend_state_name(status.state));
}

/* Of the backends that a step allows, or of all for NULL. NULL if the arena is out of memory. */
static listed *survey(inquiry *q, const td_step *step, td_arena *arena, size_t *count)
{
    const td_registry *registry = registry_of(q->call);
    size_t most = 0;
    for (size_t i = 0; i < registry->backend_count; i++) {
        td_backend *backend = registry->backends[i];
        most += backend->isolated ? TD_MOST_DEVICES : (size_t)td_max(backend->device_count, 1);
        if (q->starts_backends && concerns(registry, step, backend))
            td_backend_start(backend);
    }
    listed *list = TD_ARENA_NEW(arena, listed, most);
    *count = 0;
    for (size_t i = 0; list && i < registry->backend_count; i++) {
        td_backend *backend = registry->backends[i];
        td_error problem;
        if (!concerns(registry, step, backend))
            continue;
        if (check_ready(q, backend, &problem) != TD_OK)
            list[(*count)++] = (listed){backend, NULL, td_arena_copy(arena, problem.message)};
        else
            for (int device = 0; device < backend->device_count; device++)
                list[(*count)++] = (listed){backend, &backend->devices[device]};
    }
    return list;
}

static void ask_device(inquiry *q, const td_backend_device *device, const td_job *job,
                       Tensord__V1__Verdict *verdict)
{
    td_cached_plan *plan;
    td_error reason = {0};
    verdict->device = (char *)device->facts.name;
    verdict->accepted = td_plan_acquire(device, job, &plan, &reason) == TD_OK &&
                        td_plan_await_verdict(plan, &q->wait, &reason) == TD_OK;
    verdict->reason = td_arena_copy(&q->exchange.request.arena, reason.message);
    verdict->estimated_seconds = verdict->accepted ? td_expected_seconds(plan) : 0;
    verdict->measured = verdict->accepted && td_runs_noted(plan) > 0;
    td_plan_release(plan);
}

static td_code pack_verdicts(inquiry *q, grpc_byte_buffer **packed, td_error *error)
{
    td_request *request = &q->exchange.request;
    const td_graph *graph = &request->graph;
    td_arena *arena = &request->arena;
    for (size_t i = 0; i < request->program.value_count; i++)
        if (!request->program.values[i].spec)
            return td_fail(error, TD_FAILED_PRECONDITION,
                           "the model's shapes are known only once it has run");
    listed **lists = TD_ARENA_NEW(arena, listed *, graph->step_count);
    size_t *counts = TD_ARENA_NEW(arena, size_t, graph->step_count), total = 0;
    for (size_t step = 0; !arena->failed && step < graph->step_count; step++) {
        TD_TRY(td_blame_step(td_check_backend(&graph->steps[step], registry_of(q->call), error),
                             step, graph->step_count, error));
        lists[step] = survey(q, &graph->steps[step], arena, &counts[step]);
        total += counts[step];
    }

    pb_validate_response reply = TENSORD__V1__VALIDATE_RESPONSE__INIT;
    reply.n_outputs = request->program.result_count;
    reply.outputs = td_describe_results(&q->exchange);
    reply.verdicts = td_arena_messages(arena, &tensord__v1__verdict__descriptor, total);
    for (size_t step = 0; !arena->failed && step < graph->step_count; step++) {
        for (const listed *each = lists[step]; each < lists[step] + counts[step]; each++) {
            Tensord__V1__Verdict *verdict = reply.verdicts[reply.n_verdicts++];
            verdict->step = (uint32_t)step;
            verdict->backend = each->backend->name;
            if (each->device)
                ask_device(q, each->device, &request->program.steps[step].job, verdict);
            else
                verdict->reason = (char *)each->problem;
        }
    }
    TD_TRY(td_wait_check(&q->wait, error));
    *packed = td_wire_pack(arena, &reply.base, NULL);
    return TD_OK;
}

static void end_validate(inquiry *q, td_call *call, grpc_byte_buffer *reply,
                         const td_error *failure)
{
    td_exchange_clear(&q->exchange);
    if (failure)
        td_call_end(call, NULL, failure);
    else
        td_call_reply(call, reply);
}

static void answer_validate(td_errand *errand)
{
    inquiry *q = TD_CONTAINER_OF(errand, inquiry, errand);
    grpc_byte_buffer *reply = NULL;
    td_error error;
    const td_code code = pack_verdicts(q, &reply, &error);
    end_validate(q, q->call, reply, code == TD_OK ? NULL : &error);
}

/* Only then need it queue behind those who may be waiting for a driver. */
static bool concerns_a_child(const inquiry *q)
{
    const td_registry *registry = registry_of(q->call);
    const td_graph *graph = &q->exchange.request.graph;
    for (size_t i = 0; i < registry->backend_count; i++)
        for (size_t step = 0; registry->backends[i]->isolated && step < graph->step_count; step++)
            if (concerns(registry, &graph->steps[step], registry->backends[i]))
                return true;
    return false;
}

static void validate(td_call *call, td_message *message)
{
    static const td_dialect dialect = {&td_native_protocol,
                                       &tensord__v1__execute_request__descriptor};
    inquiry *q = open_inquiry(call);
    td_error error;
    const td_code code = td_exchange_open(&q->exchange, call, &dialect, message, &error);
    if (code == TD_OK && !concerns_a_child(q))
        answer_validate(&q->errand);
    else if (code != TD_OK || hand_over(call, answer_validate, &error) != TD_OK)
        end_validate(q, call, NULL, &error);
}

static void answer_list(td_errand *errand)
{
    static const char *const kinds[] = {
        [TD_DEVICE_CPU] = "cpu", [TD_DEVICE_GPU] = "gpu", [TD_DEVICE_EMULATED] = "emulated"};
    inquiry *q = TD_CONTAINER_OF(errand, inquiry, errand);
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    size_t count;
    const listed *list = survey(q, NULL, &arena, &count);
    pb_backends_response reply = TENSORD__V1__LIST_BACKENDS_RESPONSE__INIT;
    reply.backends = td_arena_messages(&arena, &tensord__v1__backend__descriptor, count);
    for (size_t i = 0; reply.backends && i < count; i++) {
        Tensord__V1__Backend *entry = reply.backends[reply.n_backends++];
        td_backend *backend = list[i].backend;
        entry->available = list[i].device != NULL;
        entry->name = entry->available || backend->isolated ? backend->name : backend->file;
        entry->isolated = backend->isolated;
        entry->restarts = (uint64_t)td_backend_status_of(backend).restarts;
        if (entry->available) {
            entry->kind =
                (char *)kinds[td_min((unsigned)list[i].device->facts.kind, TD_DEVICE_EMULATED)];
            entry->device = (char *)list[i].device->facts.name;
            entry->description = (char *)list[i].device->facts.description;
        } else {
            entry->problem = (char *)list[i].problem;
        }
    }
    td_call_reply(q->call, td_wire_pack(&arena, &reply.base, NULL));
}

static void list_backends(td_call *call, td_message *message)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    inquiry *q = open_inquiry(call);
    ProtobufCMessage *request;
    td_error error;
    const td_code code = td_unpack_known(
        &arena, message, &tensord__v1__list_backends_request__descriptor, &request, &error);
    if (code == TD_OK && !((Tensord__V1__ListBackendsRequest *)request)->start)
        answer_list(&q->errand);
    else if (code != TD_OK || hand_over(call, answer_list, &error) != TD_OK)
        td_call_end(call, NULL, &error);
}

const td_method td_validate_method = {TD_METHOD("Validate"), .state_bytes = sizeof(inquiry),
                                      .received = validate, .cancel = cancel};
const td_method td_list_backends_method = {TD_METHOD("ListBackends"),
                                           .state_bytes = sizeof(inquiry),
                                           .received = list_backends, .cancel = cancel};
