/* Where the daemon listens: the sockets that systemd passes, and those of the `listen` setting.
 *
 * The loop accepts plaintext connections, since gRPC's own listener would hide who the peer is,
 * steal a unix path from a running daemon, and stop for good on the first EMFILE. */
#pragma once

#include "daemon/rpc/acceptor.h"
#include "daemon/rpc/descriptors.h"
#include "daemon/rpc/server.h"
#include "daemon/rpc/socket.h"

typedef struct td_listener {
    td_socket socket;
    td_acceptor for_calls, for_descriptors;

    bool is_tls;
    int grpc_fd; /* with which gRPC listens in the socket's place */
    td_handshakes handshakes;

    bool had_queue; /* at the last inspection */
    uint64_t had_accepted;
} td_listener;

/* Starts zeroed. */
typedef struct td_listeners {
    td_listener *at;
    size_t count;
} td_listeners;

/* Refuses an address that is malformed, or that would let strangers in. */
td_code td_check_addresses(const td_settings *settings, td_error *error);

/* Takes the addresses; connections queue from now on. Close the listeners even if this fails. */
td_code td_listeners_open(td_listeners *listeners, const td_settings *settings, td_error *error);

/* Starts the server too. */
td_code td_listeners_serve(td_listeners *listeners, td_server *server, td_access *access,
                           td_descriptors *descriptors, td_error *error);

/* The address of one that has let connections wait since the last inspection, or NULL. */
const char *td_listeners_inspect(td_listeners *listeners);

/* May be repeated. Free `at` once the loop has run again and the server is gone. */
void td_listeners_close(td_listeners *listeners);
