#include "client/lib/connection.h"

#include "client/lib/kept.h"
#include "client/lib/options.h"
#include "client/lib/target.h"
#include "proto/messages.h"

#define SPREAD "\"loadBalancingConfig\": [{\"round_robin\": {}}]"
#define RETRY                                                                               \
    "\"methodConfig\": [{\"name\": [{}], \"retryPolicy\": {\"maxAttempts\": 3, "            \
    "\"initialBackoff\": \"0.005s\", \"maxBackoff\": \"0.05s\", \"backoffMultiplier\": 4, " \
    "\"retryableStatusCodes\": [\"UNAVAILABLE\", \"CANCELLED\"]}}]"

typedef struct way {
    td_target target;
    bool is_local;
    grpc_channel_credentials *credentials;
} way;

/* With retries, gRPC 1.51 never ends a cancelled stream that began with large messages. So unary
 * calls have a channel of their own, which like any other connects only when it is used. */
static grpc_channel *create_channel(const way *w, const char *uri, const char *policy, bool retries)
{
    grpc_arg args[] = {
        TD_NO_COMPRESSION, td_string_arg(GRPC_ARG_SERVICE_CONFIG, policy),
        td_integer_arg(GRPC_ARG_ENABLE_RETRIES, retries),
        td_integer_arg(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
        td_integer_arg(GRPC_ARG_ENABLE_HTTP_PROXY, 0), /* $http_proxy is not meant for tensors */
        td_integer_arg(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        td_integer_arg(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100),
        td_integer_arg(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000),
        td_integer_arg(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000),
        /* A current gRPC would pass over a busy home daemon after 250 ms. */
        td_integer_arg("grpc.happy_eyeballs_connection_attempt_delay_ms", 2000),
        /* Nothing else tells of a machine that has lost its power. */
        td_integer_arg(GRPC_ARG_KEEPALIVE_TIME_MS, w->is_local ? INT_MAX : TD_PING_MS),
        td_integer_arg(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        td_integer_arg(GRPC_ARG_ENABLE_CHANNELZ, 0),
        td_string_arg(GRPC_ARG_DEFAULT_AUTHORITY, w->target.authority), /* last, being optional */
    };
    const grpc_channel_args used = {TD_COUNT(args) - !*w->target.authority, args};
    return grpc_channel_create(uri, w->credentials, &used);
}

static td_code create_channels(td_client *client, const td_client_options *options, td_error *error)
{
    way w = {.is_local = td_unix_path(client->address)};
    TD_TRY(td_target_of(client->address, &w.target, error));
    if (options->tls_name)
        snprintf(w.target.authority, sizeof w.target.authority, "%s", options->tls_name);
    TD_TRY(td_options_authorization(options, &client->authorization, error));
    if (client->authorization && !options->tls && !options->allow_plaintext &&
        !td_is_all_loopback(client->address))
        return td_invalid(error,
                          "the token would travel to %s unencrypted; give tls or tls-ca, or "
                          "allow-plaintext if a mesh encrypts it",
                          client->address);

    /* Never undone: after any write that had to wait, grpc_shutdown can take ten seconds. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, grpc_init);
    TD_TRY(td_options_credentials(options, &w.credentials, error));
    client->channels[TD_TO_HOME] = create_channel(&w, w.target.uri, "{}", false);
    client->channels[TD_TO_ANY] = w.is_local
                                      ? client->channels[TD_TO_HOME]
                                      : create_channel(&w, w.target.turned, "{" SPREAD "}", false);
    if (!w.is_local && options->retry_seconds >= 0)
        client->retrying = create_channel(&w, w.target.turned, "{" SPREAD ", " RETRY "}", true);
    grpc_channel_credentials_release(w.credentials);
    return TD_OK;
}

td_code td_client_open(const td_client_options *given, td_client **opened, td_error *error)
{
    td_client_options options = given ? *given : (td_client_options){0};
    TD_TRY(td_options_complete(&options, error));
    char room[PATH_MAX];
    const char *address = options.server ? options.server : td_default_address(room);
    const char *path = td_unix_path(address);
    const size_t address_bytes = strlen(address) + 1;
    td_client *client = malloc(sizeof *client + address_bytes);
    if (!client)
        return td_out_of_memory(error);
    *client = (td_client){
        .timeout_seconds = options.timeout_seconds,
        .retry_seconds = options.retry_seconds,
        .uses_tls = options.tls,
        .blocks = td_blocks_create(options.inline_only ? NULL : path, options.timeout_seconds),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    memcpy(client->address, address, address_bytes);
    const td_code code =
        client->blocks ? create_channels(client, path ? &(td_client_options){0} : &options, error)
                       : td_out_of_memory(error);
    if (code == TD_OK)
        *opened = client;
    else
        td_client_close(client);
    return code;
}

void td_client_close(td_client *client)
{
    if (!client)
        return;
    td_close_kept_streams(client);
    if (client->blocks)
        td_blocks_close(client->blocks);
    if (client->retrying)
        grpc_channel_destroy(client->retrying);
    if (client->channels[TD_TO_ANY] != client->channels[TD_TO_HOME])
        grpc_channel_destroy(client->channels[TD_TO_ANY]);
    if (client->channels[TD_TO_HOME])
        grpc_channel_destroy(client->channels[TD_TO_HOME]);
    free(client->authorization);
    free(client);
}

int64_t td_client_deadline(const td_client *client)
{
    return client->timeout_seconds > 0 ? td_now_ns() + (int64_t)(client->timeout_seconds * 1e9)
                                       : INT64_MAX;
}

gpr_timespec td_grpc_time(int64_t ns)
{
    if (ns == INT64_MAX)
        return gpr_inf_future(GPR_CLOCK_MONOTONIC);
    const int64_t left = ns - td_now_ns();
    return left > 0
               ? gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(left, GPR_TIMESPAN))
               : gpr_inf_past(GPR_CLOCK_MONOTONIC);
}

/* Which of these gRPC sees depends on whether the other end had read our bytes, and on when. */
static bool is_hang_up(const char *details)
{
    return strstr(details, "Socket closed") || strcasestr(details, "Connection reset") ||
           strstr(details, "Broken pipe");
}

td_code td_client_explain(const td_client *client, td_code code, bool was_lost, grpc_slice details,
                          td_error *error)
{
    code = was_lost ? TD_UNAVAILABLE : code;
    const int length = (int)td_min((int64_t)GRPC_SLICE_LENGTH(details), sizeof error->message);
    td_error_set(error, code, "%.*s", length,
                 length ? (const char *)GRPC_SLICE_START_PTR(details) : "");
    if (!was_lost)
        return code;
    const char *path = td_unix_path(client->address);
    const int cause = path ? td_probe(path) : 0;
    if (cause != 0)
        td_error_set(error, code, "%s", strerror(cause));
    /* A TLS port hangs up on plaintext without a word. */
    if (error && !path && !client->uses_tls && is_hang_up(error->message))
        td_error_prefix(error, "it hung up, so it has stopped or it speaks only TLS");
    td_error_prefix(error, "cannot reach tensord at %s", client->address);
    return code;
}

td_headers td_client_headers(const td_client *client, grpc_byte_buffer *message)
{
    char size[24];
    snprintf(size, sizeof size, "%zu", grpc_byte_buffer_length(message));
    td_headers headers = {
        1, {{grpc_slice_from_static_string(TD_SIZE_KEY), grpc_slice_from_copied_string(size)}}};
    if (client->authorization)
        headers.at[headers.count++] =
            (grpc_metadata){grpc_slice_from_static_string(TD_AUTHORIZATION_KEY),
                            grpc_slice_from_copied_string(client->authorization)};
    return headers;
}

void td_headers_clear(td_headers *headers)
{
    while (headers->count > 0)
        grpc_slice_unref(headers->at[--headers->count].value);
}
