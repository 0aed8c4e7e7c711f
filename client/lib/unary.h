/* Calls with one message each way. gRPC reads none of a request's slices after these return. */
#pragma once

#include "client/lib/connection.h"

typedef struct td_attempt {
    const char *method;
    td_route route;
    int64_t deadline_ns;
    bool was_lost; /* a result: no daemon gave the failure */
} td_attempt;

/* Borrows `request`. */
td_code td_client_attempt(td_client *client, td_attempt *attempt, grpc_byte_buffer *request,
                          grpc_byte_buffer **response, td_error *error);
