/* A call of the Stream method, seen as messages out and messages in. It has no thread of its own:
 * things happen only within td_duplex_wait. */
#pragma once

#include "client/lib/connection.h"

typedef struct td_duplex {
    td_client *client;
    grpc_completion_queue *queue;
    td_route route;  /* of the next call */
    grpc_call *call; /* NULL until the first message, and after the call has ended */

    int64_t began_ns;

    /* The address of each is the tag of its batch. */
    bool is_sending, is_receiving, awaits_status;

    grpc_byte_buffer *outgoing, *incoming;
    td_headers ours;
    grpc_metadata_array headers, trailers;
    grpc_status_code status;
    grpc_slice details;
} td_duplex;

typedef enum td_happening {
    TD_NOTHING_IN_TIME,
    TD_PROGRESS,
    TD_MESSAGE_CAME,
    TD_CALL_ENDED,
    TD_CALL_LOST
} td_happening;

void td_duplex_init(td_duplex *duplex, td_client *client);

/* Takes the message, and starts a call if there is none. No other may be on its way. */
void td_duplex_send(td_duplex *duplex, grpc_byte_buffer *message);

/* Says that no more messages follow. Needs a call, with none on its way. */
void td_duplex_finish(td_duplex *duplex);

/* Needs a call. Gives a message, which the caller owns, or why the call has ended. */
td_happening td_duplex_wait(td_duplex *duplex, int64_t until_ns, grpc_byte_buffer **message,
                            td_error *ending);

/* Ends any call, and returns once gRPC has done with the messages. */
void td_duplex_hang_up(td_duplex *duplex);

void td_duplex_clear(td_duplex *duplex);
