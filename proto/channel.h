/* What the daemon and its clients agree on below the messages. */
#pragma once

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/error.h"

/* The most that max-message can be. */
#define TD_MAX_MESSAGE (1 << 30)

#define TD_UNIX_PREFIX "unix:"

/* The default socket is in $XDG_RUNTIME_DIR if that is set, and otherwise the system's. */
#define TD_USER_SOCKET_NAME "tensord.sock"
#define TD_SYSTEM_SOCKET "/run/tensord/tensord.sock"

#define TD_AUTHORIZATION_KEY "authorization"
#define TD_BEARER "Bearer "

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

/* Takes an address of IPv4 or IPv6. */
static inline bool td_is_loopback(const void *address)
{
    const struct sockaddr_in *v4 = address;
    const struct sockaddr_in6 *v6 = address;
    if (v4->sin_family == AF_INET)
        return ntohl(v4->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr) ||
           (IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr) && v6->sin6_addr.s6_addr[12] == IN_LOOPBACKNET);
}

static inline grpc_arg td_integer_arg(const char *key, int value)
{
    return (grpc_arg){GRPC_ARG_INTEGER, (char *)key, {.integer = value}};
}

/* Compression would let a small message inflate past every limit. */
#define TD_NO_COMPRESSION td_integer_arg(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1)
