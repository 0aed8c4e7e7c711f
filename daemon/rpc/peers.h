/* The connections that gRPC has been given, and who is on each. Thread-safe. */
#pragma once

#include "daemon/access/access.h"

typedef struct td_peers td_peers;

/* What a call was let in on. */
typedef struct td_pass {
    td_grant grant;
    unsigned edition; /* of the daemon's credentials; 0 if it rests on none */
    bool is_stranger; /* it failed the check, but its method is public */
} td_pass;

td_peers *td_peers_create(int64_t most, td_access *access);
void td_peers_destroy(td_peers *peers);

/* Records an accepted socket. It may move to another descriptor, and is closed on failure. */
td_code td_peers_add(td_peers *peers, int *fd, td_error *error);

/* Counts a socket that gRPC has accepted on a TLS port. These have a max-connections of their own,
 * so that a crowd of strangers leaves room for local users. */
td_code td_peers_count_secured(td_peers *peers, int fd, td_error *error);

/* Checks a call's credentials, and gives a reference to its caller. */
td_code td_peers_admit(td_peers *peers, grpc_call *call, const grpc_metadata_array *metadata,
                       bool is_public, td_pass *pass, td_caller **caller, td_error *error);

/* If not, the call must be admitted again. */
bool td_pass_is_current(const td_pass *pass, const td_peers *peers);
