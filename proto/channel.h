/* What the daemon and its clients agree on below the messages. */
#pragma once

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/error.h"

/* The most that max-message can be. */
#define TD_MAX_MESSAGE (1 << 30)

enum { TD_CODE_COUNT = TD_UNAUTHENTICATED + 1 };

#define TD_UNIX_PREFIX "unix:"

/* The default socket is in $XDG_RUNTIME_DIR if that is set, and otherwise the system's. */
#define TD_USER_SOCKET_NAME "tensord.sock"
#define TD_SYSTEM_SOCKET "/run/tensord/tensord.sock"

#define TD_AUTHORIZATION_KEY "authorization"
#define TD_BEARER "Bearer "

/* The trailer, with a value of -1, of a unary call that failed by the daemon's decision. It keeps
 * gRPC's retries, and ours, from taking a request that crashed one backend to every other. */
#define TD_FINAL_KEY "grpc-retry-pushback-ms"

/* How often a client may ping a daemon that sends it nothing. */
enum { TD_PING_MS = 20000 };

/* The path in unix:PATH or unix:///PATH, or NULL for any other address. */
static inline const char *td_unix_path(const char *address)
{
    if (strncmp(address, TD_UNIX_PREFIX, strlen(TD_UNIX_PREFIX)) != 0)
        return NULL;
    address += strlen(TD_UNIX_PREFIX);
    return strncmp(address, "///", 3) == 0 ? address + 2 : address;
}

static inline td_code td_unix_address(const char *path, struct sockaddr_un *address,
                                      td_error *error)
{
    *address = (struct sockaddr_un){AF_UNIX};
    if (!*path || strlen(path) >= sizeof address->sun_path)
        return td_invalid(error, "the path must have 1 to %zu bytes", sizeof address->sun_path - 1);
    memcpy(address->sun_path, path, strlen(path));
    return TD_OK;
}

/* The first value of that key, or NULL. */
static inline const grpc_slice *td_find_metadata(const grpc_metadata_array *all, const char *key)
{
    for (size_t i = 0; i < all->count; i++)
        if (grpc_slice_str_cmp(all->metadata[i].key, key) == 0)
            return &all->metadata[i].value;
    return NULL;
}

static inline grpc_arg td_string_arg(const char *key, const char *value)
{
    return (grpc_arg){GRPC_ARG_STRING, (char *)key, {.string = (char *)value}};
}

static inline grpc_arg td_integer_arg(const char *key, int value)
{
    return (grpc_arg){GRPC_ARG_INTEGER, (char *)key, {.integer = value}};
}

/* Compression would let a small message inflate past every limit. */
#define TD_NO_COMPRESSION td_integer_arg(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1)
