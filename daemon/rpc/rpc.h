/* What a service sees of gRPC: methods, and calls that it answers from any thread. */
#pragma once

#include "daemon/identity.h"
#include "proto/wire.h"

typedef struct td_call td_call;

typedef struct td_method {
    const char *path;
    size_t state_bytes; /* zeroed memory that lives as long as the call */

    /* Runs on the poller, so it must be quick. It takes the message, and must see to it that the
     * call is answered exactly once. */
    void (*handle)(td_call *call, grpc_byte_buffer *message);

    /* Optional. Runs on the poller, after `handle`, if the client cancels or the deadline passes.
     * The answer may be on its way from another thread. */
    void (*cancel)(td_call *call);
} td_method;

void *td_call_context(const td_call *call);
void *td_call_state(td_call *call);
td_identity td_call_identity(const td_call *call);

/* On td_now_ns's clock; INT64_MAX for none. */
int64_t td_call_deadline(const td_call *call);

/* Either answers the call, which may then be freed at any time. The reply takes the message, which
 * is NULL if there was no memory for it. */
void td_call_reply(td_call *call, grpc_byte_buffer *message);
void td_call_fail(td_call *call, const td_error *error);
