#include "client/lib/connection.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/lib/stream.h"
#include "core/error.h"
#include "proto/messages.h"

typedef struct address_text {
    char text[PATH_MAX];
} address_text;

/* 0 if a daemon listens at the path, or else the errno that says why not. */
static int probe(const char *path)
{
    struct sockaddr_un address;
    if (td_unix_address(path, &address, NULL) != TD_OK)
        return ENAMETOOLONG;
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    const int cause = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? 0 : errno;
    close(fd);
    return cause == EAGAIN ? 0 : cause;
}

/* The user's own daemon, unless only the system's is there. */
static const char *default_address(address_text *room)
{
    const char *named = getenv("TENSORD_SERVER"), *runtime = getenv("XDG_RUNTIME_DIR");
    if (named && *named)
        return named;
    if (!runtime || !*runtime)
        return TD_UNIX_PREFIX TD_SYSTEM_SOCKET;
    snprintf(room->text, sizeof room->text, TD_UNIX_PREFIX "%s/" TD_USER_SOCKET_NAME, runtime);
    const bool only_system =
        probe(TD_SYSTEM_SOCKET) != ENOENT && probe(td_unix_path(room->text)) != 0;
    return only_system ? TD_UNIX_PREFIX TD_SYSTEM_SOCKET : room->text;
}

/* gRPC reads a target as a URI, in which some of a path's bytes would mean something else. */
static address_text target_of(const char *address)
{
    address_text target = {TD_UNIX_PREFIX};
    const char *path = td_unix_path(address);
    if (!path) {
        snprintf(target.text, sizeof target.text, "%s", address);
        return target;
    }
    while (path[0] == '/' && path[1] == '/')
        path++;
    for (char *next = target.text + strlen(target.text); *path; path++)
        next += sprintf(next, *path == '/' ? "%c" : "%%%02X", (unsigned char)*path);
    return target;
}

static td_code check_address(const char *address, td_error *error)
{
    const char *path = td_unix_path(address);
    if (path ? *path && strlen(path) < sizeof((struct sockaddr_un *)NULL)->sun_path
             : strchr(address, ':') != NULL)
        return TD_OK;
    return td_invalid(
        error, "server is %s; it must be HOST:PORT, or unix:PATH with a path of 1 to 107 bytes",
        td_quote(address).text);
}

td_code td_client_open(const td_client_options *options, td_client **opened, td_error *error)
{
    const td_client_options given = options ? *options : (td_client_options){0};
    address_text room;
    const char *address = given.server ? given.server : default_address(&room);
    TD_TRY(check_address(address, error));
    if (!(given.timeout_seconds >= 0 && given.timeout_seconds < 1e9))
        return td_invalid(error, "timeout is %g; it must be 0 to 1e9 seconds",
                          given.timeout_seconds);
    const size_t address_bytes = strlen(address) + 1;
    td_client *client = malloc(sizeof *client + address_bytes);
    td_blocks *blocks = client ? td_blocks_create(given.inline_only ? NULL : td_unix_path(address),
                                                  given.timeout_seconds)
                               : NULL;
    if (!blocks) {
        free(client);
        return td_out_of_memory(error);
    }

    /* Never undone: after any write that had to wait, grpc_shutdown can take ten seconds. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, grpc_init);
    grpc_arg args[] = {
        TD_NO_COMPRESSION,
        td_integer_arg(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
        td_integer_arg(GRPC_ARG_ENABLE_HTTP_PROXY, 0), /* $http_proxy is not meant for tensors */
        /* With retries, gRPC 1.51 never ends a cancelled stream that began with large messages. */
        td_integer_arg(GRPC_ARG_ENABLE_RETRIES, 0),
        td_integer_arg(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        td_integer_arg(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100),
        td_integer_arg(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000),
        td_integer_arg(GRPC_ARG_ENABLE_CHANNELZ, 0),
        {GRPC_ARG_STRING, GRPC_ARG_DEFAULT_AUTHORITY, {.string = "localhost"}}, /* for unix: only */
    };
    const grpc_channel_args used = {TD_COUNT(args) - !td_unix_path(address), args};
    grpc_channel_credentials *plaintext = grpc_insecure_credentials_create();
    *client = (td_client){grpc_channel_create(target_of(address).text, plaintext, &used),
                          given.timeout_seconds, blocks, PTHREAD_MUTEX_INITIALIZER};
    grpc_channel_credentials_release(plaintext);
    memcpy(client->address, address, address_bytes);
    *opened = client;
    return TD_OK;
}

void td_client_close(td_client *client)
{
    if (!client)
        return;
    td_close_kept_streams(client);
    td_blocks_close(client->blocks);
    grpc_channel_destroy(client->channel);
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

td_code td_client_explain(const td_client *client, td_code code, grpc_slice details,
                          td_error *error)
{
    const int length = (int)td_min((int64_t)GRPC_SLICE_LENGTH(details), sizeof error->message);
    td_error_set(error, code, "%.*s", length,
                 length ? (const char *)GRPC_SLICE_START_PTR(details) : "");
    if (code != TD_UNAVAILABLE)
        return code;
    const char *path = td_unix_path(client->address);
    const int cause = path ? probe(path) : 0;
    if (cause != 0)
        td_error_set(error, code, "%s", strerror(cause));
    td_error_prefix(error, "cannot reach tensord at %s", client->address);
    return code;
}

grpc_metadata td_declare_size(grpc_byte_buffer *message)
{
    char size[24];
    snprintf(size, sizeof size, "%zu", grpc_byte_buffer_length(message));
    return (grpc_metadata){grpc_slice_from_static_string(TD_SIZE_KEY),
                           grpc_slice_from_copied_string(size)};
}

td_code td_client_call(td_client *client, const char *method, grpc_byte_buffer *request,
                       grpc_byte_buffer **response, td_error *error)
{
    if (!request)
        return td_out_of_memory(error);
    grpc_metadata declared = td_declare_size(request);
    grpc_metadata_array headers = {0}, trailers = {0};
    grpc_status_code status = GRPC_STATUS_INTERNAL;
    grpc_slice details = grpc_empty_slice();
    grpc_byte_buffer *received = NULL;
    const grpc_op ops[] = {
        {GRPC_OP_SEND_INITIAL_METADATA, .data.send_initial_metadata = {1, &declared}},
        {GRPC_OP_SEND_MESSAGE, .data.send_message = {request}},
        {GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&headers}},
        {GRPC_OP_RECV_MESSAGE, .data.recv_message = {&received}},
        {GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&trailers, &status, &details}},
    };

    grpc_completion_queue *queue = grpc_completion_queue_create_for_pluck(NULL);
    grpc_call *call = grpc_channel_create_call(client->channel, NULL, GRPC_PROPAGATE_DEFAULTS,
                                               queue, grpc_slice_from_static_string(method), NULL,
                                               td_grpc_time(td_client_deadline(client)), NULL);
    if (grpc_call_start_batch(call, ops, TD_COUNT(ops), call, NULL) == GRPC_CALL_OK)
        grpc_completion_queue_pluck(queue, call, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);

    const td_code code = status != GRPC_STATUS_OK
                             ? td_client_explain(client, (td_code)status, details, error)
                         : received ? TD_OK
                                    : td_fail(error, TD_INTERNAL, "the reply has no message");
    if (code == TD_OK)
        *response = received;
    else
        grpc_byte_buffer_destroy(received);
    grpc_slice_unref(details);
    grpc_slice_unref(declared.value);
    grpc_metadata_array_destroy(&headers);
    grpc_metadata_array_destroy(&trailers);
    grpc_call_unref(call);
    grpc_byte_buffer_destroy(request);
    grpc_completion_queue_destroy(queue);
    return code;
}
