/* The client's end of the descriptor socket. Its owner supplies the lock. */
#pragma once

#include <stdbool.h>

#include "proto/channel.h"
#include "proto/sharing.h"

typedef struct td_registrar {
    struct sockaddr_un address; /* zeroed if there is no such socket */
    int patience_ms;
    int fd;
    uint64_t connection; /* counts them, from 1 */
} td_registrar;

void td_registrar_init(td_registrar *registrar, const char *path, double timeout_seconds);

/* Connects, unless the connection still stands. Regions end with theirs. */
bool td_registrar_connect(td_registrar *registrar);

/* Gives the region, or 0 if the daemon does not take the descriptor. */
uint64_t td_registrar_add(td_registrar *registrar, int fd);

void td_registrar_remove(td_registrar *registrar, uint64_t region);
void td_registrar_disconnect(td_registrar *registrar);
