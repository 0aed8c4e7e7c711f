#include "daemon/rpc/descriptors.h"

#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>
#include <utlist.h>

#include "core/error.h"

typedef struct td_registrar {
    uv_poll_t readable;
    td_descriptors *descriptors;
    int fd;
    td_identity identity;
    struct td_registrar *prev, *next;
} td_registrar;

static void free_registrar(uv_handle_t *handle)
{
    free(TD_CONTAINER_OF(handle, td_registrar, readable));
}

static void hang_up(td_registrar *registrar)
{
    td_descriptors *descriptors = registrar->descriptors;
    td_regions_close(descriptors->regions, registrar, 0);
    DL_DELETE(descriptors->registrars, registrar);
    descriptors->count--;
    uv_close((uv_handle_t *)&registrar->readable, free_registrar);
    close(registrar->fd);
}

/* Gives the descriptor if exactly one came, and otherwise closes any that did. */
static int take_descriptor(const struct msghdr *message)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return -1;
    const size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    int fd = -1;
    for (size_t i = 0; i < count; i++) {
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        if (count > 1)
            close(fd);
    }
    return count == 1 ? fd : -1;
}

/* Takes `fd`. */
static td_code register_region(td_registrar *registrar, bool well_formed, int fd, uint64_t *region,
                               td_error *error)
{
    if (well_formed && fd >= 0)
        return td_regions_open(registrar->descriptors->regions, registrar->identity, registrar, fd,
                               region, error);
    if (fd >= 0)
        close(fd);
    return td_invalid(error,
                      "a packet must have %zu bytes, and be command %d with one descriptor or "
                      "command %d with none",
                      sizeof(td_region_packet), TD_REGISTER, TD_UNREGISTER);
}

/* False if the client has gone, or has left so many answers unread that no more fit. */
static bool serve_packet(td_registrar *registrar)
{
    td_region_packet packet = {0};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&packet, sizeof packet},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    const ssize_t length = recvmsg(registrar->fd, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC);
    if (length < 0)
        return errno == EAGAIN || errno == EINTR;
    const int fd = take_descriptor(&message);
    const bool whole = length == sizeof packet;
    if (whole && packet.code == TD_UNREGISTER && fd < 0) {
        td_regions_close(registrar->descriptors->regions, registrar, packet.region);
        return true;
    }

    td_error error = {0};
    td_region_packet answer = {0};
    answer.code =
        register_region(registrar, whole && packet.code == TD_REGISTER, fd, &answer.region, &error);
    const struct iovec parts[] = {{&answer, sizeof answer}, {error.message, strlen(error.message)}};
    return length > 0 && writev(registrar->fd, parts, TD_COUNT(parts)) > 0;
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)events;
    td_registrar *registrar = TD_CONTAINER_OF(handle, td_registrar, readable);
    if (status != 0 || !serve_packet(registrar))
        hang_up(registrar);
}

static td_code watch(td_descriptors *descriptors, int fd, td_error *error)
{
    if (descriptors->count >= descriptors->most)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "%" PRId64 " are open, which is all that max-connections allows",
                       descriptors->most);
    td_registrar *registrar = malloc(sizeof *registrar);
    if (!registrar)
        return td_out_of_memory(error);
    *registrar =
        (td_registrar){.descriptors = descriptors, .fd = fd, .identity = td_identity_of_peer(fd)};
    const int status = uv_poll_init(descriptors->loop, &registrar->readable, fd);
    if (status != 0) {
        free(registrar);
        return td_fail(error, TD_INTERNAL, "%s", uv_strerror(status));
    }
    uv_poll_start(&registrar->readable, UV_READABLE, on_readable);
    DL_APPEND(descriptors->registrars, registrar);
    descriptors->count++;
    return TD_OK;
}

td_code td_descriptors_adopt(td_descriptors *descriptors, int fd, td_error *error)
{
    const td_code code = watch(descriptors, fd, error);
    if (code != TD_OK)
        close(fd);
    return code;
}

void td_descriptors_close(td_descriptors *descriptors)
{
    while (descriptors->registrars)
        hang_up(descriptors->registrars);
}
