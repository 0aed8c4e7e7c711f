/* What a service sees of gRPC: methods, and calls that it answers from any thread. */
#pragma once

#include "daemon/store/budget.h"
#include "proto/chunks.h"

typedef struct td_call td_call;

/* Every tag on the completion queue is one of these. Its function runs on the poller. */
typedef struct td_event td_event;
struct td_event {
    void (*done)(td_event *event, bool ok);
};

/* A message that has arrived. The charge is its caller's, and may not yet match its size. */
typedef struct td_message {
    grpc_byte_buffer *bytes;
    td_charge charge;
} td_message;

/* What a client sends on a call, which decides how it is admitted. */
typedef enum td_intake { TD_SMALL_MESSAGE, TD_ANY_MESSAGE, TD_MANY_MESSAGES } td_intake;

/* Its functions run on the poller, so they must be quick. From the first `received` on, the method
 * must see to it that the call is ended exactly once, even if it is cancelled. */
typedef struct td_method {
    const char *path;
    td_intake intake;
    size_t state_bytes; /* zeroed memory that lives as long as the call */

    /* The method may move the message out, leaving it zeroed. Of many messages, each after the
     * first is asked for, and one without bytes says that there are no more. */
    void (*received)(td_call *call, td_message *message);

    /* Optional: the client has cancelled, or the deadline has passed. An answer may be on its way
     * from another thread. */
    void (*cancel)(td_call *call);

    /* Optional: the daemon is stopping. */
    void (*drain)(td_call *call);

    /* It needs no credentials. A stranger's message is never read, and is given as an empty one. */
    bool is_public;
} td_method;

void *td_call_context(const td_call *call);
void *td_call_state(td_call *call);
td_caller *td_call_caller(const td_call *call);

/* Who the caller is, in words. */
const char *td_call_caller_name(const td_call *call);

/* On td_now_ns's clock; INT64_MAX for none. */
int64_t td_call_deadline(const td_call *call);

/* Has the poller run the event. From any thread, before the call is ended. */
void td_call_post(td_call *call, td_event *event);

/* Cancels the call from this side. From any thread, before the call is ended. */
void td_call_abort(td_call *call, const td_error *error);

/* On the poller, one at a time. The first waits until the budget has room for a message like the
 * last. The second is for data whose memory is already held, which the client must not dawdle over.
 */
void td_call_receive(td_call *call);
void td_call_receive_chunk(td_call *call);

/* Fails for a message that is larger than max-message. */
td_code td_call_check_size(const td_call *call, int64_t bytes, td_error *error);

void td_message_clear(td_message *message);

/* Messages that are sent one after the other, with none between them. */
typedef struct td_parcel td_parcel;
struct td_parcel {
    td_outflow flow;
    void (*gone)(td_parcel *parcel); /* optional; on the poller, whether or not it was delivered */
    td_parcel *prev, *next;
};

/* From any thread. Parcels go in order. */
void td_call_send(td_call *call, td_parcel *parcel);

/* From any thread, after which the call may be freed at any time. Both pointers may be NULL. */
void td_call_end(td_call *call, td_parcel *last, const td_error *failure);

/* Ends the call with this message, which is NULL if there was no memory for it. */
void td_call_reply(td_call *call, grpc_byte_buffer *message);
