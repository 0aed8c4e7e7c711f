#include "client/lib/options.h"

#include "core/parse.h"
#include "proto/text_file.h"

static void text_from(const char *variable, const char **option)
{
    const char *value = secure_getenv(variable);
    if (!*option && value && *value)
        *option = value;
}

static td_code switch_from(const char *variable, bool *option, td_error *error)
{
    const char *value = NULL;
    text_from(variable, &value);
    if (value && strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
        return td_invalid(error, "%s is %s; it must be 0 or 1", variable, td_quote(value).text);
    *option |= value && *value == '1';
    return TD_OK;
}

td_code td_options_complete(td_client_options *o, td_error *error)
{
    text_from("TENSORD_SERVER", &o->server);
    text_from("TENSORD_TLS_CA", &o->tls_ca);
    text_from("TENSORD_TLS_CERT", &o->tls_cert);
    text_from("TENSORD_TLS_KEY", &o->tls_key);
    text_from("TENSORD_TLS_NAME", &o->tls_name);
    if (!o->token && !o->token_file) {
        text_from("TENSORD_TOKEN", &o->token);
        text_from("TENSORD_TOKEN_FILE", &o->token_file);
    }
    TD_TRY(switch_from("TENSORD_TLS", &o->tls, error));
    TD_TRY(switch_from("TENSORD_ALLOW_PLAINTEXT", &o->allow_plaintext, error));
    o->tls |= o->tls_ca || o->tls_cert || o->tls_key || o->tls_name;

    const char *retry = NULL;
    text_from("TENSORD_RETRY_SECONDS", &retry);
    if (o->retry_seconds == 0 && retry) {
        if (!td_parse_seconds(retry, &o->retry_seconds))
            return td_invalid(error, "TENSORD_RETRY_SECONDS is %s; it must be a time such as 30",
                              td_quote(retry).text);
        o->retry_seconds = o->retry_seconds == 0 ? -1 : o->retry_seconds;
    }
    if (!(o->retry_seconds < 1e9))
        return td_invalid(error, "retry is %g; it must be less than 1e9 seconds", o->retry_seconds);
    if (!(o->timeout_seconds >= 0 && o->timeout_seconds < 1e9))
        return td_invalid(error, "timeout is %g; it must be 0 to 1e9 seconds", o->timeout_seconds);
    return TD_OK;
}

static td_code read_pem(const char *what, const char *path, const char *mark, char **text,
                        td_error *error)
{
    if (!path)
        return TD_OK;
    TD_TRY(td_read_text_file(what, path, text, error));
    return strstr(*text, mark) ? TD_OK
                               : td_invalid(error, "%s %s is not PEM text with a %s", what,
                                            td_quote(path).text, mark);
}

td_code td_options_credentials(const td_client_options *o, grpc_channel_credentials **credentials,
                               td_error *error)
{
    if (!o->tls) {
        *credentials = grpc_insecure_credentials_create();
        return TD_OK;
    }
    if (!o->tls_cert != !o->tls_key)
        return td_invalid(error, "tls-cert and tls-key must be given together");
    TD_AUTO_FREE char *roots = NULL;
    TD_AUTO_FREE char *chain = NULL;
    TD_AUTO_FREE char *key = NULL;
    TD_TRY(read_pem("tls-ca", o->tls_ca, "CERTIFICATE", &roots, error));
    TD_TRY(read_pem("tls-cert", o->tls_cert, "CERTIFICATE", &chain, error));
    TD_TRY(read_pem("tls-key", o->tls_key, "PRIVATE KEY", &key, error));
    *credentials = grpc_ssl_credentials_create(
        roots, key ? &(grpc_ssl_pem_key_cert_pair){key, chain} : NULL, NULL, NULL);
    return TD_OK;
}

td_code td_options_authorization(const td_client_options *o, char **header, td_error *error)
{
    static const char space[] = " \t\r\n", byte_order_mark[] = "\xef\xbb\xbf";
    if (o->token && o->token_file)
        return td_invalid(error, "there is both a token and a token-file; give one");
    TD_AUTO_FREE char *saved = NULL;
    if (o->token_file)
        TD_TRY(td_read_text_file("token-file", o->token_file, &saved, error));
    const char *token = saved ? saved : o->token;
    if (!token)
        return TD_OK;
    if (strncmp(token, byte_order_mark, strlen(byte_order_mark)) == 0)
        token += strlen(byte_order_mark);
    token += strspn(token, space);
    int length = 0;
    while (token[length] > ' ' && token[length] <= '~')
        length++;
    const char *rest = token + length;
    if (length == 0 || rest[strspn(rest, space)])
        return td_invalid(error, "the token must be one word of ASCII, without its name");
    char *made;
    if (asprintf(&made, TD_BEARER "%.*s", length, token) < 0)
        return td_out_of_memory(error);
    *header = made;
    return TD_OK;
}
