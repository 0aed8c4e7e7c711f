/* Admission of a call's messages. gRPC reads no more than a window of a message until it is asked
 * to, so a client that waits here holds its own bytes. */
#include "core/error.h"
#include "daemon/rpc/call.h"
#include "daemon/rpc/inflate.h"

/* gRPC does not say whether a message has begun to arrive. A stream that may be sending a large one
 * is taken to be doing so for this long, and then to be idle. */
enum { EXPECTATION_NS = 250000000 };

/* More would leave the client idle meanwhile. */
enum { MOST_GATHERED = 16 };

static bool has_many(const td_call *call)
{
    return call->endpoint->method->intake == TD_MANY_MESSAGES;
}

void td_message_clear(td_message *message)
{
    grpc_byte_buffer_destroy(message->bytes);
    td_charge_release(&message->charge);
    *message = (td_message){0};
}

void td_call_end_expectation(td_call *call, int64_t now_ns)
{
    if (call->inbox.expected_until_ns != 0 && call->inbox.expected_until_ns <= now_ns)
        td_budget_end_guess(call->endpoint->budget, &call->inbox.claim);
}

static void note_size(td_call *call, int64_t bytes)
{
    if (call->inbox.is_chunk) {
        call->inbox.piece_bytes += bytes;
        return;
    }
    call->inbox.last_bytes = bytes;
    if (call->endpoint->method->intake != TD_SMALL_MESSAGE)
        call->caller->last_message = bytes;
}

static void deliver(td_call *call)
{
    td_inbox *inbox = &call->inbox;
    td_message message = inbox->message;
    inbox->message = (td_message){0};
    if (message.bytes && !td_call_is_still_allowed(call))
        td_message_clear(&message);
    if (message.bytes)
        note_size(call, (int64_t)grpc_byte_buffer_length(message.bytes));

    /* A client that dies in mid-upload leaves a successful batch with no message. */
    if (!has_many(call) && (!message.bytes || call->is_closed))
        td_call_end(call, NULL, &(td_error){TD_INVALID_ARGUMENT, "the call has no message"});
    else if (!call->outbox.ending)
        call->endpoint->method->received(call, &message);
    td_message_clear(&message);
}

/* Writing a small reply costs more than making it, so replies are held while the next message is
 * already here. gRPC has then stored it, and its event is sure to follow. */
static void deliver_gathering(td_call *call)
{
    td_inbox *inbox = &call->inbox;
    if (inbox->gathered++ == 0)
        td_outbox_cork(call, true);
    deliver(call);
    if (inbox->gathered < MOST_GATHERED && __atomic_load_n(&inbox->message.bytes, __ATOMIC_RELAXED))
        return;
    inbox->gathered = 0;
    td_outbox_cork(call, false);
}

static void on_received(td_event *event, bool ok)
{
    (void)ok;
    td_call *call = TD_CONTAINER_OF(event, td_call, inbox.received);
    td_inbox *inbox = &call->inbox;
    if (td_is_compressed(inbox->message.bytes)) {
        inbox->since_ns = 0;
        td_call_watch(call);
        td_inflate_later(call);
        return;
    }
    td_claim claim = inbox->claim; /* the method may ask for the next message */
    inbox->claim.kind = TD_CLAIM_EXACT;
    inbox->since_ns = inbox->expected_until_ns = 0;
    if (has_many(call))
        deliver_gathering(call);
    else
        deliver(call);
    td_call_watch(call);
    /* Only now is the message charged at its true size. */
    td_budget_end_guess(call->endpoint->budget, &claim);
    td_call_event_handled(call);
}

static void read_message(td_call *call, int64_t since_ns)
{
    td_inbox *inbox = &call->inbox;
    inbox->since_ns = since_ns;
    const grpc_op receive = {GRPC_OP_RECV_MESSAGE, .data.recv_message = {&inbox->message.bytes}};
    td_call_start(call, &receive, 1, &inbox->received);
}

static void on_admitted(td_event *event, bool ok)
{
    (void)ok;
    td_call *call = TD_CONTAINER_OF(event, td_call, inbox.admitted);
    td_inbox *inbox = &call->inbox;
    td_budget *budget = call->endpoint->budget;
    td_error error;
    if (has_many(call)) {
        /* A stream whose wait has expired goes on too: then its requests fail, one by one. */
        inbox->expected_until_ns =
            inbox->claim.bytes > TD_SMALL_BYTES ? td_now_ns() + EXPECTATION_NS : 0;
        inbox->message.charge = (td_charge){budget, call->caller, TD_FOR_INTAKE};
        read_message(call, 0);
    } else if (td_budget_outcome(budget, &inbox->claim, &error) == TD_OK) {
        inbox->message.charge = inbox->claim.charge;
        read_message(call, td_now_ns());
    } else {
        td_call_end(call, NULL, &error);
        td_call_event_handled(call);
    }
}

static void on_decided(td_claim *claim)
{
    td_call *call = TD_CONTAINER_OF(claim, td_call, inbox.claim);
    td_call_post(call, &call->inbox.admitted);
}

static void admit(td_call *call, int64_t bytes, td_claim_kind kind)
{
    td_inbox *inbox = &call->inbox;
    td_budget *budget = call->endpoint->budget;
    call->events_due++;
    inbox->is_chunk = false;
    inbox->claim = (td_claim){
        call->caller, TD_FOR_INTAKE, bytes, kind, call->is_closed ? 0 : INT64_MAX, on_decided};
    if (td_budget_claim(budget, &inbox->claim))
        on_admitted(&inbox->admitted, true);
    else
        td_call_watch(call);
}

/* No guess is so large that it would wait for the whole budget to be free. */
static int64_t bound_guess(const td_call *call, int64_t bytes)
{
    return td_clamp(td_budget_most_work(call->endpoint->budget) / 4, 0, bytes);
}

static void admit_from_stream(td_call *call, int64_t bytes)
{
    /* Even a tiny message needs room for its description. */
    admit(call, bound_guess(call, td_max(bytes, TD_SMALL_BYTES)), TD_CLAIM_EXPECTED);
}

void td_call_receive(td_call *call)
{
    admit_from_stream(call, call->inbox.last_bytes);
}

/* Small chunks are timed together, or a trickle of them could hold the memory for good. */
void td_call_receive_chunk(td_call *call)
{
    td_inbox *inbox = &call->inbox;
    if (!inbox->is_chunk || inbox->piece_bytes >= TD_CHUNK_BYTES) {
        inbox->piece_bytes = 0;
        inbox->piece_began_ns = td_now_ns();
    }
    call->events_due++;
    inbox->is_chunk = true;
    inbox->message.charge = (td_charge){call->endpoint->budget, call->caller, TD_FOR_INTAKE};
    read_message(call, inbox->piece_began_ns);
}

/* A connection's messages tend to be alike. */
static int64_t guess_size(const td_call *call)
{
    const td_settings *settings = call->endpoint->settings;
    if (call->endpoint->method->intake == TD_SMALL_MESSAGE)
        return 0;
    return call->caller->last_message >= 0 ? call->caller->last_message
                                           : td_min(settings->max_message, settings->memory / 16);
}

/* Once it is asked for a message, gRPC buffers all of it, whatever its size. */
static void deliver_unread(td_call *call)
{
    call->inbox.message.bytes = grpc_raw_byte_buffer_create(NULL, 0);
    deliver(call);
    td_call_watch(call);
}

void td_inbox_open(td_call *call, int64_t declared_bytes)
{
    call->inbox = (td_inbox){{on_admitted}, {on_received}};
    if (call->pass.is_stranger)
        deliver_unread(call);
    else if (has_many(call))
        admit_from_stream(call, declared_bytes < 0 ? guess_size(call) : declared_bytes);
    else if (call->endpoint->method->is_public)
        admit(call, 0, TD_CLAIM_EXACT); /* a probe never waits for memory or for a slot */
    else if (declared_bytes < 0)
        admit(call, bound_guess(call, guess_size(call)), TD_CLAIM_GUESSED);
    else
        admit(call, declared_bytes, TD_CLAIM_EXACT);
}
