#include "client/lib/target.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/address.h"
#include "proto/channel.h"

enum { MOST_ADDRESSES = 48 }; /* which fit a URI */

typedef struct address_list {
    size_t count;
    struct sockaddr_storage at[MOST_ADDRESSES];
} address_list;

int td_probe(const char *path)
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

const char *td_default_address(char room[static PATH_MAX])
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (!runtime || !*runtime)
        return TD_UNIX_PREFIX TD_SYSTEM_SOCKET;
    snprintf(room, PATH_MAX, TD_UNIX_PREFIX "%s/" TD_USER_SOCKET_NAME, runtime);
    const bool only_system =
        td_probe(TD_SYSTEM_SOCKET) != ENOENT && td_probe(td_unix_path(room)) != 0;
    return only_system ? TD_UNIX_PREFIX TD_SYSTEM_SOCKET : room;
}

/* gRPC reads a target as a URI, in which some of a path's bytes would mean something else. */
static void target_of_path(const char *path, td_target *target)
{
    *target = (td_target){TD_UNIX_PREFIX, .authority = "localhost"};
    while (path[0] == '/' && path[1] == '/')
        path++;
    for (char *next = target->uri + strlen(target->uri); *path; path++)
        next += sprintf(next, *path == '/' ? "%c" : "%%%02X", (unsigned char)*path);
}

/* A name that has no address is left out, as a daemon that is down would be. */
static td_code resolve_list(const char *address, address_list *list, td_error *error)
{
    char copy[PATH_MAX], *rest = copy;
    td_error problem = {TD_INVALID_ARGUMENT, "the list is empty"};
    snprintf(copy, sizeof copy, "%s", address);
    list->count = 0;
    for (const char *each; (each = strtok_r(rest, ", ", &rest));) {
        if (list->count == MOST_ADDRESSES || !strchr(each, ':') || td_unix_path(each))
            return td_invalid(error,
                              "server is %s; a list must have up to %d entries, each HOST:PORT",
                              td_quote(address).text, MOST_ADDRESSES);
        list->count += td_resolve(each, &list->at[list->count], &problem) == TD_OK;
    }
    return list->count > 0 ? TD_OK
                           : td_fail(error, TD_UNAVAILABLE, "cannot reach tensord at %s: %s",
                                     address, problem.message);
}

/* gRPC's lists are of one family, so with any IPv6 address the others are mapped into it. */
static void write_list(const address_list *list, size_t first, char *uri)
{
    bool has_ipv6 = false;
    for (size_t i = 0; i < list->count; i++)
        has_ipv6 |= list->at[i].ss_family == AF_INET6;
    char *next = stpcpy(uri, has_ipv6 ? "ipv6:" : "ipv4:");
    for (size_t i = 0; i < list->count; i++) {
        const struct sockaddr_storage *each = &list->at[(first + i) % list->count];
        char host[64] = "", port[8] = "";
        getnameinfo((const struct sockaddr *)each, sizeof *each, host, sizeof host, port,
                    sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
        next += sprintf(next,
                        !has_ipv6                    ? "%s:%s,"
                        : each->ss_family == AF_INET ? "[::ffff:%s]:%s,"
                                                     : "[%s]:%s,",
                        host, port);
    }
    next[-1] = '\0';
}

static td_code target_of_list(const char *address, td_target *target, td_error *error)
{
    address_list list;
    TD_TRY(resolve_list(address, &list, error));
    write_list(&list, 0, target->uri);
    write_list(&list, (size_t)td_now_ns() / 1000, target->turned);
    address += strspn(address, ", ");
    snprintf(target->authority, sizeof target->authority, "%.*s", (int)strcspn(address, ", "),
             address);
    return TD_OK;
}

td_code td_target_of(const char *address, td_target *target, td_error *error)
{
    const char *path = td_unix_path(address);
    if (path ? td_unix_address(path, &(struct sockaddr_un){0}, NULL) != TD_OK
             : !strchr(address, ':') || strlen(address) >= sizeof target->uri)
        return td_invalid(
            error, "server is %s; it must be HOST:PORT, or unix:PATH with a path of 1 to 107 bytes",
            td_quote(address).text);
    *target = (td_target){0};
    if (path)
        target_of_path(path, target);
    else if (strchr(address, ','))
        return target_of_list(address, target, error);
    else
        snprintf(target->uri, sizeof target->uri, "%s", address);
    memcpy(target->turned, target->uri, sizeof target->turned);
    return TD_OK;
}

bool td_is_all_loopback(const char *address)
{
    address_list list;
    bool all = resolve_list(address, &list, NULL) == TD_OK;
    for (size_t i = 0; all && i < list.count; i++)
        all = td_is_loopback(&list.at[i]);
    return all;
}
