#include "daemon/rpc/listener.h"

#include <errno.h>
#include <string.h>

#include "core/error.h"
#include "host/log.h"

enum { PAUSE_MS = 100, ACCEPTS_PER_TURN = 64 };

static void on_readable(uv_poll_t *handle, int status, int events);

static void note_outcome(td_listener *listener, const char *problem)
{
    if (problem && !listener->refusing)
        td_log(TD_LOG_WARNING, "refusing connections on %s: %s", listener->socket.address, problem);
    listener->refusing = problem != NULL;
}

static void resume(uv_timer_t *pause)
{
    uv_poll_start(&TD_CONTAINER_OF(pause, td_listener, pause)->readable, UV_READABLE, on_readable);
}

/* False when there is no more to accept for now. */
static bool accept_one(td_listener *listener)
{
    td_error error;
    const int fd = accept4(listener->socket.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        note_outcome(listener,
                     td_server_adopt(listener->server, fd, &error) == TD_OK ? NULL : error.message);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        /* The socket stays readable, so trying again at once would spin. */
        note_outcome(listener, strerror(errno));
        uv_poll_stop(&listener->readable);
        uv_timer_start(&listener->pause, resume, PAUSE_MS, 0);
    }
    return fd >= 0;
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    td_listener *listener = TD_CONTAINER_OF(handle, td_listener, readable);
    for (int turn = 0; turn < ACCEPTS_PER_TURN && accept_one(listener);)
        turn++;
}

td_code td_listener_open(td_listener *listener, uv_loop_t *loop, const char *address,
                         td_server *server, td_error *error)
{
    *listener = (td_listener){.server = server};
    TD_TRY(td_socket_listen(&listener->socket, address, error));
    const int status = uv_poll_init(loop, &listener->readable, listener->socket.fd);
    if (status != 0) {
        td_socket_close(&listener->socket);
        return td_fail(error, TD_INTERNAL, "cannot watch %s: %s", address, uv_strerror(status));
    }
    listener->is_open = true;
    uv_timer_init(loop, &listener->pause);
    resume(&listener->pause);
    td_log(TD_LOG_INFO, "listening on %s", listener->socket.address);
    return TD_OK;
}

void td_listener_close(td_listener *listener)
{
    if (!listener->is_open)
        return;
    listener->is_open = false;
    uv_close((uv_handle_t *)&listener->readable, NULL);
    uv_close((uv_handle_t *)&listener->pause, NULL);
    td_socket_close(&listener->socket);
}
