#include "host/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

typedef union one_descriptor {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
} one_descriptor;

bool td_send_message(int socket, const void *message, size_t bytes, int fd, int flags)
{
    one_descriptor control = {.room = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    const struct msghdr header = {.msg_iov = &(struct iovec){(void *)message, bytes},
                                  .msg_iovlen = 1,
                                  .msg_control = &control,
                                  .msg_controllen = fd >= 0 ? sizeof control : 0};
    while (sendmsg(socket, &header, flags | MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool td_receive_message(int socket, void *message, size_t bytes, int *fd)
{
    one_descriptor control;
    struct msghdr header = {.msg_iov = &(struct iovec){message, bytes},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t got;
    while ((got = recvmsg(socket, &header, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
        ;
    *fd = -1;
    if (got > 0 && CMSG_FIRSTHDR(&header))
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return got == (ssize_t)bytes;
}
