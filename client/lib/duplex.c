#include "client/lib/duplex.h"

#include "client/lib/retry.h"
#include "proto/messages.h"

void td_duplex_init(td_duplex *duplex, td_client *client)
{
    *duplex = (td_duplex){client, grpc_completion_queue_create_for_next(NULL)};
}

/* A batch is refused only for being malformed or out of turn. */
static void start(td_duplex *duplex, const grpc_op *ops, size_t count, bool *tag)
{
    *tag = grpc_call_start_batch(duplex->call, ops, count, tag, NULL) == GRPC_CALL_OK;
}

static void receive(td_duplex *duplex)
{
    const grpc_op op = {GRPC_OP_RECV_MESSAGE, .data.recv_message = {&duplex->incoming}};
    start(duplex, &op, 1, &duplex->is_receiving);
}

static void open_call(td_duplex *duplex)
{
    duplex->began_ns = td_now_ns();
    duplex->call = grpc_channel_create_call(
        duplex->client->channels[duplex->route], NULL, GRPC_PROPAGATE_DEFAULTS, duplex->queue,
        grpc_slice_from_static_string(TD_METHOD("Stream")), NULL, td_grpc_time(INT64_MAX), NULL);
    const grpc_op ops[] = {
        {GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&duplex->headers}},
        {GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&duplex->trailers, &duplex->status, &duplex->details}},
    };
    start(duplex, ops, TD_COUNT(ops), &duplex->awaits_status);
    receive(duplex);
}

void td_duplex_send(td_duplex *duplex, grpc_byte_buffer *message)
{
    const bool is_first = !duplex->call;
    if (is_first) {
        open_call(duplex);
        duplex->ours = td_client_headers(duplex->client, message);
    }
    duplex->outgoing = message;
    const grpc_op ops[] = {{GRPC_OP_SEND_MESSAGE, .data.send_message = {message}},
                           {GRPC_OP_SEND_INITIAL_METADATA,
                            .data.send_initial_metadata = {duplex->ours.count, duplex->ours.at}}};
    start(duplex, ops, 1 + is_first, &duplex->is_sending);
}

void td_duplex_finish(td_duplex *duplex)
{
    duplex->outgoing = NULL;
    start(duplex, &(grpc_op){GRPC_OP_SEND_CLOSE_FROM_CLIENT}, 1, &duplex->is_sending);
}

static td_happening close_call(td_duplex *duplex, td_error *ending)
{
    const bool was_lost = td_call_was_lost(duplex->status, &duplex->trailers);
    if (duplex->status == GRPC_STATUS_OK)
        td_error_set(ending, TD_INTERNAL, "the stream ended without a reply");
    else
        td_client_explain(duplex->client, (td_code)duplex->status, was_lost, duplex->details,
                          ending);
    td_headers_clear(&duplex->ours);
    grpc_slice_unref(duplex->details);
    grpc_metadata_array_destroy(&duplex->headers);
    grpc_metadata_array_destroy(&duplex->trailers);
    grpc_call_unref(duplex->call);
    *duplex = (td_duplex){duplex->client, duplex->queue, duplex->route};
    return was_lost ? TD_CALL_LOST : TD_CALL_ENDED;
}

td_happening td_duplex_wait(td_duplex *duplex, int64_t until_ns, grpc_byte_buffer **message,
                            td_error *ending)
{
    const grpc_event event =
        grpc_completion_queue_next(duplex->queue, td_grpc_time(until_ns), NULL);
    if (event.type != GRPC_OP_COMPLETE)
        return TD_NOTHING_IN_TIME;
    *(bool *)event.tag = false;
    if (event.tag == &duplex->is_sending)
        grpc_byte_buffer_destroy(duplex->outgoing);
    if (event.tag == &duplex->is_receiving && duplex->incoming) {
        *message = duplex->incoming;
        duplex->incoming = NULL;
        receive(duplex);
        td_client_note_answer(duplex->client);
        return TD_MESSAGE_CAME;
    }
    if (duplex->is_sending || duplex->is_receiving || duplex->awaits_status)
        return TD_PROGRESS;
    return close_call(duplex, ending);
}

void td_duplex_hang_up(td_duplex *duplex)
{
    if (duplex->call)
        grpc_call_cancel(duplex->call, NULL);
    for (grpc_byte_buffer *message; duplex->call;)
        if (td_duplex_wait(duplex, INT64_MAX, &message, NULL) == TD_MESSAGE_CAME)
            grpc_byte_buffer_destroy(message);
}

void td_duplex_clear(td_duplex *duplex)
{
    td_duplex_hang_up(duplex);
    grpc_completion_queue_destroy(duplex->queue);
}
