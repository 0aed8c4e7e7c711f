/* X.509 certificates, given as PEM text. */
#pragma once

#include <openssl/x509_vfy.h>

#include <tensord/status.h>

#include "daemon/access/grant.h"

/* Checks that a server could use these, which gRPC would find out only in a handshake. Gives the
 * time at which the certificate expires. */
td_code td_check_key_pair(const char *chain, const char *key, int64_t *expires, td_error *error);

td_code td_read_authorities(const char *text, X509_STORE **authorities, td_error *error);

/* Verifies a client's chain, leaf first. Its identity is its subject together with its alternative
 * names, and so outlasts a renewal. */
td_code td_verify_client(X509_STORE *authorities, const char *chain, td_grant *grant,
                         td_error *error);
