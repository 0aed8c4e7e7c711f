#include "daemon/rpc/listener.h"

#include <errno.h>
#include <string.h>

#include "core/error.h"
#include "host/log.h"

enum { PAUSE_MS = 100, ACCEPTS_PER_TURN = 64 };

static void on_readable(uv_poll_t *handle, int status, int events);

static void note_outcome(td_acceptor *acceptor, const char *problem)
{
    if (problem && !acceptor->refusing)
        td_log(TD_LOG_WARNING, "refusing connections on %s: %s", acceptor->listener->socket.address,
               problem);
    acceptor->refusing = problem != NULL;
}

static void resume(uv_timer_t *pause)
{
    uv_poll_start(&TD_CONTAINER_OF(pause, td_acceptor, pause)->readable, UV_READABLE, on_readable);
}

static td_code hand_over(td_acceptor *acceptor, int fd, td_error *error)
{
    td_listener *listener = acceptor->listener;
    return acceptor == &listener->for_calls
               ? td_server_adopt(listener->server, fd, error)
               : td_descriptors_adopt(listener->descriptors, fd, error);
}

/* False when there is no more to accept for now. */
static bool accept_one(td_acceptor *acceptor)
{
    td_error error;
    const int fd = accept4(acceptor->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        note_outcome(acceptor, hand_over(acceptor, fd, &error) == TD_OK ? NULL : error.message);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        /* The socket stays readable, so trying again at once would spin. */
        note_outcome(acceptor, strerror(errno));
        uv_poll_stop(&acceptor->readable);
        uv_timer_start(&acceptor->pause, resume, PAUSE_MS, 0);
    }
    return fd >= 0;
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    td_acceptor *acceptor = TD_CONTAINER_OF(handle, td_acceptor, readable);
    for (int turn = 0; turn < ACCEPTS_PER_TURN && accept_one(acceptor);)
        turn++;
}

static td_code watch(td_listener *listener, td_acceptor *acceptor, int fd, td_error *error)
{
    uv_loop_t *loop = listener->descriptors->loop;
    const int status = uv_poll_init(loop, &acceptor->readable, fd);
    if (status != 0)
        return td_fail(error, TD_INTERNAL, "cannot watch %s: %s", listener->socket.address,
                       uv_strerror(status));
    acceptor->listener = listener;
    acceptor->fd = fd;
    uv_timer_init(loop, &acceptor->pause);
    resume(&acceptor->pause);
    return TD_OK;
}

td_code td_listener_open(td_listener *listener, const char *address, td_server *server,
                         td_descriptors *descriptors, td_error *error)
{
    const td_socket *socket = &listener->socket;
    TD_TRY(td_socket_listen(&listener->socket, address, error));
    listener->server = server;
    listener->descriptors = descriptors;
    TD_TRY(watch(listener, &listener->for_calls, socket->fd, error));
    if (socket->descriptor_fd >= 0)
        TD_TRY(watch(listener, &listener->for_descriptors, socket->descriptor_fd, error));
    td_log(TD_LOG_INFO, "listening on %s", socket->address);
    return TD_OK;
}

static void stop_watching(td_acceptor *acceptor)
{
    if (acceptor->listener) {
        uv_close((uv_handle_t *)&acceptor->readable, NULL);
        uv_close((uv_handle_t *)&acceptor->pause, NULL);
    }
}

void td_listener_close(td_listener *listener)
{
    if (!listener->server)
        return;
    listener->server = NULL;
    stop_watching(&listener->for_calls);
    stop_watching(&listener->for_descriptors);
    td_socket_close(&listener->socket);
}
