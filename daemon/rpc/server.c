#include "daemon/rpc/server.h"

#include <grpc/grpc_posix.h>
#include <pthread.h>
#include <utlist.h>

#include "core/error.h"
#include "daemon/rpc/call.h"
#include "daemon/rpc/tuning.h"

enum {
    WAITS_PER_METHOD = 4,
    /* An idle client reads nothing, so it never sees a shutdown, and would hold it up for good.
     * This long after the last call has ended, its reply is on its way and connections are cut. */
    LAST_REPLY_MS = 100,
    PATROL_MS = 100, /* while claims wait for memory */
};

struct td_server {
    grpc_server *grpc;
    grpc_server_credentials *plaintext;
    grpc_completion_queue *queue;
    td_peers *peers;
    td_budget *budget;
    pthread_t poller;
    void (*on_stopped)(void *context);
    void *context;
    bool is_started, is_polling, draining; /* the loop's */

    /* The poller's, once it runs. */
    td_event shut_down;
    bool is_draining, is_shut_down, is_closing, owes_waits;
    td_call *calls;
    int64_t next_patrol_ns, pulse_ms;
    gpr_timespec next_pulse;
    _Atomic uint64_t turns;
    int64_t call_count; /* those that are only awaited included */

    size_t endpoint_count;
    td_endpoint endpoints[];
};

static void await_call(td_endpoint *endpoint)
{
    td_server *server = endpoint->server;
    server->call_count++;
    if (!td_call_await(endpoint, server->grpc, server->queue)) {
        endpoint->owed_waits++;
        server->owes_waits = true;
    }
}

/* Without this, a method would go deaf for good after a few failures to allocate. */
static void repay_waits(td_server *server)
{
    server->owes_waits = false;
    for (td_endpoint *each = server->endpoints; each < server->endpoints + server->endpoint_count;
         each++) {
        while (each->owed_waits > 0 && td_call_await(each, server->grpc, server->queue))
            each->owed_waits--;
        server->owes_waits |= each->owed_waits > 0;
    }
}

/* Waits fail once the server drains, so the count of calls reaches 0 only then. */
static void on_arrived(td_endpoint *endpoint, td_call *call, bool ok)
{
    td_server *server = endpoint->server;
    if (ok) {
        DL_APPEND(server->calls, call);
        td_call_begin(call);
        await_call(endpoint);
        if (server->is_draining)
            td_call_drain(call);
    } else if (!server->is_draining) {
        server->is_draining = true;
        for (td_call *each = server->calls; each; each = each->next)
            td_call_drain(each);
    }
}

/* Lanes may hold calls after gRPC has shut down, and they need the queue to answer them. */
static void close_if_done(td_server *server)
{
    if (server->is_shut_down && server->call_count == 0 && !server->is_closing) {
        server->is_closing = true;
        grpc_completion_queue_shutdown(server->queue);
    }
}

static void on_ended(td_endpoint *endpoint, td_call *call)
{
    if (call->prev) {
        DL_DELETE(endpoint->server->calls, call);
        const size_t code =
            call->was_cancelled && call->outbox.code == TD_OK ? TD_CANCELLED : call->outbox.code;
        endpoint->endings[code < TD_COUNT(endpoint->endings) ? code : TD_UNKNOWN]++;
    }
    endpoint->server->call_count--;
    close_if_done(endpoint->server);
}

static void on_shut_down(td_event *event, bool ok)
{
    (void)ok;
    td_server *server = TD_CONTAINER_OF(event, td_server, shut_down);
    server->is_shut_down = true;
    close_if_done(server);
}

static gpr_timespec time_after(int64_t ms)
{
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(ms, GPR_TIMESPAN));
}

static gpr_timespec next_wake(const td_server *server)
{
    if (server->call_count > 0 && !server->owes_waits && !td_budget_has_waiters(server->budget))
        return server->next_pulse;
    return time_after(server->call_count > 0 ? PATROL_MS : LAST_REPLY_MS);
}

/* Ends waits that have lasted too long, and the stalled calls that cause them. */
static void patrol(td_server *server)
{
    const int64_t now = td_now_ns();
    if (now < server->next_patrol_ns)
        return;
    server->next_patrol_ns = now + PATROL_MS * INT64_C(1000000);
    for (td_call *call = server->calls; call; call = call->next)
        td_call_end_expectation(call, now);
    if (td_budget_expire(server->budget))
        for (td_call *call = server->calls; call; call = call->next)
            td_call_end_stall(call, now);
}

static void *poll_queue(void *argument)
{
    td_server *server = argument;
    for (;;) {
        const grpc_event event = grpc_completion_queue_next(server->queue, next_wake(server), NULL);
        if (event.type == GRPC_QUEUE_SHUTDOWN)
            break;
        if (event.type == GRPC_OP_COMPLETE)
            ((td_event *)event.tag)->done(event.tag, event.success);
        else if (server->call_count == 0)
            grpc_server_cancel_all_calls(server->grpc);
        else if (server->pulse_ms > 0)
            server->next_pulse = time_after(server->pulse_ms);
        atomic_store_explicit(&server->turns, server->turns + 1, memory_order_relaxed);
        if (server->owes_waits)
            repay_waits(server);
        if (td_budget_has_waiters(server->budget))
            patrol(server);
    }
    server->on_stopped(server->context);
    return NULL;
}

static void add_endpoint(td_server *server, const td_settings *settings, const td_method *method,
                         void *context)
{
    void *registration = method ? grpc_server_register_method(server->grpc, method->path, NULL,
                                                              GRPC_SRM_PAYLOAD_NONE, 0)
                                : NULL;
    server->endpoints[server->endpoint_count++] =
        (td_endpoint){server,         method,        context,    registration, settings,
                      server->budget, server->peers, on_arrived, on_ended};
}

td_code td_server_create(const td_server_options *options, td_server **created, td_error *error)
{
    const td_settings *settings = options->settings;
    const td_service *const services_end = options->services + options->service_count;
    size_t endpoint_count = 1;
    for (const td_service *service = options->services; service < services_end; service++)
        for (const td_method *const *method = service->methods; *method; method++)
            endpoint_count++;
    td_server *server = malloc(sizeof *server + endpoint_count * sizeof(td_endpoint));
    td_peers *peers = td_peers_create(settings->max_connections, options->access);
    if (!server || !peers) {
        free(server);
        td_peers_destroy(peers);
        return td_out_of_memory(error);
    }

    grpc_init();
    *server = (td_server){
        .grpc = td_create_grpc_server(settings, peers),
        .plaintext = grpc_insecure_server_credentials_create(),
        .queue = grpc_completion_queue_create_for_next(NULL),
        .peers = peers,
        .budget = options->budget,
        .on_stopped = options->on_stopped,
        .context = options->context,
        .shut_down = {on_shut_down},
        .pulse_ms = options->pulse_ms,
        .next_pulse = options->pulse_ms > 0 ? time_after(0) : gpr_inf_future(GPR_CLOCK_MONOTONIC),
    };
    grpc_server_register_completion_queue(server->grpc, server->queue, NULL);
    add_endpoint(server, settings, NULL, NULL);
    for (const td_service *service = options->services; service < services_end; service++)
        for (const td_method *const *method = service->methods; *method; method++)
            add_endpoint(server, settings, *method, service->context);
    *created = server;
    return TD_OK;
}

td_code td_server_add_tls_port(td_server *server, const char *address, td_handshakes *handshakes,
                               td_error *error)
{
    grpc_server_credentials *tls = td_access_tls(handshakes);
    const int port = grpc_server_add_http2_port(server->grpc, address, tls);
    grpc_server_credentials_release(tls);
    return port > 0 ? TD_OK
                    : td_fail(error, TD_UNAVAILABLE, "gRPC cannot serve TLS on %s", address);
}

static void open_doors(td_server *server)
{
    grpc_server_start(server->grpc);
    for (size_t i = 0; i < server->endpoint_count * WAITS_PER_METHOD; i++)
        await_call(&server->endpoints[i % server->endpoint_count]);
    server->is_started = true;
}

td_code td_server_start(td_server *server, td_error *error)
{
    open_doors(server);
    server->is_polling = pthread_create(&server->poller, NULL, poll_queue, server) == 0;
    if (!server->is_polling)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot start the poller thread");
    pthread_setname_np(server->poller, "td-poller");
    return TD_OK;
}

uint64_t td_server_pulse(const td_server *server)
{
    return server->turns;
}

const _Atomic uint64_t *td_server_endings(const td_server *server, size_t index, const char **path)
{
    if (index >= server->endpoint_count)
        return NULL;
    const td_endpoint *endpoint = &server->endpoints[index];
    *path = endpoint->method ? endpoint->method->path : "";
    return endpoint->endings;
}

td_code td_server_adopt(td_server *server, int fd, td_error *error)
{
    TD_TRY(td_peers_add(server->peers, &fd, error));
    grpc_server_add_channel_from_fd(server->grpc, fd, server->plaintext);
    return TD_OK;
}

void td_server_drain(td_server *server)
{
    if (!server->draining)
        grpc_server_shutdown_and_notify(server->grpc, server->queue, &server->shut_down);
    server->draining = true;
}

void td_server_cancel_calls(td_server *server)
{
    td_server_drain(server);
    grpc_server_cancel_all_calls(server->grpc);
}

/* gRPC itself stays up: after any write that had to wait, grpc_shutdown can take ten seconds. */
void td_server_destroy(td_server *server)
{
    if (!server)
        return;
    if (!server->is_started)
        open_doors(server); /* gRPC shuts down only what has started */
    td_server_cancel_calls(server);
    if (server->is_polling)
        pthread_join(server->poller, NULL);
    else
        poll_queue(server);
    td_peers_destroy(server->peers);
    grpc_server_destroy(server->grpc);
    grpc_completion_queue_destroy(server->queue);
    grpc_server_credentials_release(server->plaintext);
    free(server);
}
