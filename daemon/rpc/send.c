/* A call's outgoing messages and its status. gRPC takes one message at a time. Whichever thread
 * finds the outbox idle starts the next batch, so a lane's reply needs no hand-over. */
#include <utlist.h>

#include "core/util.h"
#include "daemon/rpc/call.h"

static grpc_op status_of(td_call *call)
{
    td_outbox *outbox = &call->outbox;
    const td_method *method = call->endpoint->method;
    const bool is_final = outbox->code != TD_OK && method && method->intake != TD_MANY_MESSAGES;
    if (is_final)
        outbox->final = (grpc_metadata){grpc_slice_from_static_string(TD_FINAL_KEY),
                                        grpc_slice_from_static_string("-1")};
    return (grpc_op){GRPC_OP_SEND_STATUS_FROM_SERVER,
                     .data.send_status_from_server = {
                         is_final, &outbox->final, (grpc_status_code)outbox->code, &outbox->text}};
}

/* Call with the lock held, which this releases. */
static void send_next(td_call *call)
{
    td_outbox *outbox = &call->outbox;
    td_parcel *parcel = outbox->parcels;
    const bool idle = !outbox->busy && !outbox->is_corked && (parcel || outbox->ending);
    const bool more_parcels = parcel && parcel->next, ending = outbox->ending;
    outbox->busy |= idle;
    pthread_mutex_unlock(&outbox->lock);
    if (!idle)
        return;

    outbox->current = parcel;
    outbox->message = parcel ? td_outflow_next(&parcel->flow) : NULL;
    outbox->has_ended = ending && !more_parcels && (!parcel || td_outflow_is_empty(&parcel->flow));
    outbox->since_ns = td_now_ns();

    /* Headers that are held back with a message would never complete their batch. */
    const uint32_t flags = more_parcels && outbox->has_begun ? GRPC_WRITE_BUFFER_HINT : 0;
    grpc_op ops[4];
    size_t count = 0;
    if (!outbox->has_begun)
        ops[count++] = (grpc_op){GRPC_OP_SEND_INITIAL_METADATA};
    outbox->has_begun = true;
    if (outbox->message)
        ops[count++] =
            (grpc_op){GRPC_OP_SEND_MESSAGE, flags, .data.send_message = {outbox->message}};
    if (outbox->has_ended)
        ops[count++] = status_of(call);
    if (outbox->has_ended && !atomic_exchange(&call->is_watched, true))
        ops[count++] = td_call_closing(call);
    td_call_start(call, ops, count, &outbox->sent);
}

static void on_sent(td_event *event, bool ok)
{
    td_call *call = TD_CONTAINER_OF(event, td_call, outbox.sent);
    td_outbox *outbox = &call->outbox;
    td_parcel *parcel = outbox->current;
    outbox->since_ns = 0;
    grpc_byte_buffer_destroy(outbox->message);
    if (parcel && (!ok || td_outflow_is_empty(&parcel->flow))) {
        td_outflow_clear(&parcel->flow);
        pthread_mutex_lock(&outbox->lock);
        DL_DELETE(outbox->parcels, parcel);
        pthread_mutex_unlock(&outbox->lock);
        if (parcel->gone)
            parcel->gone(parcel);
    }
    if (outbox->has_ended) {
        grpc_slice_unref(outbox->text);
        td_call_event_handled(call);
        return;
    }
    pthread_mutex_lock(&outbox->lock);
    outbox->busy = false;
    send_next(call);
}

void td_outbox_cork(td_call *call, bool corked)
{
    pthread_mutex_lock(&call->outbox.lock);
    call->outbox.is_corked = corked;
    send_next(call);
}

void td_outbox_open(td_call *call)
{
    call->outbox = (td_outbox){{on_sent}, PTHREAD_MUTEX_INITIALIZER};
    call->events_due++;
}

void td_call_send(td_call *call, td_parcel *parcel)
{
    pthread_mutex_lock(&call->outbox.lock);
    DL_APPEND(call->outbox.parcels, parcel);
    send_next(call);
}

void td_call_end(td_call *call, td_parcel *last, const td_error *failure)
{
    td_outbox *outbox = &call->outbox;
    outbox->code = failure ? failure->code : TD_OK;
    outbox->text = failure ? grpc_slice_from_copied_string(failure->message) : grpc_empty_slice();
    pthread_mutex_lock(&outbox->lock);
    if (last)
        DL_APPEND(outbox->parcels, last);
    outbox->ending = true;
    send_next(call);
}

void td_call_reply(td_call *call, grpc_byte_buffer *message)
{
    static const td_error no_memory = {TD_RESOURCE_EXHAUSTED, "out of memory"};
    call->outbox.reply.flow.message = message;
    td_call_end(call, &call->outbox.reply, message ? NULL : &no_memory);
}
