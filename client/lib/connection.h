/* The client's channel, and unary calls on it. */
#pragma once

#include <pthread.h>

#include <tensord/client.h>

#include "client/lib/blocks.h"
#include "proto/channel.h"

/* Read-only after td_client_open, but for what the lock guards. */
struct td_client {
    grpc_channel *channel;
    double timeout_seconds;
    td_blocks *blocks;

    pthread_mutex_t lock;
    td_stream *kept_streams; /* idle ones, for blocking calls */

    char address[];
};

/* For a call that starts now, on td_now_ns's clock; INT64_MAX for none. */
int64_t td_client_deadline(const td_client *client);

gpr_timespec td_grpc_time(int64_t ns);

/* The header that gives the size of a call's first message. The caller owns its value. */
grpc_metadata td_declare_size(grpc_byte_buffer *message);

/* Takes `request`, which is NULL if there was no memory for it. gRPC reads none of its slices after
 * this returns. */
td_code td_client_call(td_client *client, const char *method, grpc_byte_buffer *request,
                       grpc_byte_buffer **response, td_error *error);

/* Writes the error for a call's status, and returns its code. */
td_code td_client_explain(const td_client *client, td_code code, grpc_slice details,
                          td_error *error);
