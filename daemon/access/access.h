/* Who may call: the check that stands before every method but those of health. Thread-safe. */
#pragma once

#include <pthread.h>

#include "daemon/access/credentials.h"
#include "proto/channel.h"

typedef struct td_access {
    bool takes_tokens, takes_certificates;
    atomic_uint edition; /* of the credentials, from 1 */
    pthread_mutex_t lock;
    td_credentials credentials;
} td_access;

/* What a connection says of the caller. Its owner supplies the lock. */
typedef struct td_origin {
    td_grant grant;         /* its user, its certificate, or no one */
    grpc_auth_context *tls; /* NULL for plaintext */
    unsigned edition;       /* against which the certificate was last verified */
} td_origin;

/* One for a TLS port, which must outlive the server. */
typedef struct td_handshakes {
    td_access *access;
    unsigned edition; /* that gRPC has */
    _Atomic uint64_t count;
} td_handshakes;

/* Both take the credentials, leaving them zeroed. A renewal must name the same kinds of secret. */
void td_access_init(td_access *access, const td_settings *settings, td_credentials *credentials);
void td_access_renew(td_access *access, td_credentials *credentials);

void td_access_clear(td_access *access);

td_origin td_origin_of_socket(int fd);
bool td_is_tls(const grpc_auth_context *context);

/* A token that the call bears comes first, since a proxy passes on its clients'. */
td_code td_access_check(td_access *access, td_origin *origin, const grpc_metadata_array *metadata,
                        td_grant *grant, td_error *error);

/* Each handshake gets the certificates that are current by then. */
grpc_server_credentials *td_access_tls(td_handshakes *handshakes);

/* When tls-cert expires, or 0 if there is none. */
int64_t td_access_certificate_expiry(td_access *access);
