/* Admission of a call's messages. gRPC reads no more than a window of a message until it is asked
 * to, so a client that waits here holds its own bytes. */
#include "core/error.h"
#include "daemon/rpc/call.h"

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

static void deliver(td_call *call)
{
    td_inbox *inbox = &call->inbox;
    td_message message = inbox->message;
    inbox->message = (td_message){0};
    if (message.bytes && !inbox->is_chunk)
        inbox->last_bytes = (int64_t)grpc_byte_buffer_length(message.bytes);
    if (message.bytes && call->endpoint->method->intake == TD_ANY_MESSAGE)
        call->caller->last_message = inbox->last_bytes;

    /* A client that dies in mid-upload leaves a successful batch with no message. */
    if (!has_many(call) && (!message.bytes || call->is_closed))
        td_call_end(call, NULL, &(td_error){TD_INVALID_ARGUMENT, "the call has no message"});
    else if (!call->outbox.ending)
        call->endpoint->method->received(call, &message);
    td_message_clear(&message);
}

static void on_received(td_event *event, bool ok)
{
    (void)ok;
    td_call *call = TD_CONTAINER_OF(event, td_call, inbox.received);
    call->inbox.since_ns = 0;
    deliver(call);
    /* Only now is the message charged at its true size. */
    if (call->inbox.claim.needs_slot)
        td_budget_release_slot(call->endpoint->budget, call->caller);
    td_call_event_handled(call);
}

static void read_message(td_call *call, bool holds_memory)
{
    td_inbox *inbox = &call->inbox;
    inbox->since_ns = holds_memory ? td_now_ns() : 0;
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
        /* The claim only held the stream back: one that is idle must hold nothing. */
        td_charge_release(&inbox->claim.charge);
        inbox->message.charge = (td_charge){budget, call->caller, TD_FOR_INTAKE};
        read_message(call, false);
    } else if (td_budget_outcome(budget, &inbox->claim, &error) == TD_OK) {
        inbox->message.charge = inbox->claim.charge;
        read_message(call, true);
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

static void admit(td_call *call, int64_t bytes, bool needs_slot)
{
    td_inbox *inbox = &call->inbox;
    td_budget *budget = call->endpoint->budget;
    call->events_due++;
    inbox->is_chunk = false;

    /* A message that can never fit is let in alone, for its method to refuse. */
    bytes = td_min(bytes, td_max(td_budget_most_work(budget), 0));
    inbox->claim =
        (td_claim){call->caller, TD_FOR_INTAKE, bytes, needs_slot, call->is_closed ? 0 : INT64_MAX,
                   on_decided};
    if (td_budget_claim(budget, &inbox->claim))
        on_admitted(&inbox->admitted, true);
}

void td_call_receive(td_call *call)
{
    admit(call, call->inbox.last_bytes, false);
}

void td_call_receive_chunk(td_call *call)
{
    call->events_due++;
    call->inbox.is_chunk = true;
    call->inbox.message.charge = (td_charge){call->endpoint->budget, call->caller, TD_FOR_INTAKE};
    read_message(call, true);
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

void td_inbox_open(td_call *call, int64_t declared_bytes)
{
    call->inbox = (td_inbox){{on_admitted}, {on_received}};
    if (has_many(call))
        td_call_receive(call);
    else
        admit(call, declared_bytes < 0 ? guess_size(call) : declared_bytes, declared_bytes < 0);
}
