/* The gRPC server and its poller thread. Call these from the loop's thread. */
#pragma once

#include "daemon/rpc/rpc.h"
#include "daemon/settings.h"

typedef struct td_server td_server;

/* What these point to must outlive the server. */
typedef struct td_server_options {
    const td_settings *settings;
    td_budget *budget;
    const td_method *const *methods;
    size_t method_count;
    void *method_context;

    /* Called from the poller once the server has drained. */
    void (*on_stopped)(void *context);
    void *context;
} td_server_options;

td_code td_server_start(const td_server_options *options, td_server **server, td_error *error);

/* Takes a connected socket, and closes it on failure. */
td_code td_server_adopt(td_server *server, int fd, td_error *error);

/* Takes no more calls, and stops when those under way have ended. */
void td_server_drain(td_server *server);

/* Drains without waiting for clients. */
void td_server_cancel_calls(td_server *server);

/* Cancels what is left, and waits for the poller. Takes NULL too. */
void td_server_destroy(td_server *server);
