#include "daemon/rpc/acceptor.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "core/error.h"
#include "host/log.h"

enum { PAUSE_MS = 100, ACCEPTS_PER_TURN = 64 };

static void on_readable(uv_poll_t *handle, int status, int events);

static void note_outcome(td_acceptor *acceptor, const char *problem)
{
    if (problem && !acceptor->refusing)
        td_log_event(TD_LOG_WARNING, "connection-refused", acceptor->address,
                     "refusing connections on %s: %s", acceptor->address, problem);
    acceptor->refusing = problem != NULL;
}

static void resume(uv_timer_t *pause)
{
    uv_poll_start(&TD_CONTAINER_OF(pause, td_acceptor, pause)->readable, UV_READABLE, on_readable);
}

/* False when there is no more to accept for now. */
static bool accept_one(td_acceptor *acceptor)
{
    td_error error;
    const int fd = accept4(acceptor->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        /* Without this, replies over TCP stall for 40 ms. */
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        acceptor->accepted++;
        note_outcome(acceptor,
                     acceptor->adopt(acceptor->owner, fd, &error) == TD_OK ? NULL : error.message);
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

td_code td_acceptor_start(td_acceptor *acceptor, uv_loop_t *loop, td_error *error)
{
    const int status = uv_poll_init(loop, &acceptor->readable, acceptor->fd);
    if (status != 0) {
        td_error_set(error, TD_INTERNAL, "cannot watch %s: %s", acceptor->address,
                     uv_strerror(status));
        acceptor->address = NULL;
        return TD_INTERNAL;
    }
    uv_timer_init(loop, &acceptor->pause);
    resume(&acceptor->pause);
    return TD_OK;
}

void td_acceptor_stop(td_acceptor *acceptor)
{
    if (acceptor->address) {
        uv_close((uv_handle_t *)&acceptor->readable, NULL);
        uv_close((uv_handle_t *)&acceptor->pause, NULL);
    }
    acceptor->address = NULL;
}
