#include "daemon/ops/vitals.h"

static Tensord__V1__MemoryUse *report_memory(td_arena *arena, td_memory *memory)
{
    Tensord__V1__MemoryUse *use = td_arena_message(arena, &tensord__v1__memory_use__descriptor);
    if (!use)
        return NULL;
    int64_t held[TD_PURPOSES];
    td_budget_itemise(memory->budget, held);
    size_t process = 0;
    uv_resident_set_memory(&process);
    use->limit = memory->settings->memory;
    use->work = held[TD_FOR_WORK] + held[TD_FOR_SMALL_WORK];
    use->intake = held[TD_FOR_INTAKE] + held[TD_FOR_SMALL_INTAKE];
    use->scratch = held[TD_FOR_SCRATCH];
    use->store = held[TD_FOR_STORE];
    use->device_copies = td_copies_bytes(memory->copies);
    use->spare = td_buffers_spare_bytes(memory->buffers);
    use->process = (int64_t)process;
    use->resident_tensors = td_residents_count(memory->residents);
    return use;
}

static void report_backends(td_arena *arena, const td_registry *registry,
                            pb_status_response *status)
{
    status->backends =
        td_arena_messages(arena, &tensord__v1__backend_health__descriptor, registry->backend_count);
    for (size_t i = 0; status->backends && i < registry->backend_count; i++) {
        const td_backend_status now = td_backend_status_of(registry->backends[i]);
        Tensord__V1__BackendHealth *health = status->backends[status->n_backends++];
        health->name = registry->backends[i]->name;
        health->state = (char *)td_backend_state_name(now.state);
        health->restarts = now.restarts;
        health->crashes = now.crashes;
        health->hangs = now.hangs;
        health->problem =
            td_arena_copy(arena, now.problem.code == TD_OK ? "" : now.problem.message);
    }
}

static void report_calls(td_arena *arena, const td_server *server, pb_status_response *status)
{
    const char *path;
    size_t count = 0;
    while (td_server_endings(server, count, &path))
        count++;
    status->calls = td_arena_messages(arena, &tensord__v1__method_calls__descriptor, count);
    for (size_t i = 0; status->calls && i < count; i++) {
        const _Atomic uint64_t *endings = td_server_endings(server, i, &path);
        uint64_t by_code[TD_CODE_COUNT];
        for (size_t code = 0; code < TD_CODE_COUNT; code++)
            by_code[code] = endings[code];
        Tensord__V1__MethodCalls *calls = status->calls[status->n_calls];
        calls->method = (char *)path;
        calls->outcomes = td_report_outcomes(arena, by_code, &calls->n_outcomes);
        status->n_calls += calls->n_outcomes > 0;
    }
}

bool td_vitals_report(const td_vitals *vitals, td_arena *arena, pb_status_response *status)
{
    td_engine *engine = vitals->engine;
    tensord__v1__status_response__init(status);
    status->version = TD_VERSION;
    status->uptime_seconds = (double)(td_now_ns() - vitals->started_ns) / 1e9;
    status->reload_failed = vitals->reload_failed;
    status->certificate_expires = td_access_certificate_expiry(vitals->access);
    status->waiting_requests = td_scheduler_waiting(engine->scheduler);
    status->memory = report_memory(arena, &engine->memory);
    status->bucket_bounds_ns = (int64_t *)td_bucket_bounds;
    status->n_bucket_bounds_ns = TD_BUCKETS;
    report_backends(arena, &engine->registry, status);
    report_calls(arena, vitals->server, status);
    td_metrics_report(engine->metrics, arena, status);
    return !arena->failed;
}

static void give_status(td_call *call, td_message *message)
{
    (void)message;
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    pb_status_response status;
    const bool is_whole = td_vitals_report(td_call_context(call), &arena, &status);
    status.caller = (char *)td_call_caller_name(call);
    td_call_reply(call, is_whole ? td_wire_pack(&arena, &status.base, NULL) : NULL);
}

const td_method *const td_status_methods[] = {
    &(const td_method){TD_METHOD("Status"), .received = give_status}, NULL};
