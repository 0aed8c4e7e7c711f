#include "daemon/rpc/call.h"

#include <grpc/support/alloc.h>
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/parse.h"
#include "proto/messages.h"

/* Only the poller changes a call, except that whoever answers it owns the members for sending. */
struct td_call {
    td_endpoint *endpoint;
    grpc_call *grpc;
    grpc_call_details details;
    grpc_metadata_array metadata;
    td_identity identity;

    td_event arrived, closed, received, sent;
    int events_due;
    int was_cancelled;
    bool handled;
    grpc_byte_buffer *message;

    grpc_byte_buffer *reply;
    grpc_slice status_text;

    _Alignas(16) char state[];
};

static void destroy(td_call *call)
{
    td_endpoint *endpoint = call->endpoint;
    grpc_metadata_array_destroy(&call->metadata);
    grpc_call_details_destroy(&call->details);
    if (call->grpc)
        grpc_call_unref(call->grpc);
    free(call);
    endpoint->ended(endpoint);
}

static void event_handled(td_call *call)
{
    if (--call->events_due == 0)
        destroy(call);
}

/* A batch is refused only for being malformed or out of turn. */
static void start(td_call *call, const grpc_op *ops, size_t count, td_event *event)
{
    if (grpc_call_start_batch(call->grpc, ops, count, event, NULL) != GRPC_CALL_OK)
        abort();
}

static void answer(td_call *call, grpc_byte_buffer *message, td_code code, const char *text)
{
    call->reply = message;
    call->status_text = grpc_slice_from_copied_string(text);
    const grpc_op ops[] = {
        {GRPC_OP_SEND_INITIAL_METADATA},
        {GRPC_OP_SEND_STATUS_FROM_SERVER,
         .data.send_status_from_server = {.status = (grpc_status_code)code,
                                          .status_details = &call->status_text}},
        {GRPC_OP_SEND_MESSAGE, .data.send_message = {message}},
    };
    start(call, ops, message ? 3 : 2, &call->sent);
}

void td_call_reply(td_call *call, grpc_byte_buffer *message)
{
    answer(call, message, message ? TD_OK : TD_RESOURCE_EXHAUSTED, message ? "" : "out of memory");
}

void td_call_fail(td_call *call, const td_error *error)
{
    answer(call, NULL, error->code, error->message);
}

static void on_sent(td_event *event, bool ok)
{
    (void)ok;
    td_call *call = TD_CONTAINER_OF(event, td_call, sent);
    grpc_byte_buffer_destroy(call->reply);
    grpc_slice_unref(call->status_text);
    event_handled(call);
}

static void on_closed(td_event *event, bool ok)
{
    td_call *call = TD_CONTAINER_OF(event, td_call, closed);
    call->was_cancelled |= !ok;
    if (call->was_cancelled && call->handled && call->endpoint->method->cancel)
        call->endpoint->method->cancel(call);
    call->closed.done = NULL;
    event_handled(call);
}

static td_code check_size(const td_call *call, int64_t bytes, td_error *error)
{
    if (bytes > call->endpoint->max_message)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the request has %" PRId64 " bytes; max-message allows %" PRId64, bytes,
                       call->endpoint->max_message);
    return TD_OK;
}

/* A client that dies in mid-upload leaves a successful batch with no message. */
static td_code check_message(const td_call *call, bool ok, td_error *error)
{
    if (!call->closed.done)
        return td_fail(error, TD_CANCELLED, "the call was cancelled");
    if (!ok || !call->message)
        return td_invalid(error, "the call has no message");
    return check_size(call, (int64_t)grpc_byte_buffer_length(call->message), error);
}

static void on_received(td_event *event, bool ok)
{
    td_call *call = TD_CONTAINER_OF(event, td_call, received);
    td_error error;
    call->handled = check_message(call, ok, &error) == TD_OK;
    if (call->handled) {
        call->endpoint->method->handle(call, call->message);
    } else {
        grpc_byte_buffer_destroy(call->message);
        td_call_fail(call, &error);
    }
    event_handled(call);
}

static td_quoted quote_slice(grpc_slice slice)
{
    char *text = grpc_slice_to_c_string(slice);
    const td_quoted quoted = td_quote(text);
    gpr_free(text);
    return quoted;
}

static td_code check_headers(const td_call *call, td_error *error)
{
    if (!call->endpoint->method)
        return td_fail(error, TD_UNIMPLEMENTED, "there is no method %s",
                       quote_slice(call->details.method).text);
    for (size_t i = 0; i < call->metadata.count; i++) {
        const grpc_metadata *entry = &call->metadata.metadata[i];
        char text[24] = "";
        int64_t bytes;
        if (grpc_slice_str_cmp(entry->key, TD_SIZE_KEY) != 0)
            continue;
        memcpy(text, GRPC_SLICE_START_PTR(entry->value),
               (size_t)td_min((int64_t)GRPC_SLICE_LENGTH(entry->value), sizeof text - 1));
        if (!td_parse_integer(text, &bytes))
            return td_invalid(error, TD_SIZE_KEY " is %s; it must be a number",
                              td_quote(text).text);
        TD_TRY(check_size(call, bytes, error));
    }
    return TD_OK;
}

void td_call_begin(td_call *call, td_identity identity)
{
    call->identity = identity;
    call->events_due += 2; /* closed and sent */

    /* Started at once, this is how a cancel or a deadline is seen in time. */
    const grpc_op close = {GRPC_OP_RECV_CLOSE_ON_SERVER,
                           .data.recv_close_on_server = {&call->was_cancelled}};
    start(call, &close, 1, &call->closed);

    td_error error;
    if (check_headers(call, &error) != TD_OK) {
        td_call_fail(call, &error);
        return;
    }
    call->events_due++;
    const grpc_op receive = {GRPC_OP_RECV_MESSAGE, .data.recv_message = {&call->message}};
    start(call, &receive, 1, &call->received);
}

static void on_arrived(td_event *event, bool ok)
{
    td_call *call = TD_CONTAINER_OF(event, td_call, arrived);
    call->endpoint->arrived(call->endpoint, call, ok);
    event_handled(call);
}

bool td_call_await(td_endpoint *endpoint, grpc_server *server, grpc_completion_queue *queue)
{
    td_call *call =
        calloc(1, sizeof *call + (endpoint->method ? endpoint->method->state_bytes : 0));
    if (!call)
        return false;
    *call = (td_call){endpoint,
                      .arrived = {on_arrived},
                      .closed = {on_closed},
                      .received = {on_received},
                      .sent = {on_sent},
                      .events_due = 1};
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

int td_call_descriptor(const td_call *call)
{
    char *peer = grpc_call_get_peer(call->grpc);
    int64_t fd;
    const bool adopted = strncmp(peer, "fd:", 3) == 0 && td_parse_integer(peer + 3, &fd);
    gpr_free(peer);
    return adopted ? (int)fd : -1;
}

void *td_call_context(const td_call *call)
{
    return call->endpoint->context;
}

void *td_call_state(td_call *call)
{
    return call->state;
}

td_identity td_call_identity(const td_call *call)
{
    return call->identity;
}

int64_t td_call_deadline(const td_call *call)
{
    enum { YEAR = 366 * 86400 };
    const gpr_timespec left = gpr_convert_clock_type(call->details.deadline, GPR_TIMESPAN);
    return left.tv_sec > YEAR
               ? INT64_MAX
               : td_now_ns() + td_max(left.tv_sec, -YEAR) * 1000000000 + left.tv_nsec;
}
