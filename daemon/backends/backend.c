#include <string.h>

#include "core/error.h"
#include "daemon/backends/plans.h"
#include "daemon/backends/port.h"
#include "host/log.h"

bool td_backend_init(td_backend *backend, const td_port *port, const char *path)
{
    const char *file = basename(path);
    backend->port = port;
    backend->chores = backend->preparations = backend->supervisor = TD_ERRANDS_INIT;
    backend->file = strdup(file);
    backend->name = strndup(file, strlen(file) - strlen(".so"));
    return backend->file && backend->name;
}

void td_backend_interrupt(td_backend *backend)
{
    backend->port->interrupt(backend);
}

void td_backend_destroy(td_backend *backend)
{
    td_backend_interrupt(backend);
    td_errands_finish(&backend->supervisor);
    td_errands_finish(&backend->preparations);
    td_errands_finish(&backend->chores);
    for (int i = 0; i < backend->device_count; i++)
        td_plan_cache_destroy(backend->devices[i].plans);
    free(backend->name);
    free(backend->file);
    backend->port->destroy(backend);
}

td_code td_backend_add_device(td_backend *backend, const td_device *facts, td_error *error)
{
    const int index = backend->device_count;
    if (index == TD_MOST_DEVICES)
        return TD_OK;
    td_backend_device *device = &backend->devices[index];
    *device = (td_backend_device){backend, index, *facts, td_plan_cache_create(device)};
    if (!device->plans)
        return td_out_of_memory(error);
    backend->device_count++;
    td_log(TD_LOG_INFO, "backend %s on %s (%s)", backend->name, facts->name, facts->description);
    return TD_OK;
}

td_backend_status td_backend_status_of(td_backend *backend)
{
    return backend->port->status(backend);
}

const char *td_backend_state_name(td_backend_state state)
{
    static const char *const names[] = {"not started", "starting", "ready", "failed"};
    return names[state];
}

void td_backend_start(td_backend *backend)
{
    if (!td_backend_is_ready(backend))
        backend->port->start(backend);
}

td_code td_backend_await(td_backend *backend, const td_wait *wait, td_error *error)
{
    if (!backend->was_needed) /* before the look at the state: see try_to_retire */
        backend->was_needed = true;
    if (td_backend_is_ready(backend))
        return TD_OK;
    if (wait && wait->is_impatient)
        return td_fail(error, TD_UNAVAILABLE, "it is not ready");
    return backend->port->await(backend, wait, error);
}

td_code td_wait_check(const td_wait *wait, td_error *error)
{
    if (wait && wait->deadline_ns != INT64_MAX && td_now_ns() >= wait->deadline_ns)
        return td_fail(error, TD_DEADLINE_EXCEEDED, "the deadline passed before the work was done");
    if (wait && wait->cancel && __atomic_load_n(wait->cancel, __ATOMIC_RELAXED))
        return td_fail(error, TD_CANCELLED, "the request was cancelled");
    return TD_OK;
}

void td_wait_a_while(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ns)
{
    const int64_t due = td_now_ns() + ns;
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC,
                           &(struct timespec){due / 1000000000, due % 1000000000});
}
