#include "daemon/access/credentials.h"

#include "core/error.h"
#include "proto/text_file.h"

static void drop_secret(char **text)
{
    if (*text)
        explicit_bzero(*text, strlen(*text));
    free(*text);
}

td_code td_credentials_load(td_credentials *c, const td_settings *settings, td_error *error)
{
    if (!settings->tls_cert != !settings->tls_key)
        return td_invalid(error, "tls-cert and tls-key must be set together");
    if (settings->tls_client_ca && !settings->tls_cert)
        return td_invalid(error, "tls-client-ca needs tls-cert and tls-key");
    if (settings->tls_cert) {
        TD_TRY(td_read_text_file("tls-cert", settings->tls_cert, &c->chain, error));
        TD_TRY(td_read_text_file("tls-key", settings->tls_key, &c->key, error));
        TD_TRY(td_check_key_pair(c->chain, c->key, &c->chain_expires, error));
    }
    if (settings->tls_client_ca) {
        TD_TRY(td_read_text_file("tls-client-ca", settings->tls_client_ca, &c->client_ca, error));
        TD_TRY(td_read_authorities(c->client_ca, &c->authorities, error));
    }
    if (settings->tokens) {
        TD_CLEANUP(drop_secret) char *text = NULL;
        TD_TRY(td_read_text_file("tokens", settings->tokens, &text, error));
        TD_TRY(td_tokens_parse(&c->tokens, settings->tokens, text, error));
    }
    return TD_OK;
}

void td_credentials_clear(td_credentials *c)
{
    free(c->chain);
    drop_secret(&c->key);
    free(c->client_ca);
    X509_STORE_free(c->authorities);
    td_tokens_clear(&c->tokens);
    *c = (td_credentials){0};
}
