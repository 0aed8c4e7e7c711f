/* One request of any service: from its message to a td_request, and on to its reply. */
#pragma once

#include "daemon/engine.h"
#include "daemon/rpc/rpc.h"
#include "proto/messages.h"

typedef struct td_exchange td_exchange;

/* How a service's messages become graphs, and results its replies. */
typedef struct td_protocol {
    /* On the poller. From `message`, whose size has been checked, sets the request's graph and
     * sharing, and `data`: a span for each input, which is empty unless the input came inline. */
    td_code (*read)(td_exchange *exchange, td_error *error);

    /* Fills `reply.flow`; false if out of memory. A failure is packed only on a stream. */
    bool (*pack_results)(td_exchange *exchange);
    bool (*pack_failure)(td_exchange *exchange, const td_error *failure);

    /* Optional: the request is over, even if `read` failed or never ran, and it is about to be
     * cleared. This is when to let go of what it borrowed. `failure` is NULL on success. */
    void (*end)(td_exchange *exchange, const td_error *failure);

    /* Optional, on a lane: fills the home of each inline input whose span is empty, or fails. */
    td_code (*decode_inputs)(td_exchange *exchange, td_error *error);
} td_protocol;

/* What differs between the methods that run requests. */
typedef struct td_dialect {
    const ProtobufCMessageDescriptor *request_type;

    /* Optional: restates the method's request as one with a single input. */
    td_code (*restate)(td_arena *arena, ProtobufCMessage *message, pb_execute_request *request,
                       td_error *error);

    enum {
        TD_ONE_REQUEST,
        TD_ONE_UPLOAD, /* with chunks, and it runs only when the client has no more to send */
        TD_MANY_REQUESTS
    } traffic;
    bool chunks_replies;
    const td_protocol *protocol; /* NULL: the native one */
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
    void *context; /* the protocol's */

    /* The session's. */
    td_claim claim;
    td_event decided;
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

/* Clears the exchange, and sends its reply. This is how the scheduler finishes its request. */
void td_exchange_answer(td_exchange *exchange, const td_error *failure);

void td_exchange_clear(td_exchange *exchange);

/* The bytes of a result, without a copy; none if it was stored or went to shared memory. */
grpc_slice td_result_slice(const td_request *request, size_t result);

/* The program's results, without data. NULL if the arena is out of memory. */
pb_tensor **td_describe_results(td_request *request);
