/* The life of one unary call, as the server drives it. */
#pragma once

#include "daemon/rpc/rpc.h"
#include "proto/channel.h"

/* Every tag on the completion queue is one of these. Its function runs on the poller. */
typedef struct td_event td_event;
struct td_event {
    void (*done)(td_event *event, bool ok);
};

/* A method as the server has registered it. */
typedef struct td_endpoint {
    struct td_server *server;
    const td_method *method; /* NULL for the endpoint that takes unknown methods */
    void *context;
    void *registration;
    int64_t max_message;

    /* On the poller: a call has arrived, or the wait for one is over; and a call is gone. */
    void (*arrived)(struct td_endpoint *endpoint, td_call *call, bool ok);
    void (*ended)(struct td_endpoint *endpoint);
} td_endpoint;

/* Waits for the endpoint's next call. False if out of memory. */
bool td_call_await(td_endpoint *endpoint, grpc_server *server, grpc_completion_queue *queue);

/* The descriptor of the connection that the call came on, or -1. */
int td_call_descriptor(const td_call *call);

/* Receives the call's message, and hands it to its method. */
void td_call_begin(td_call *call, td_identity identity);
