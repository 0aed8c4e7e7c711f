#include "client/lib/registrar.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_PATIENCE_MS = 5000 };

void td_registrar_init(td_registrar *registrar, const char *path, double timeout_seconds)
{
    const int64_t timeout_ms = timeout_seconds > 0 ? (int64_t)(timeout_seconds * 1e3) : INT64_MAX;
    *registrar =
        (td_registrar){.patience_ms = (int)td_clamp(timeout_ms, 1, MOST_PATIENCE_MS), .fd = -1};
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%s" TD_DESCRIPTOR_SUFFIX, path ? path : "");
    if (!path || td_unix_address(beside, &registrar->address, NULL) != TD_OK)
        registrar->address = (struct sockaddr_un){0};
}

void td_registrar_disconnect(td_registrar *registrar)
{
    if (registrar->fd >= 0)
        close(registrar->fd);
    registrar->fd = -1;
}

static bool is_readable(int fd, int wait_ms)
{
    int ready;
    do
        ready = poll(&(struct pollfd){fd, POLLIN}, 1, wait_ms);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

/* The daemon says nothing unasked, so a socket that is readable has been closed. */
bool td_registrar_connect(td_registrar *registrar)
{
    if (registrar->fd >= 0 && !is_readable(registrar->fd, 0))
        return true;
    td_registrar_disconnect(registrar);
    if (registrar->address.sun_family != AF_UNIX)
        return false;
    registrar->connection++;
    registrar->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (registrar->fd >= 0 && connect(registrar->fd, (struct sockaddr *)&registrar->address,
                                      sizeof registrar->address) != 0)
        td_registrar_disconnect(registrar);
    return registrar->fd >= 0;
}

uint64_t td_registrar_add(td_registrar *registrar, int fd)
{
    td_region_packet packet = {TD_REGISTER};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    const struct msghdr message = {.msg_iov = &(struct iovec){&packet, sizeof packet},
                                   .msg_iovlen = 1,
                                   .msg_control = control,
                                   .msg_controllen = sizeof control};
    struct cmsghdr *header = (struct cmsghdr *)control;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if (sendmsg(registrar->fd, &message, MSG_NOSIGNAL) < 0)
        return 0;
    if (is_readable(registrar->fd, registrar->patience_ms) &&
        recv(registrar->fd, &packet, sizeof packet, 0) == sizeof packet)
        return packet.code == TD_OK ? packet.region : 0;
    td_registrar_disconnect(registrar); /* a late answer would be taken for the next one's */
    return 0;
}

void td_registrar_remove(td_registrar *registrar, uint64_t region)
{
    const td_region_packet packet = {TD_UNREGISTER, region};
    if (registrar->fd >= 0 && send(registrar->fd, &packet, sizeof packet, MSG_NOSIGNAL) < 0 &&
        errno == EAGAIN &&
        poll(&(struct pollfd){registrar->fd, POLLOUT}, 1, registrar->patience_ms) > 0)
        send(registrar->fd, &packet, sizeof packet, MSG_NOSIGNAL);
}
