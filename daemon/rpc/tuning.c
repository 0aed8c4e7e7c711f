#include "daemon/rpc/tuning.h"

#include <dlfcn.h>

#include "daemon/rpc/socket_hook.h"
#include "host/log.h"

enum { KEEPALIVE_MS = 60000, HANDSHAKE_MS = 10000, QUOTA_SLACK = 16 << 20 };

/* Debian 12 builds Abseil with this debugging aid on, and gRPC spends a tenth of a small call in
 * it. Its switch, absl::SetMutexDeadlockDetectionMode, has no C name. */
static void stop_deadlock_detection(void)
{
    void (*set_mode)(int) = (void (*)(int))dlsym(
        RTLD_DEFAULT, "_ZN4absl7debian329SetMutexDeadlockDetectionModeENS0_15OnDeadlockCycleE");
    if (set_mode)
        set_mode(0);
}

/* On its newer endpoints, gRPC no longer names an adopted connection by its descriptor, which is
 * all that tells whose a call is. Older versions complain of a switch that they do not know. */
static void keep_descriptor_names(void)
{
    enum { FIRST_CORE_VERSION = 48 };
    if (strtol(grpc_version_string(), NULL, 10) >= FIRST_CORE_VERSION)
        setenv("GRPC_EXPERIMENTS", "-event_engine_for_all_other_endpoints", true);
}

/* gRPC logs each failed handshake and malformed header, so any stranger could fill the disk. */
static void silence(void)
{
    if (td_log_threshold() < TD_LOG_DEBUG)
        setenv("GRPC_VERBOSITY", "NONE", false);
}

void td_prepare_grpc(void)
{
    silence();
    stop_deadlock_detection();
    keep_descriptor_names();
}

grpc_server *td_create_grpc_server(const td_settings *settings, td_peers *peers)
{
    /* A message's size is known only once gRPC has buffered it; only a quota bounds that. */
    grpc_resource_quota *quota = grpc_resource_quota_create("tensord");
    grpc_resource_quota_resize(
        quota, (size_t)td_max(settings->memory / 2, 2 * settings->max_message + QUOTA_SLACK));

    grpc_arg args[] = {
        /* gRPC would let a small message inflate past every limit: see inflate.c. */
        td_integer_arg(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0),
        /* Sizes and deadlines are checked here, so gRPC's filters for them would only cost. */
        td_integer_arg(GRPC_ARG_MINIMAL_STACK, 1),
        /* Probing would widen the windows, and so buffer messages that are not yet admitted. */
        td_integer_arg(GRPC_ARG_HTTP2_BDP_PROBE, 0),
        td_integer_arg(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 256 << 10),
        td_integer_arg(GRPC_ARG_MAX_CONCURRENT_STREAMS, (int)settings->max_calls),
        td_integer_arg(GRPC_ARG_KEEPALIVE_TIME_MS, KEEPALIVE_MS),
        td_integer_arg(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, TD_PING_MS / 4),
        td_integer_arg(GRPC_ARG_ENABLE_CHANNELZ, 0),
        /* For TLS ports. A second daemon must not share one. */
        td_integer_arg(GRPC_ARG_ALLOW_REUSEPORT, 0),
        td_integer_arg(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, HANDSHAKE_MS),
        td_socket_hook(peers),
        {GRPC_ARG_POINTER,
         GRPC_ARG_RESOURCE_QUOTA,
         {.pointer = {quota, grpc_resource_quota_arg_vtable()}}},
    };
    grpc_server *server = grpc_server_create(&(grpc_channel_args){TD_COUNT(args), args}, NULL);
    grpc_resource_quota_unref(quota);
    return server;
}
