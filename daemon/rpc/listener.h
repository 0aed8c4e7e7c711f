/* Accepts connections on the loop, and gives them to the server or to td_descriptors.
 *
 * gRPC's own listener would hide who the peer is, steal a unix path from a running daemon, and stop
 * for good on the first EMFILE. */
#pragma once

#include <uv.h>

#include "daemon/rpc/descriptors.h"
#include "daemon/rpc/server.h"
#include "daemon/rpc/socket.h"

typedef struct td_acceptor {
    struct td_listener *listener; /* NULL unless it is open */
    int fd;
    uv_poll_t readable;
    uv_timer_t pause;
    bool refusing; /* so that a flood is logged once */
} td_acceptor;

typedef struct td_listener {
    td_socket socket;
    td_server *server;
    td_descriptors *descriptors;
    td_acceptor for_calls, for_descriptors;
} td_listener;

/* Takes a zeroed listener. Close it even if this fails. */
td_code td_listener_open(td_listener *listener, const char *address, td_server *server,
                         td_descriptors *descriptors, td_error *error);

/* The listener must stay where it is until the loop has run again. Takes a zeroed one too. */
void td_listener_close(td_listener *listener);
