#include "client/lib/unary.h"

#include <grpc/byte_buffer_reader.h>

#include "client/lib/retry.h"
#include "proto/messages.h"

/* An attempt that gRPC has given up may still be writing its request when the call is over. */
static grpc_byte_buffer *copy_of(grpc_byte_buffer *request)
{
    grpc_byte_buffer_reader reader;
    grpc_byte_buffer_reader_init(&reader, request);
    grpc_slice all = grpc_byte_buffer_reader_readall(&reader);
    grpc_byte_buffer *copy = grpc_raw_byte_buffer_create(&all, 1);
    grpc_slice_unref(all);
    grpc_byte_buffer_reader_destroy(&reader);
    return copy;
}

td_code td_client_attempt(td_client *client, td_attempt *attempt, grpc_byte_buffer *request,
                          grpc_byte_buffer **response, td_error *error)
{
    const bool grpc_retries = client->retrying && attempt->route == TD_TO_ANY &&
                              grpc_byte_buffer_length(request) <= TD_RETRIED_BYTES;
    grpc_byte_buffer *sent = grpc_retries ? copy_of(request) : grpc_byte_buffer_copy(request);
    td_headers ours = td_client_headers(client, sent);
    grpc_metadata_array headers = {0}, trailers = {0};
    grpc_status_code status = GRPC_STATUS_INTERNAL;
    grpc_slice details = grpc_empty_slice();
    grpc_byte_buffer *received = NULL;
    const grpc_op ops[] = {
        {GRPC_OP_SEND_INITIAL_METADATA, .data.send_initial_metadata = {ours.count, ours.at}},
        {GRPC_OP_SEND_MESSAGE, .data.send_message = {sent}},
        {GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&headers}},
        {GRPC_OP_RECV_MESSAGE, .data.recv_message = {&received}},
        {GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&trailers, &status, &details}},
    };

    grpc_completion_queue *queue = grpc_completion_queue_create_for_pluck(NULL);
    grpc_call *call = grpc_channel_create_call(
        grpc_retries ? client->retrying : client->channels[attempt->route], NULL,
        GRPC_PROPAGATE_DEFAULTS, queue, grpc_slice_from_static_string(attempt->method), NULL,
        td_grpc_time(attempt->deadline_ns), NULL);
    if (grpc_call_start_batch(call, ops, TD_COUNT(ops), call, NULL) == GRPC_CALL_OK)
        grpc_completion_queue_pluck(queue, call, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);

    attempt->was_lost = td_call_was_lost(status, &trailers);
    const td_code code =
        status != GRPC_STATUS_OK
            ? td_client_explain(client, (td_code)status, attempt->was_lost, details, error)
        : received ? TD_OK
                   : td_fail(error, TD_INTERNAL, "the reply has no message");
    if (code == TD_OK) {
        td_client_note_answer(client);
        *response = received;
    } else {
        grpc_byte_buffer_destroy(received);
    }
    grpc_slice_unref(details);
    td_headers_clear(&ours);
    grpc_metadata_array_destroy(&headers);
    grpc_metadata_array_destroy(&trailers);
    grpc_call_unref(call);
    grpc_byte_buffer_destroy(sent);
    grpc_completion_queue_destroy(queue);
    return code;
}

td_code td_client_call(td_client *client, const char *method, grpc_byte_buffer *request,
                       grpc_byte_buffer **response, td_error *error)
{
    if (!request)
        return td_out_of_memory(error);
    td_attempt attempt = {method, TD_TO_HOME, td_client_deadline(client)};
    td_retry retry = {attempt.deadline_ns};
    const bool may_repeat = strcmp(method, TD_METHOD("Remove")) != 0;
    td_error failure;
    td_code code;
    while ((code = td_client_attempt(client, &attempt, request, response, &failure)) != TD_OK &&
           attempt.was_lost && may_repeat && td_retry_allows(&retry, client))
        td_retry_wait(&retry, client->channels[TD_TO_HOME], INT64_MAX);
    grpc_byte_buffer_destroy(request);
    return code == TD_OK ? TD_OK : td_fail(error, code, "%s", failure.message);
}

td_code td_client_ask(td_client *client, td_question m, grpc_byte_buffer *request,
                      td_owned_reply **reply, void *response, td_error *error)
{
    grpc_byte_buffer *bytes;
    TD_TRY(td_client_call(client, m.path, request, &bytes, error));
    const td_code code = td_reply_unpack(reply, bytes, m.response_type, response, NULL, error);
    grpc_byte_buffer_destroy(bytes);
    return code;
}
