#include "daemon/rpc/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "core/error.h"
#include "proto/address.h"
#include "proto/channel.h"
#include "proto/sharing.h"

#define system_failure(error, what) td_fail(error, TD_UNAVAILABLE, "%s: %s", what, strerror(errno))

enum { SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC };

#define LOCK_SUFFIX ".lock"

typedef struct sibling {
    char text[sizeof((td_socket *)NULL)->address + sizeof LOCK_SUFFIX];
} sibling;

static sibling sibling_of(const char *path, const char *suffix)
{
    sibling named;
    snprintf(named.text, sizeof named.text, "%s%s", path, suffix);
    return named;
}

/* The lock, not the socket file, says whether a daemon is there: a crash leaves the file behind. */
static td_code take_lock(td_socket *listening, const char *path, td_error *error)
{
    const sibling lock = sibling_of(path, LOCK_SUFFIX);
    const int fd = open(lock.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return system_failure(error, lock.text);
    /* A daemon that is leaving removes the file that it had locked. */
    struct stat status;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &status) != 0 || status.st_nlink == 0) {
        close(fd);
        return td_fail(error, TD_ALREADY_EXISTS, "another tensord is listening there");
    }
    listening->lock_fd = fd;
    return TD_OK;
}

static td_code remove_stale_socket(const struct sockaddr_un *address, int type, td_error *error)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0)
        return TD_OK;
    if (!S_ISSOCK(status.st_mode))
        return td_fail(error, TD_ALREADY_EXISTS, "the path exists, and is not a socket");
    const int probe = socket(AF_UNIX, type | SOCKET_FLAGS, 0);
    const bool stale = probe >= 0 &&
                       connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
                       errno == ECONNREFUSED;
    if (probe >= 0)
        close(probe);
    if (!stale)
        return td_fail(error, TD_ALREADY_EXISTS, "another program is listening there");
    return unlink(address->sun_path) == 0 ? TD_OK : system_failure(error, "unlink");
}

static td_code bind_path(const char *path, int type, int *bound, td_error *error)
{
    struct sockaddr_un address;
    TD_TRY(td_unix_address(path, &address, error));
    TD_TRY(remove_stale_socket(&address, type, error));

    /* On Linux the file gets the socket's mode, so it is never open to others. */
    const int fd = socket(AF_UNIX, type | SOCKET_FLAGS, 0);
    if (fd < 0 || fchmod(fd, 0660) != 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        const td_code code = system_failure(error, "bind");
        if (fd >= 0)
            close(fd);
        return code;
    }
    *bound = fd;
    return TD_OK;
}

static td_code bind_descriptors(td_socket *listening, const char *path, td_error *error)
{
    const sibling beside = sibling_of(path, TD_DESCRIPTOR_SUFFIX);
    td_code code = bind_path(beside.text, SOCK_SEQPACKET, &listening->descriptor_fd, error);
    if (code == TD_OK && listen(listening->descriptor_fd, SOMAXCONN) != 0)
        code = system_failure(error, "listen");
    if (code != TD_OK)
        td_error_prefix(error, "%s, for shared memory", td_quote(beside.text).text);
    return code;
}

static td_code bind_unix(td_socket *listening, const char *path, td_error *error)
{
    struct sockaddr_un folder;
    TD_TRY(td_unix_address(path, &folder, error));
    snprintf(listening->address, sizeof listening->address, TD_UNIX_PREFIX "%s", path);
    mkdir(dirname(folder.sun_path), 0755); /* if this matters, the next step says why */
    TD_TRY(take_lock(listening, path, error));
    TD_TRY(bind_path(path, SOCK_STREAM, &listening->fd, error));
    return bind_descriptors(listening, path, error);
}

td_code td_socket_resolve(const char *address, struct sockaddr_storage *resolved, td_error *error)
{
    const char *path = td_unix_path(address);
    *resolved = (struct sockaddr_storage){0};
    return path ? td_unix_address(path, (struct sockaddr_un *)resolved, error)
                : td_resolve(address, resolved, error);
}

static td_code name_address(td_socket *listening, int fd, struct sockaddr_storage *bound,
                            td_error *error)
{
    socklen_t length = sizeof *bound;
    char host[64], port[8];
    *bound = (struct sockaddr_storage){0};
    if (getsockname(fd, (struct sockaddr *)bound, &length) != 0)
        return system_failure(error, "getsockname");
    if (bound->ss_family == AF_UNIX)
        snprintf(listening->address, sizeof listening->address, TD_UNIX_PREFIX "%.108s",
                 ((struct sockaddr_un *)bound)->sun_path);
    else if (getnameinfo((struct sockaddr *)bound, length, host, sizeof host, port, sizeof port,
                         NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        snprintf(listening->address, sizeof listening->address,
                 bound->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    else
        return td_invalid(error, "it is neither a unix socket nor a TCP one");
    return TD_OK;
}

static td_code bind_tcp(td_socket *listening, const char *address, td_error *error)
{
    struct sockaddr_storage resolved;
    TD_TRY(td_socket_resolve(address, &resolved, error));
    const int on = 1;
    listening->fd = socket(resolved.ss_family, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (listening->fd < 0 ||
        setsockopt(listening->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listening->fd, (struct sockaddr *)&resolved, sizeof resolved) != 0)
        return errno == EADDRINUSE
                   ? td_fail(error, TD_ALREADY_EXISTS,
                             "%s; another tensord, or another program, is listening there",
                             strerror(errno))
                   : system_failure(error, "bind");
    return name_address(listening, listening->fd, &resolved, error);
}

td_code td_socket_listen(td_socket *listening, const char *address, td_error *error)
{
    *listening = TD_NO_SOCKET;
    const char *path = td_unix_path(address);
    td_code code = path ? bind_unix(listening, path, error) : bind_tcp(listening, address, error);
    if (code == TD_OK && listen(listening->fd, SOMAXCONN) != 0)
        code = system_failure(error, "listen");
    if (code != TD_OK) {
        td_error_prefix(error, "cannot listen on %s", td_quote(address).text);
        td_socket_close(listening);
    }
    return code;
}

td_code td_socket_inherit(td_socket *listening, int fd, struct sockaddr_storage *bound,
                          td_error *error)
{
    *listening = TD_NO_SOCKET;
    if (sd_is_socket(fd, AF_UNIX, SOCK_SEQPACKET, true) > 0)
        listening->descriptor_fd = fd;
    else if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) > 0)
        listening->fd = fd;
    else
        return td_invalid(error,
                          "it must be from ListenStream or ListenSequentialPacket, with Accept=no");
    if (fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
        return system_failure(error, "fcntl");
    return name_address(listening, fd, bound, error);
}

void td_socket_close(td_socket *listening)
{
    if (listening->lock_fd >= 0) {
        const char *path = listening->address + strlen(TD_UNIX_PREFIX);
        if (listening->fd >= 0)
            unlink(path);
        if (listening->descriptor_fd >= 0)
            unlink(sibling_of(path, TD_DESCRIPTOR_SUFFIX).text);
        unlink(sibling_of(path, LOCK_SUFFIX).text);
        close(listening->lock_fd);
    }
    if (listening->fd >= 0)
        close(listening->fd);
    if (listening->descriptor_fd >= 0)
        close(listening->descriptor_fd);
    listening->fd = listening->descriptor_fd = listening->lock_fd = -1;
}
