/* td_client_status. */
#include "client/lib/unary.h"

static td_traffic read_traffic(const pb_traffic *t)
{
    return (td_traffic){t->op,
                        t->model,
                        t->backend,
                        td_count_outcomes(t, true),
                        td_count_outcomes(t, false),
                        t->queue ? t->queue->sum_seconds : 0,
                        t->compute ? t->compute->sum_seconds : 0};
}

static uint64_t count_refusals(const pb_status_response *response)
{
    uint64_t count = 0;
    for (size_t i = 0; i < response->n_calls; i++)
        for (size_t j = 0; j < response->calls[i]->n_outcomes; j++)
            if (response->calls[i]->outcomes[j]->code == TD_UNAUTHENTICATED)
                count += response->calls[i]->outcomes[j]->count;
    return count;
}

static void read_status(td_arena *arena, const pb_status_response *from, td_status *to)
{
    const Tensord__V1__MemoryUse *m = from->memory;
    *to = (td_status){
        .version = from->version,
        .caller = from->caller,
        .uptime_seconds = from->uptime_seconds,
        .reload_failed = from->reload_failed,
        .certificate_expires = from->certificate_expires,
        .refused_calls = count_refusals(from),
        .waiting_requests = from->waiting_requests,
        .memory_limit = m->limit,
        .memory_used = m->work + m->intake + m->scratch + m->store,
        .store_bytes = m->store,
        .process_bytes = m->process,
        .resident_tensors = m->resident_tensors,
        .backends = TD_ARENA_NEW(arena, td_backend_health, from->n_backends),
        .traffic = TD_ARENA_NEW(arena, td_traffic, from->n_requests),
    };
    for (size_t i = 0; to->backends && i < from->n_backends; i++) {
        const Tensord__V1__BackendHealth *b = from->backends[i];
        to->backends[to->backend_count++] =
            (td_backend_health){b->name, b->state, b->problem, b->restarts};
    }
    for (size_t i = 0; to->traffic && i < from->n_requests; i++)
        to->traffic[to->traffic_count++] = read_traffic(from->requests[i]);
}

td_code td_client_status(td_client *client, td_reply **reply, td_error *error)
{
    TD_CLEANUP(td_owned_reply_drop) td_owned_reply *owned = NULL;
    pb_status_response *response;
    TD_TRY(td_client_ask(client, TD_NATIVE("Status", status_response),
                         grpc_raw_byte_buffer_create(NULL, 0), &owned, &response, error));
    if (!response->memory)
        return td_fail(error, TD_INTERNAL, "the reply has no memory figures");
    owned->reply.status = TD_ARENA_NEW(&owned->arena, td_status, 1);
    if (owned->reply.status)
        read_status(&owned->arena, response, owned->reply.status);
    return td_reply_hand_over(&owned, reply, error);
}
