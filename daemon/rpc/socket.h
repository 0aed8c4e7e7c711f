/* Listening sockets. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include <tensord/status.h>

typedef struct td_socket {
    int fd;
    int descriptor_fd; /* PATH.fd beside a unix socket; else -1 */
    char address[128]; /* as bound, so with the port that the system chose for 0 */
    int lock_fd;       /* of a unix socket, which it also owns the path of; else -1 */
} td_socket;

#define TD_NO_SOCKET ((td_socket){.fd = -1, .descriptor_fd = -1, .lock_fd = -1})

/* For unix:PATH or HOST:PORT. */
td_code td_socket_resolve(const char *address, struct sockaddr_storage *resolved, td_error *error);

/* The sockets do not block. */
td_code td_socket_listen(td_socket *listening, const char *address, td_error *error);

/* Takes a socket that listens already, as `fd` or as `descriptor_fd` by its type. */
td_code td_socket_inherit(td_socket *listening, int fd, struct sockaddr_storage *bound,
                          td_error *error);

void td_socket_close(td_socket *listening);
