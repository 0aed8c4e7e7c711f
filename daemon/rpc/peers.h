/* The connections that gRPC has been given, and who is on each. Thread-safe. */
#pragma once

#include <stdint.h>

#include <tensord/status.h>

#include "daemon/caller.h"

typedef struct td_peers td_peers;

td_peers *td_peers_create(int64_t most);
void td_peers_destroy(td_peers *peers);

/* Records an accepted socket. It may move to another descriptor, and is closed on failure. */
td_code td_peers_add(td_peers *peers, int *fd, td_error *error);

/* Gives a reference, or NULL for a connection that is not listed. */
td_caller *td_peers_caller(td_peers *peers, int fd);
