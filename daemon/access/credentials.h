/* The secrets that the settings name, read and checked. */
#pragma once

#include "daemon/access/certificates.h"
#include "daemon/access/tokens.h"
#include "daemon/settings.h"

/* What is not set is NULL. */
typedef struct td_credentials {
    char *chain, *key, *client_ca; /* PEM */
    int64_t chain_expires;
    X509_STORE *authorities;
    td_tokens *tokens;
} td_credentials;

/* Takes zeroed credentials. Clear them even if this fails. */
td_code td_credentials_load(td_credentials *credentials, const td_settings *settings,
                            td_error *error);

void td_credentials_clear(td_credentials *credentials);
