#include "daemon/backends/child.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/error.h"
#include "daemon/backends/channel.h"
#include "daemon/backends/loans.h"
#include "host/log.h"

/* A process that lasts this long has ended the row of setbacks. */
static const int64_t settled_ns = 10000000000;

typedef enum ending {
    REFUSED, /* the plugin did not open, most likely for want of a driver */
    DIED_STARTING,
    DIED_SERVING,
    RETIRED
} ending;

static int64_t back_off_ns(ending how, int setbacks)
{
    const int64_t ms = 1000000, doubled = INT64_C(1) << td_min(setbacks, 16);
    if (how == REFUSED)
        return td_min(30000 * ms * doubled, 3600000 * ms);
    return setbacks == 0 ? 0 : td_min(50 * ms * doubled, 30000 * ms);
}

bool td_ticking_socket_pair(int pair[2])
{
    const struct timeval tick = {.tv_usec = TD_TICK_NS / 1000};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return false;
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof tick);
    return true;
}

/* Call with the lock held, under which the process is not reaped. */
static void condemn(td_child *child)
{
    child->backend.life = 0;
    if (child->pid != 0) {
        child->backend.state = TD_BACKEND_STARTING;
        kill(-child->pid, SIGKILL);
        shutdown(child->control, SHUT_RDWR); /* wakes the supervisor */
    }
}

static td_code end_life(td_child *child, const char *cause, bool hung, td_error *error)
{
    pthread_mutex_lock(&child->lock);
    if (cause && child->pid != 0 && child->cause.code == TD_OK)
        td_error_set(&child->cause, hung ? TD_DEADLINE_EXCEEDED : TD_INTERNAL, "%s", cause);
    condemn(child);
    while (child->pid != 0 && child->callers > 0) /* without any, this is the supervisor */
        pthread_cond_wait(&child->changed, &child->lock);
    td_error_set(error, TD_UNAVAILABLE, "%s", child->problem.message);
    pthread_mutex_unlock(&child->lock);
    return TD_UNAVAILABLE;
}

td_code td_child_kill(td_child *child, const char *cause, td_error *error)
{
    return end_life(child, cause, false, error);
}

td_code td_child_receive(td_child *child, int socket, void *message, size_t bytes, td_watch *watch,
                         const td_wait *wait, td_desk *desk, td_error *error)
{
    for (bool has_ended = false;;) {
        const ssize_t got = recv(socket, message, bytes, MSG_TRUNC);
        td_error reason;
        if (got == (ssize_t)bytes)
            return TD_OK;
        if (got > 0)
            return td_child_kill(child, "its process sent nonsense, and has been killed", error);
        if (got == 0 || has_ended || (errno != EAGAIN && errno != EINTR))
            return td_child_kill(child, NULL, error);

        /* Something that it forked may hold the socket open. */
        has_ended = td_has_ended(watch->pid);

        /* In the driver, any call may be queued behind the runs. */
        watch->estimate = fmax(watch->estimate, (double)child->running_ns * 1e-9);
        if (!has_ended && td_watch_look(watch, &reason) != TD_OK)
            return end_life(child, reason.message, true, error);
        if (desk && td_wait_check(wait, NULL) != TD_OK)
            __atomic_store_n(&desk->cancel, 1, __ATOMIC_RELAXED);
    }
}

static td_code launch(td_child *child, td_error *error)
{
    int pair[2];
    if (!td_ticking_socket_pair(pair))
        return td_fail(error, TD_UNAVAILABLE, "cannot make a socket: %s", strerror(errno));
    pid_t pid = 0;
    const td_code code =
        td_spawn_host(child->path, child->backend.name, child->settings, pair[1], &pid, error);
    close(pair[1]);
    pthread_mutex_lock(&child->lock);
    child->pid = code == TD_OK ? pid : 0;
    child->control = pair[0];
    if (child->is_interrupted)
        condemn(child);
    pthread_mutex_unlock(&child->lock);
    return code;
}

/* Returns once the process is dead or condemned, or has become ready. */
static ending begin_life(td_child *child, td_error *reason)
{
    td_greeting greeting;
    if (launch(child, reason) != TD_OK ||
        td_child_receive(child, child->control, &greeting, sizeof greeting,
                         &(td_watch){child->settings, child->pid}, NULL, NULL, NULL) != TD_OK)
        return DIED_STARTING;
    const td_code code = td_take_greeting(&child->backend, &greeting, reason);
    pthread_mutex_lock(&child->lock);
    if (code == TD_OK && !child->is_interrupted) {
        child->backend.life = (unsigned)child->starts;
        child->backend.state = TD_BACKEND_READY;
        pthread_cond_broadcast(&child->changed);
    } else {
        condemn(child);
    }
    pthread_mutex_unlock(&child->lock);
    return code == TD_OK ? DIED_SERVING : REFUSED;
}

/* A caller notes its need and then reads the state, so one of the two sees the other. */
static bool try_to_retire(td_child *child)
{
    td_backend *backend = &child->backend;
    pthread_mutex_lock(&child->lock);
    bool retires = td_backend_is_ready(backend);
    if (retires) {
        backend->state = TD_BACKEND_STARTING;
        retires = !atomic_exchange(&backend->was_needed, false) && child->callers == 0;
        backend->state = retires ? TD_BACKEND_STARTING : TD_BACKEND_READY;
    }
    if (retires)
        condemn(child);
    pthread_mutex_unlock(&child->lock);
    return retires;
}

/* A software GPU holds a compiler's worth of memory, and is often started only to be listed. */
static bool retires_when_idle(td_child *child)
{
    for (int i = 0; i < child->backend.device_count; i++)
        if (child->backend.devices[i].facts.kind != TD_DEVICE_EMULATED)
            return false;
    for (struct pollfd end = {child->control}; end.revents == 0;)
        if (poll(&end, 1, (int)child->settings->max_idle * 1000) == 0 && try_to_retire(child))
            return true;
    return false;
}

/* Call with the lock held, as for the next two. */
static void note_problem(td_child *child, ending how, const siginfo_t *end, td_error *reason)
{
    if (reason->code == TD_OK && child->cause.code != TD_OK)
        *reason = child->cause;
    else if (reason->code == TD_OK && end->si_code == CLD_EXITED)
        td_error_set(reason, TD_INTERNAL, "its process exited with status %d", end->si_status);
    else if (reason->code == TD_OK)
        td_error_set(reason, TD_INTERNAL, "its process died of signal %d (%s)", end->si_status,
                     strsignal(end->si_status));
    child->hangs += reason->code == TD_DEADLINE_EXCEEDED;
    child->crashes += reason->code == TD_INTERNAL;

    if (how != REFUSED)
        td_log_event(TD_LOG_WARNING, "backend-failed", child->backend.name, "backend %s failed: %s",
                     child->backend.name, reason->message);
    else if (strcmp(reason->message, child->problem.message) != 0)
        td_log_event(TD_LOG_INFO, "backend-unavailable", child->backend.name,
                     "backend %s is not available: %s", child->backend.name, reason->message);
    td_error_set(&child->problem, TD_UNAVAILABLE, "%s", reason->message);
}

static void back_off(td_child *child, ending how, int64_t served_ns)
{
    if (served_ns > settled_ns)
        child->setbacks = 0;
    const int64_t delay = back_off_ns(how, child->setbacks++);
    child->retry_ns = td_now_ns() + delay;
    if (delay > 0 || how != DIED_SERVING)
        child->backend.state = TD_BACKEND_FAILED;
}

/* Lets go of the lock while the process lives. */
static ending lead_life(td_child *child)
{
    child->backend.state = TD_BACKEND_STARTING;
    child->starts++;
    child->restarts += child->has_failed;
    child->cause.code = TD_OK;
    child->control = -1;
    pthread_mutex_unlock(&child->lock);
    td_error reason = {0};
    ending how = begin_life(child, &reason);
    const int64_t began = td_now_ns();
    if (how == DIED_SERVING && retires_when_idle(child))
        how = RETIRED;
    const pid_t pid = child->pid;
    siginfo_t end = {0};
    while (pid != 0 && waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT) != 0 && errno == EINTR)
        ;

    pthread_mutex_lock(&child->lock);
    condemn(child); /* and so whatever it has forked */
    if (pid != 0)
        waitpid(pid, NULL, WNOHANG);
    child->pid = 0;
    child->has_failed = how != RETIRED;
    if (child->has_failed && !child->is_interrupted) {
        note_problem(child, how, &end, &reason);
        back_off(child, how, how == DIED_SERVING ? td_now_ns() - began : 0);
    }
    pthread_cond_broadcast(&child->changed);

    while (child->callers > 0)
        pthread_cond_wait(&child->changed, &child->lock);
    td_channels_close(child);
    td_loans_reset(child->loans);
    if (child->control >= 0)
        close(child->control);
    return how;
}

/* A backend that has served is started again unasked. Any other waits until it is needed. */
static void supervise(td_errand *errand)
{
    td_child *child = TD_CONTAINER_OF(errand, td_child, supervision);
    pthread_mutex_lock(&child->lock);
    while (!child->is_interrupted) {
        const ending how = lead_life(child);
        if (how != DIED_SERVING && !(how == RETIRED && child->backend.was_needed))
            break;
        while (!child->is_interrupted && td_now_ns() < child->retry_ns)
            td_wait_a_while(&child->changed, &child->lock, child->retry_ns - td_now_ns());
    }
    child->backend.state =
        child->has_failed || child->is_interrupted ? TD_BACKEND_FAILED : TD_BACKEND_NOT_STARTED;
    child->is_supervised = false;
    pthread_cond_broadcast(&child->changed);
    pthread_mutex_unlock(&child->lock);
}

/* Call with the lock held. */
static void start_if_due(td_child *child)
{
    if (child->is_supervised || child->is_interrupted || td_now_ns() < child->retry_ns)
        return;
    child->supervision.run = supervise;
    child->is_supervised = td_errands_post(&child->backend.supervisor, &child->supervision);
    child->backend.state = child->is_supervised ? TD_BACKEND_STARTING : TD_BACKEND_FAILED;
    if (!child->is_supervised)
        td_error_set(&child->problem, TD_UNAVAILABLE, "cannot start a thread");
}

void td_child_start(td_backend *backend)
{
    td_child *child = td_child_of(backend);
    pthread_mutex_lock(&child->lock);
    start_if_due(child);
    pthread_mutex_unlock(&child->lock);
}

td_code td_child_await(td_backend *backend, const td_wait *wait, td_error *error)
{
    td_child *child = td_child_of(backend);
    td_code code = TD_OK;
    pthread_mutex_lock(&child->lock);
    start_if_due(child);
    while (backend->state == TD_BACKEND_STARTING && (code = td_wait_check(wait, error)) == TD_OK)
        td_wait_a_while(&child->changed, &child->lock, TD_TICK_NS);
    if (code == TD_OK && backend->state != TD_BACKEND_READY)
        code = td_fail(error, TD_UNAVAILABLE, "%s", child->problem.message);
    pthread_mutex_unlock(&child->lock);
    return code;
}

td_backend_status td_child_status(td_backend *backend)
{
    td_child *child = td_child_of(backend);
    pthread_mutex_lock(&child->lock);
    const td_backend_status status = {backend->state, child->restarts, child->crashes,
                                      child->hangs,   child->pid,      child->problem};
    pthread_mutex_unlock(&child->lock);
    return status;
}

void td_child_interrupt(td_backend *backend)
{
    td_child *child = td_child_of(backend);
    pthread_mutex_lock(&child->lock);
    child->is_interrupted = true;
    td_error_set(&child->problem, TD_UNAVAILABLE, "the daemon is stopping");
    condemn(child);
    pthread_cond_broadcast(&child->changed);
    pthread_mutex_unlock(&child->lock);
}
