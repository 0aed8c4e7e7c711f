/* One request of any service: from its message to a td_request, and on to its reply. */
#pragma once

#include "daemon/engine.h"
#include "daemon/models/invocation.h"
#include "daemon/rpc/rpc.h"
#include "proto/messages.h"

typedef struct td_exchange td_exchange;

/* How a service's messages become graphs, and results its replies. */
typedef struct td_protocol {
    /* On the poller. From `message`, whose size has been checked, sets the request's graph and
     * sharing, and `data`: a span for each input, which is empty unless the input came inline.
     * If it begins the invocation, the graph needs no steps: it gets the model's. */
    td_code (*read)(td_exchange *exchange, td_error *error);

    /* These fill `reply.flow`. The second is for streams, and is false if out of memory. */
    td_code (*pack_results)(td_exchange *exchange, td_error *error);
    bool (*pack_failure)(td_exchange *exchange, const td_error *failure);

    /* Optional, on a lane: fills the home of each inline input whose span is empty, or fails. */
    td_code (*decode_inputs)(td_exchange *exchange, td_error *error);

    bool has_chunks;
} td_protocol;

/* What differs between the methods that run requests. */
typedef struct td_dialect {
    const td_protocol *protocol;

    /* For the native protocol: the request, and optionally how to restate it as an ExecuteRequest.
     */
    const ProtobufCMessageDescriptor *request_type;
    td_code (*restate)(td_arena *arena, ProtobufCMessage *message, pb_execute_request *request,
                       td_error *error);

    enum {
        TD_ONE_REQUEST,
        TD_ONE_UPLOAD, /* with chunks, and it runs only when the client has no more to send */
        TD_MANY_REQUESTS
    } traffic;
    bool chunks_replies;
    bool keeps_order; /* replies on a stream wait for those of earlier requests */
} td_dialect;

struct td_exchange {
    td_request request;
    const td_dialect *dialect;
    td_call *call;
    td_message message; /* its bytes stay until the inputs have been copied out */
    td_span *data;      /* of each input */
    uint64_t id;
    bool chunked;
    td_inflow inflow; /* once the request is loaded */
    td_parcel reply;
    td_invocation invocation;
    void *context; /* the protocol's */

    /* The session's. */
    td_claim claim;
    td_event decided;
    bool is_answered;
    struct td_exchange *prev, *next;
};

/* Moves the message into a zeroed exchange, and makes a compiled request of it. Clear the exchange
 * even if this fails. */
td_code td_exchange_open(td_exchange *exchange, td_call *call, const td_dialect *dialect,
                         td_message *message, td_error *error);

/* Refuses all that is wrong with the request, and charges for what it holds so far. */
td_code td_exchange_check(td_exchange *exchange, td_error *error);

/* Whether some input is to get its data from chunks. */
bool td_exchange_lacks_data(const td_exchange *exchange);

/* A td_sink's load_inputs. */
td_code td_exchange_load(td_request *request, td_error *error);

/* Packs the reply and clears the exchange. Gives the failure, or `room` if packing has failed. */
const td_error *td_exchange_conclude(td_exchange *exchange, const td_error *failure,
                                     td_error *room);

void td_exchange_clear(td_exchange *exchange);

/* gRPC sends from the buffer itself, which stays in the budget until it has. */
grpc_slice td_buffer_slice(td_buffer *buffer, char *data, size_t bytes);

/* The bytes of a result, without a copy; none if it was stored or went to shared memory. */
grpc_slice td_result_slice(const td_request *request, size_t result);
