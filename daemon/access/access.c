#include "daemon/access/access.h"

#include <stdio.h>
#include <strings.h>

#define refuse(error, ...) td_fail(error, TD_UNAUTHENTICATED, __VA_ARGS__)

void td_access_init(td_access *access, const td_settings *settings, td_credentials *credentials)
{
    *access = (td_access){settings->tokens, settings->tls_client_ca, 0, PTHREAD_MUTEX_INITIALIZER};
    td_access_renew(access, credentials);
}

void td_access_renew(td_access *access, td_credentials *credentials)
{
    pthread_mutex_lock(&access->lock);
    td_credentials old = access->credentials;
    access->credentials = *credentials;
    access->edition++;
    pthread_mutex_unlock(&access->lock);
    *credentials = (td_credentials){0};
    td_credentials_clear(&old);
}

void td_access_clear(td_access *access)
{
    td_credentials_clear(&access->credentials);
}

td_origin td_origin_of_socket(int fd)
{
    td_origin origin = {TD_STRANGER};
    origin.grant.identity = td_identity_of_peer(fd);
    if (origin.grant.identity.kind == TD_LOCAL_USER)
        snprintf(origin.grant.name, sizeof origin.grant.name, "uid %u", origin.grant.identity.uid);
    return origin;
}

static td_code check_token(td_access *access, const grpc_slice *header, td_grant *grant,
                           td_error *error)
{
    const char *text = (const char *)GRPC_SLICE_START_PTR(*header);
    const size_t length = GRPC_SLICE_LENGTH(*header), skipped = strlen(TD_BEARER);
    if (length < skipped || strncasecmp(text, TD_BEARER, skipped) != 0)
        return refuse(error, "the authorization header must be \"" TD_BEARER "TOKEN\"");
    pthread_mutex_lock(&access->lock);
    const td_grant *found =
        td_tokens_find(access->credentials.tokens, text + skipped, length - skipped);
    const bool is_known = found;
    if (is_known)
        *grant = *found;
    pthread_mutex_unlock(&access->lock);
    return is_known ? TD_OK : refuse(error, "the token is not one that this daemon knows");
}

static const char *property(const grpc_auth_context *tls, const char *name)
{
    grpc_auth_property_iterator all = grpc_auth_context_find_properties_by_name(tls, name);
    const grpc_auth_property *first = grpc_auth_property_iterator_next(&all);
    return first ? first->value : NULL;
}

bool td_is_tls(const grpc_auth_context *context)
{
    const char *type = property(context, GRPC_TRANSPORT_SECURITY_TYPE_PROPERTY_NAME);
    return type && strcmp(type, GRPC_SSL_TRANSPORT_SECURITY_TYPE) == 0;
}

/* The handshake has verified it too, but its authority may have been withdrawn since. */
static td_code check_certificate(td_access *access, td_origin *origin, td_error *error)
{
    if (origin->edition == access->edition)
        return TD_OK;
    const char *leaf = property(origin->tls, GRPC_X509_PEM_CERT_PROPERTY_NAME);
    const char *rest = property(origin->tls, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME);
    if (!leaf)
        return TD_OK;
    char *chain;
    if (asprintf(&chain, "%s\n%s", leaf, rest ? rest : "") < 0)
        return td_out_of_memory(error);
    pthread_mutex_lock(&access->lock);
    const td_code code =
        td_verify_client(access->credentials.authorities, chain, &origin->grant, error);
    origin->edition = code == TD_OK ? access->edition : 0;
    pthread_mutex_unlock(&access->lock);
    free(chain);
    return code;
}

td_code td_access_check(td_access *access, td_origin *origin, const grpc_metadata_array *metadata,
                        td_grant *grant, td_error *error)
{
    const grpc_slice *header =
        access->takes_tokens ? td_find_metadata(metadata, TD_AUTHORIZATION_KEY) : NULL;
    if (header) {
        TD_TRY(check_token(access, header, grant, error));
    } else {
        if (origin->tls && access->takes_certificates)
            TD_TRY(check_certificate(access, origin, error));
        *grant = origin->grant;
    }
    if (grant->identity.kind == TD_ANONYMOUS &&
        (access->takes_tokens || access->takes_certificates))
        return refuse(error, "the call has no credentials; this daemon needs %s",
                      !access->takes_tokens        ? "a client certificate"
                      : access->takes_certificates ? "a client certificate or a bearer token"
                                                   : "a bearer token");
    if (grant->expires != TD_NEVER && grant->expires <= time(NULL))
        return refuse(error, "%s expired at %s", grant->name, td_format_date(grant->expires).text);
    return TD_OK;
}

static grpc_ssl_certificate_config_reload_status
on_handshake(void *state, grpc_ssl_server_certificate_config **config)
{
    td_handshakes *handshakes = state;
    td_access *access = handshakes->access;
    const td_credentials *c = &access->credentials;
    handshakes->count++;
    pthread_mutex_lock(&access->lock);
    const bool is_new = handshakes->edition != access->edition;
    handshakes->edition = access->edition;
    if (is_new) /* gRPC 1.51 insists on roots, even if it asks for no certificate */
        *config = grpc_ssl_server_certificate_config_create(
            c->client_ca ? c->client_ca : c->chain, &(grpc_ssl_pem_key_cert_pair){c->key, c->chain},
            1);
    pthread_mutex_unlock(&access->lock);
    return is_new ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                  : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
}

/* A client without a certificate gets through the handshake, to ask for health or be told why not.
 */
grpc_server_credentials *td_access_tls(td_handshakes *handshakes)
{
    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            handshakes->access->takes_certificates ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                                                   : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
            on_handshake, handshakes));
}

int64_t td_access_certificate_expiry(td_access *access)
{
    pthread_mutex_lock(&access->lock);
    const int64_t expires = access->credentials.chain_expires;
    pthread_mutex_unlock(&access->lock);
    return expires;
}
