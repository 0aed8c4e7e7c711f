/* Calls with one message each way. gRPC reads none of a request's slices after these return. */
#pragma once

#include "client/lib/connection.h"
#include "client/lib/reply.h"

typedef struct td_attempt {
    const char *method;
    td_route route;
    int64_t deadline_ns;
    bool was_lost; /* a result: no daemon gave the failure */
} td_attempt;

/* Borrows `request`. */
td_code td_client_attempt(td_client *client, td_attempt *attempt, grpc_byte_buffer *request,
                          grpc_byte_buffer **response, td_error *error);

/* A unary call to the home daemon, which is tried again if it is lost, unless it is a Remove. Takes
 * `request`, which is NULL if there was no memory for it. */
td_code td_client_call(td_client *client, const char *method, grpc_byte_buffer *request,
                       grpc_byte_buffer **response, td_error *error);

typedef struct td_question {
    const char *path;
    const ProtobufCMessageDescriptor *response_type;
} td_question;

#define TD_NATIVE(name, response) \
    ((td_question){TD_METHOD(name), &tensord__v1__##response##__descriptor})

/* td_client_call, for a response without tensor data, which is unpacked into the reply. */
td_code td_client_ask(td_client *client, td_question m, grpc_byte_buffer *request,
                      td_owned_reply **reply, void *response, td_error *error);
