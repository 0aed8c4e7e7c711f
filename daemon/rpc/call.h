/* The life of one call, as the server drives it. receive.c and send.c have its two directions. */
#pragma once

#include <pthread.h>

#include "daemon/rpc/peers.h"
#include "daemon/rpc/rpc.h"
#include "proto/channel.h"

/* A method as the server has registered it. */
typedef struct td_endpoint {
    struct td_server *server;
    const td_method *method; /* NULL for the endpoint that takes unknown methods */
    void *context;
    void *registration;
    const td_settings *settings;
    td_budget *budget;
    td_peers *peers;

    /* On the poller: a call has arrived, or the wait for one is over; and a call is going. */
    void (*arrived)(struct td_endpoint *endpoint, td_call *call, bool ok);
    void (*ended)(struct td_endpoint *endpoint, td_call *call);

    int64_t strangers;                       /* calls under way whose pass says so */
    int owed_waits;                          /* for which there was no memory */
    _Atomic uint64_t endings[TD_CODE_COUNT]; /* of its calls, by code */
} td_endpoint;

typedef struct td_inbox {
    td_event admitted, received;
    td_claim claim;
    td_message message;
    bool is_chunk;
    int gathered;                        /* messages since the outbox was corked */
    int64_t last_bytes;                  /* of the last message that was not a chunk */
    int64_t expected_until_ns;           /* for a stream's next message, if that may be large */
    int64_t piece_bytes, piece_began_ns; /* of the chunks that are timed as one message */
    int64_t since_ns;             /* when memory was set aside for the awaited message; else 0 */
    struct td_inbox *prev, *next; /* while its message waits to be inflated */
} td_inbox;

typedef struct td_outbox {
    td_event sent;
    pthread_mutex_t lock; /* guards the next four */
    td_parcel *parcels;
    bool is_corked;
    bool busy; /* whoever sets this owns the rest, until `sent` */
    atomic_bool ending;

    td_parcel *current, reply;
    grpc_byte_buffer *message;
    bool has_begun, has_ended;
    td_code code;
    grpc_slice text;
    grpc_metadata final;
    _Atomic int64_t since_ns; /* when the message was handed to gRPC; else 0 */
} td_outbox;

/* The poller's, apart from the outbox. */
struct td_call {
    td_endpoint *endpoint;
    grpc_call *grpc;
    grpc_call_details details;
    grpc_metadata_array metadata;
    td_caller *caller;
    td_pass pass;
    td_call *prev, *next; /* in the server's list, once it has begun */

    td_event arrived, closed;
    int events_due; /* the whole of sending counts as one */
    int was_cancelled;
    atomic_bool is_watched; /* its closing has been asked for, alone or with the status */
    bool is_closed;
    td_inbox inbox;
    td_outbox outbox;

    _Alignas(16) char state[];
};

/* Waits for the endpoint's next call. False if out of memory. */
bool td_call_await(td_endpoint *endpoint, grpc_server *server, grpc_completion_queue *queue);

/* Checks who is calling, and hands the first message to the method. */
void td_call_begin(td_call *call);

/* Cancels a call whose credentials have expired or been withdrawn, and is then false. */
bool td_call_is_still_allowed(td_call *call);

void td_call_drain(td_call *call);

/* Cancels a call whose client has taken more than max-stall over a message that holds memory. */
void td_call_end_stall(td_call *call, int64_t now_ns);

/* Stops expecting a message of a stream that seems idle. */
void td_call_end_expectation(td_call *call, int64_t now_ns);

/* For receive.c and send.c. */
void td_call_start(td_call *call, const grpc_op *ops, size_t count, td_event *event);
grpc_op td_call_closing(td_call *call);
void td_call_watch(td_call *call);
void td_call_event_handled(td_call *call);
void td_inbox_open(td_call *call, int64_t declared_bytes); /* -1 if it declared none */
void td_outbox_open(td_call *call);
void td_outbox_cork(td_call *call, bool corked);
