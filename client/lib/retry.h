/* Trying a request again while no daemon answers.
 *
 * gRPC's own retries move a small unary call to another daemon at once. They cover neither a stream
 * that has had a reply, nor the wait for a daemon that restarts, nor regions that must be
 * registered with the new one; these do. */
#pragma once

#include "client/lib/connection.h"

typedef struct td_retry {
    int64_t deadline_ns; /* the request's */
    int64_t give_up_ns, next_ns;
    int failures;
} td_retry;

/* Notes that an attempt was lost. False if there is to be no other. */
bool td_retry_allows(td_retry *retry, td_client *client);

/* Waits for a connection, or for the time of the last attempt. False if `until_ns` comes first. */
bool td_retry_wait(const td_retry *retry, grpc_channel *channel, int64_t until_ns);

/* Whether a call ended for want of a daemon, not by a daemon's decision. */
bool td_call_was_lost(grpc_status_code status, const grpc_metadata_array *trailers);
