/* Listening sockets. */
#pragma once

#include <tensord/status.h>

typedef struct td_socket {
    int fd;
    int descriptor_fd; /* PATH.fd beside a unix socket; else -1 */
    char address[128]; /* as bound, so with the port that the system chose for 0 */
    int lock_fd;       /* of a unix socket, which it also owns the path of; else -1 */
} td_socket;

/* Binds unix:PATH, or HOST:PORT on loopback. The sockets do not block. */
td_code td_socket_listen(td_socket *listening, const char *address, td_error *error);

void td_socket_close(td_socket *listening);
