#include "proto/address.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"
#include "core/parse.h"

td_code td_resolve(const char *address, struct sockaddr_storage *resolved, td_error *error)
{
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (!colon || colon == address || !td_parse_integer(colon + 1, &port) || port < 0 ||
        port > UINT16_MAX)
        return td_invalid(error, "an address must be unix:PATH or HOST:PORT");
    const int bracketed = address[0] == '[' && colon[-1] == ']';
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * bracketed,
             address + bracketed);

    const struct addrinfo hints = {AI_NUMERICSERV, bracketed ? AF_INET6 : AF_INET, SOCK_STREAM};
    struct addrinfo *found;
    const int problem = getaddrinfo(host, colon + 1, &hints, &found);
    if (problem != 0)
        return td_invalid(error, "%s", gai_strerror(problem));
    memcpy(resolved, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return TD_OK;
}

bool td_is_loopback(const struct sockaddr_storage *address)
{
    if (address->ss_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
               IN_LOOPBACKNET;
    const struct in6_addr *host = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(host) ||
           (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[12] == IN_LOOPBACKNET);
}
