#include "daemon/access/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "core/error.h"

typedef STACK_OF(X509) certificates;

/* gRPC would take errors that are left on this thread for its own. */
static void drop_certificates(certificates **list)
{
    sk_X509_pop_free(*list, X509_free);
    ERR_clear_error();
}

/* NULL unless there is at least one, and all are whole. */
static certificates *read_certificates(const char *text)
{
    BIO *input = BIO_new_mem_buf(text, -1);
    certificates *list = sk_X509_new_null();
    for (X509 *next; input && list && (next = PEM_read_bio_X509(input, NULL, NULL, ""));)
        if (!sk_X509_push(list, next))
            X509_free(next);
    BIO_free(input);
    if (sk_X509_num(list) > 0 && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE)
        return list;
    drop_certificates(&list);
    return NULL;
}

static int64_t expiry_of(const X509 *certificate)
{
    struct tm parts;
    return ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &parts) ? timegm(&parts) : 0;
}

static void drop_key(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

/* The system's policy refuses weak keys and signatures, and gRPC would then keep its old ones. */
static td_code try_serving(certificates *list, EVP_PKEY *key, td_error *error)
{
    SSL_CTX *trial = SSL_CTX_new(TLS_server_method());
    const bool works =
        trial && SSL_CTX_use_cert_and_key(trial, sk_X509_value(list, 0), key, list, 1) == 1;
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    SSL_CTX_free(trial);
    return works ? TD_OK
                 : td_invalid(error, "OpenSSL refuses tls-cert: %s",
                              reason ? reason : "it gives no reason");
}

td_code td_check_key_pair(const char *chain, const char *key, int64_t *expires, td_error *error)
{
    TD_CLEANUP(drop_certificates) certificates *list = read_certificates(chain);
    if (!list)
        return td_invalid(error, "tls-cert must hold PEM certificates");
    BIO *input = BIO_new_mem_buf(key, -1);
    TD_CLEANUP(drop_key)
    EVP_PKEY *parsed = input ? PEM_read_bio_PrivateKey(input, NULL, NULL, "") : NULL;
    BIO_free(input);
    if (!parsed)
        return td_invalid(error, "tls-key must hold a PEM private key without a passphrase");
    if (!X509_check_private_key(sk_X509_value(list, 0), parsed))
        return td_invalid(error, "tls-key is not the key of the first certificate in tls-cert");
    TD_TRY(try_serving(list, parsed, error));
    *expires = expiry_of(sk_X509_value(list, 0));
    if (*expires < time(NULL))
        return td_invalid(error, "tls-cert expired at %s", td_format_date(*expires).text);
    return TD_OK;
}

td_code td_read_authorities(const char *text, X509_STORE **authorities, td_error *error)
{
    TD_CLEANUP(drop_certificates) certificates *list = read_certificates(text);
    if (!list)
        return td_invalid(error, "tls-client-ca must hold PEM certificates");
    X509_STORE *store = X509_STORE_new();
    bool ok = store;
    for (int i = 0; ok && i < sk_X509_num(list); i++)
        ok = X509_STORE_add_cert(store, sk_X509_value(list, i));
    if (!ok) {
        X509_STORE_free(store);
        return td_out_of_memory(error);
    }
    *authorities = store;
    return TD_OK;
}

/* Both parts are DER, which gives its own length. */
static bool identify(const X509 *leaf, td_grant *grant)
{
    X509_NAME *subject = X509_get_subject_name(leaf);
    X509_EXTENSION *extension =
        X509_get_ext(leaf, X509_get_ext_by_NID(leaf, NID_subject_alt_name, -1));
    const ASN1_OCTET_STRING *others = extension ? X509_EXTENSION_get_data(extension) : NULL;
    const unsigned char *der;
    size_t length;
    unsigned char digest[EVP_MAX_MD_SIZE] = {0};
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    const bool ok = hash && (others || X509_NAME_entry_count(subject) > 0) &&
                    X509_NAME_get0_der(subject, &der, &length) &&
                    EVP_DigestInit(hash, EVP_sha256()) && EVP_DigestUpdate(hash, der, length) &&
                    (!others || EVP_DigestUpdate(hash, ASN1_STRING_get0_data(others),
                                                 (size_t)ASN1_STRING_length(others))) &&
                    EVP_DigestFinal(hash, digest, NULL);
    EVP_MD_CTX_free(hash);
    memcpy(grant->identity.digest, digest, sizeof grant->identity.digest);
    char *name = stpcpy(grant->name, "certificate ");
    X509_NAME_oneline(subject, name, (int)(grant->name + sizeof grant->name - name));
    return ok;
}

td_code td_verify_client(X509_STORE *authorities, const char *chain, td_grant *grant,
                         td_error *error)
{
    TD_CLEANUP(drop_certificates) certificates *list = read_certificates(chain);
    td_grant proved = {{TD_CERTIFICATE_HOLDER}, TD_NEVER};
    if (!list || !identify(sk_X509_value(list, 0), &proved))
        return td_fail(error, TD_UNAUTHENTICATED, "the client certificate names no one");
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    if (!check)
        return td_out_of_memory(error);
    const bool valid = X509_STORE_CTX_init(check, authorities, sk_X509_value(list, 0), list) &&
                       X509_STORE_CTX_set_purpose(check, X509_PURPOSE_SSL_CLIENT) &&
                       X509_verify_cert(check) == 1;
    const int problem = X509_STORE_CTX_get_error(check);
    const certificates *path = X509_STORE_CTX_get0_chain(check);
    for (int i = 0; valid && i < sk_X509_num(path); i++)
        proved.expires = td_min(proved.expires, expiry_of(sk_X509_value(path, i)));
    X509_STORE_CTX_free(check);
    if (!valid)
        return td_fail(error, TD_UNAUTHENTICATED, "the client certificate is refused: %s",
                       X509_verify_cert_error_string(problem));
    *grant = proved;
    return TD_OK;
}
