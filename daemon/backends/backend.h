/* A plugin as the daemon sees it, whether it runs here or in a child process. Thread-safe.
 *
 * In this folder, only functions that take a td_wait ever wait for a child. They fail with
 * TD_UNAVAILABLE if it cannot start, dies or hangs, and by then it can no longer write anywhere.
 * All the others are quick enough for the poller. */
#pragma once

#include <stdatomic.h>

#include <tensord/plugin.h>

#include "daemon/backends/errands.h"

enum { TD_MOST_DEVICES = 16 }; /* of one backend */

/* Ends a wait early, with TD_CANCELLED or TD_DEADLINE_EXCEEDED. NULL is for one that nothing ends.
 * A call that the plugin has begun is only asked to stop. */
typedef struct td_wait {
    const int *cancel;   /* or NULL */
    int64_t deadline_ns; /* on td_now_ns's clock; INT64_MAX for none */
    bool is_impatient; /* it fails with TD_UNAVAILABLE sooner than wait for a start or a compile */
} td_wait;

td_code td_wait_check(const td_wait *wait, td_error *error);

typedef enum td_backend_state {
    TD_BACKEND_NOT_STARTED,
    TD_BACKEND_STARTING,
    TD_BACKEND_READY,
    TD_BACKEND_FAILED /* for good in this process; else until its back-off ends */
} td_backend_state;

typedef struct td_backend td_backend;

typedef struct td_backend_device {
    td_backend *backend;
    int index;
    td_device facts;
    struct td_plan_cache *plans;
} td_backend_device;

struct td_backend {
    char *name; /* of an isolated one, or one that did not load: its file's, without ".so" */
    char *file;
    bool isolated;

    /* None until the first start. Devices below the count never change, even in a restart. */
    atomic_int device_count;
    td_backend_device devices[TD_MOST_DEVICES];

    /* For this folder. */
    const struct td_port *port;
    _Atomic td_backend_state state;
    atomic_uint life;                /* which start made it ready; 0 while it is not */
    atomic_bool was_needed;          /* since an idle child last looked */
    td_errands chores, preparations; /* apart, so that nothing quick waits for a compile */
    td_errands supervisor;           /* its thread starts each process, and sees it to its end */
};

typedef struct td_backend_status {
    td_backend_state state;
    int64_t restarts; /* starts that followed a failure */
    int64_t crashes, hangs;
    int pid;          /* of the child, or 0 */
    td_error problem; /* the last reason why it failed; TD_OK if it never has */
} td_backend_status;

static inline bool td_backend_is_ready(const td_backend *backend)
{
    return backend->state == TD_BACKEND_READY;
}

/* A processor in this process, which neither starts, compiles nor dies. */
static inline bool td_is_direct(const td_backend_device *device)
{
    return !device->backend->isolated && device->facts.kind == TD_DEVICE_CPU;
}

td_backend_status td_backend_status_of(td_backend *backend);

/* "not started", "starting", "ready" or "failed". */
const char *td_backend_state_name(td_backend_state state);

/* Has it start in the background, unless it has started or is backing off. */
void td_backend_start(td_backend *backend);

/* The same, and waits until it is ready. Fails at once while it is backing off. */
td_code td_backend_await(td_backend *backend, const td_wait *wait, td_error *error);

/* Ends every call that waits for it, and all later ones. For a daemon that is stopping. */
void td_backend_interrupt(td_backend *backend);
