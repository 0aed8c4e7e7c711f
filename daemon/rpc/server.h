/* The gRPC server and its poller thread. Call these from the loop's thread. */
#pragma once

#include "daemon/access/access.h"
#include "daemon/rpc/rpc.h"
#include "daemon/settings.h"

typedef struct td_server td_server;

typedef struct td_service {
    const td_method *const *methods; /* ends with NULL */
    void *context;
} td_service;

/* What these point to must outlive the server. */
typedef struct td_server_options {
    const td_settings *settings;
    td_budget *budget;
    td_access *access;
    const td_service *services;
    size_t service_count;
    int64_t pulse_ms; /* the poller wakes at least this often, unless it is 0 */

    /* Called from the poller once the server has drained. */
    void (*on_stopped)(void *context);
    void *context;
} td_server_options;

td_code td_server_create(const td_server_options *options, td_server **server, td_error *error);

/* Before the start. gRPC cannot adopt a TLS connection, so it binds these ports itself. */
td_code td_server_add_tls_port(td_server *server, const char *address, td_handshakes *handshakes,
                               td_error *error);

td_code td_server_start(td_server *server, td_error *error);

/* Takes a connected socket, and closes it on failure. */
td_code td_server_adopt(td_server *server, int fd, td_error *error);

/* From any thread: a count that grows as long as the poller is not stuck. */
uint64_t td_server_pulse(const td_server *server);

/* From any thread: how the calls of a method have ended, by code. NULL past the last method. The
 * path is "" for those that the daemon does not have. */
const _Atomic uint64_t *td_server_endings(const td_server *server, size_t index, const char **path);

/* Takes no more calls, and stops when those under way have ended. */
void td_server_drain(td_server *server);

/* Drains without waiting for clients. */
void td_server_cancel_calls(td_server *server);

/* Cancels what is left, and waits for the poller. Takes NULL too. */
void td_server_destroy(td_server *server);
