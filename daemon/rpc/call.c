#include "daemon/rpc/call.h"

#include <grpc/support/alloc.h>
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/parse.h"
#include "proto/messages.h"

void td_call_event_handled(td_call *call)
{
    if (--call->events_due > 0)
        return;
    grpc_metadata_array_destroy(&call->metadata);
    grpc_call_details_destroy(&call->details);
    if (call->grpc)
        grpc_call_unref(call->grpc);
    td_caller_release(call->caller);
    call->endpoint->strangers -= call->pass.is_stranger;
    call->endpoint->ended(call->endpoint, call);
    free(call);
}

/* A batch is refused only for being malformed or out of turn. */
void td_call_start(td_call *call, const grpc_op *ops, size_t count, td_event *event)
{
    if (grpc_call_start_batch(call->grpc, ops, count, event, NULL) != GRPC_CALL_OK)
        abort();
}

void td_call_post(td_call *call, td_event *event)
{
    td_call_start(call, NULL, 0, event);
}

void td_call_abort(td_call *call, const td_error *error)
{
    grpc_call_cancel_with_status(call->grpc, (grpc_status_code)error->code, error->message, NULL);
}

static void on_closed(td_event *event, bool ok)
{
    td_call *call = TD_CONTAINER_OF(event, td_call, closed);
    const td_method *method = call->endpoint->method;
    call->is_closed = true;
    td_budget_withdraw(call->endpoint->budget, &call->inbox.claim);
    if ((call->was_cancelled || !ok) && method && method->cancel)
        method->cancel(call);
    td_call_event_handled(call);
}

grpc_op td_call_closing(td_call *call)
{
    return (grpc_op){GRPC_OP_RECV_CLOSE_ON_SERVER,
                     .data.recv_close_on_server = {&call->was_cancelled}};
}

/* This is how a cancel is seen. A call that is answered at once saves the event. */
void td_call_watch(td_call *call)
{
    if (call->is_watched || atomic_exchange(&call->is_watched, true))
        return;
    const grpc_op closing = td_call_closing(call);
    call->events_due++;
    td_call_start(call, &closing, 1, &call->closed);
}

td_code td_call_check_size(const td_call *call, int64_t bytes, td_error *error)
{
    const int64_t most = call->endpoint->settings->max_message;
    if (bytes > most)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the request has %" PRId64 " bytes; max-message allows %" PRId64, bytes,
                       most);
    return TD_OK;
}

static td_quoted quote_slice(grpc_slice slice)
{
    char *text = grpc_slice_to_c_string(slice);
    const td_quoted quoted = td_quote(text);
    gpr_free(text);
    return quoted;
}

/* Each may hold a window of unread bytes, and nothing else would bound a crowd of watches. */
static td_code count_stranger(td_endpoint *endpoint, td_error *error)
{
    const int64_t most = endpoint->settings->max_connections;
    if (++endpoint->strangers > most)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "max-connections allows %" PRId64 " such calls without credentials", most);
    return TD_OK;
}

static td_code read_headers(td_call *call, int64_t *declared, td_error *error)
{
    const td_method *method = call->endpoint->method;
    TD_TRY(td_peers_admit(call->endpoint->peers, call->grpc, &call->metadata,
                          method && method->is_public, &call->pass, &call->caller, error));
    if (call->pass.is_stranger)
        return count_stranger(call->endpoint, error);
    if (!method)
        return td_fail(error, TD_UNIMPLEMENTED, "there is no method %s",
                       quote_slice(call->details.method).text);
    for (size_t i = 0; i < call->metadata.count; i++) {
        const grpc_metadata *entry = &call->metadata.metadata[i];
        char text[24] = "";
        if (grpc_slice_str_cmp(entry->key, TD_SIZE_KEY) != 0)
            continue;
        memcpy(text, GRPC_SLICE_START_PTR(entry->value),
               (size_t)td_min((int64_t)GRPC_SLICE_LENGTH(entry->value), sizeof text - 1));
        if (!td_parse_integer(text, declared) || *declared < 0)
            return td_invalid(error, TD_SIZE_KEY " is %s; it must be a number of bytes",
                              td_quote(text).text);
        if (method->intake != TD_MANY_MESSAGES)
            TD_TRY(td_call_check_size(call, *declared, error));
    }
    return TD_OK;
}

void td_call_begin(td_call *call)
{
    td_outbox_open(call);

    td_error error;
    int64_t declared = -1;
    if (read_headers(call, &declared, &error) == TD_OK)
        td_inbox_open(call, declared);
    else
        td_call_end(call, NULL, &error);
}

bool td_call_is_still_allowed(td_call *call)
{
    td_peers *peers = call->endpoint->peers;
    if (td_pass_is_current(&call->pass, peers))
        return true;
    td_error error = {TD_UNAUTHENTICATED, "the call's token now belongs to another name"};
    td_caller *caller = NULL;
    td_pass pass;
    const bool is_allowed = td_peers_admit(peers, call->grpc, &call->metadata, false, &pass,
                                           &caller, &error) == TD_OK &&
                            td_same_identity(caller->identity, call->caller->identity);
    td_caller_release(caller);
    if (is_allowed)
        call->pass = pass;
    else
        td_call_abort(call, &error);
    return is_allowed;
}

void td_call_drain(td_call *call)
{
    if (!call->outbox.ending && call->endpoint->method->drain)
        call->endpoint->method->drain(call);
}

void td_call_end_stall(td_call *call, int64_t now_ns)
{
    const int64_t seconds = call->endpoint->settings->max_stall;
    const int64_t overdue = now_ns - seconds * 1000000000;
    const int64_t receiving = call->inbox.since_ns, sending = call->outbox.since_ns;
    if ((receiving == 0 || receiving > overdue) && (sending == 0 || sending > overdue))
        return;
    td_error error;
    td_error_set(&error, TD_RESOURCE_EXHAUSTED,
                 "the call held memory that others needed, and a message took it more than the "
                 "%" PRId64 " seconds that max-stall allows",
                 seconds);
    td_call_abort(call, &error);
}

static void on_arrived(td_event *event, bool ok)
{
    td_call *call = TD_CONTAINER_OF(event, td_call, arrived);
    call->endpoint->arrived(call->endpoint, call, ok);
    td_call_event_handled(call);
}

bool td_call_await(td_endpoint *endpoint, grpc_server *server, grpc_completion_queue *queue)
{
    td_call *call =
        calloc(1, sizeof *call + (endpoint->method ? endpoint->method->state_bytes : 0));
    if (!call)
        return false;
    *call = (td_call){endpoint, .arrived = {on_arrived}, .closed = {on_closed}, .events_due = 1};
    grpc_call_details_init(&call->details);
    const grpc_call_error started =
        endpoint->method
            ? grpc_server_request_registered_call(server, endpoint->registration, &call->grpc,
                                                  &call->details.deadline, &call->metadata, NULL,
                                                  queue, queue, &call->arrived)
            : grpc_server_request_call(server, &call->grpc, &call->details, &call->metadata, queue,
                                       queue, &call->arrived);
    if (started != GRPC_CALL_OK)
        abort();
    return true;
}

void *td_call_context(const td_call *call)
{
    return call->endpoint->context;
}

void *td_call_state(td_call *call)
{
    return call->state;
}

td_caller *td_call_caller(const td_call *call)
{
    return call->caller;
}

const char *td_call_caller_name(const td_call *call)
{
    return call->pass.grant.name;
}

int64_t td_call_deadline(const td_call *call)
{
    enum { YEAR = 366 * 86400 };
    const gpr_timespec left = gpr_convert_clock_type(call->details.deadline, GPR_TIMESPAN);
    return left.tv_sec > YEAR
               ? INT64_MAX
               : td_now_ns() + td_max(left.tv_sec, -YEAR) * 1000000000 + left.tv_nsec;
}
