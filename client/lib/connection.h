/* The client's channel, and unary calls on it. */
#pragma once

#include <tensord/client.h>

#include "proto/channel.h"

/* Read-only after td_client_open. */
struct td_client {
    grpc_channel *channel;
    double timeout_seconds;
    char address[];
};

/* Takes `request`. gRPC reads none of its slices after this returns. */
td_code td_client_call(td_client *client, const char *method, grpc_byte_buffer *request,
                       grpc_byte_buffer **response, td_error *error);
