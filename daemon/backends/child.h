/* An isolated backend, and the lives of its process. For this folder. Thread-safe. */
#pragma once

#include "daemon/backends/port.h"
#include "daemon/backends/process.h"
#include "host/protocol.h"

typedef struct td_channel td_channel;

typedef struct td_child {
    td_backend backend; /* its state and life change under the lock */
    const td_settings *settings;
    char *path;
    td_errand supervision;
    struct td_loans *loans;
    _Atomic int64_t running_ns; /* the sum of the estimates of the runs that it is in */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_supervised, is_interrupted, has_failed;
    int64_t starts, restarts, crashes, hangs;
    int setbacks; /* in a row */
    int64_t retry_ns;
    td_error problem;

    /* Of this life, which lasts until its last caller has left. */
    pid_t pid; /* 0 once nothing of the process runs */
    int control;
    td_error cause; /* why the daemon killed it, if that is known */
    int callers;
    td_channel *idle_channels;
} td_child;

static inline td_child *td_child_of(td_backend *backend)
{
    return TD_CONTAINER_OF(backend, td_child, backend);
}

/* The entries of td_port. */
td_backend_status td_child_status(td_backend *backend);
void td_child_start(td_backend *backend);
td_code td_child_await(td_backend *backend, const td_wait *wait, td_error *error);
void td_child_interrupt(td_backend *backend);

/* Waits for one message. If none is going to come, or one of another size, it is td_child_kill.
 * A `desk`, if given, has its cancel flag set once the wait has ended. */
td_code td_child_receive(td_child *child, int socket, void *message, size_t bytes, td_watch *watch,
                         const td_wait *wait, td_desk *desk, td_error *error);

/* For a caller: kills the process, waits for its end, and fails with the reason. `cause` is NULL
 * if it has died by itself. */
td_code td_child_kill(td_child *child, const char *cause, td_error *error);

/* Adds the devices of a first life, and requires them of a later one. */
td_code td_take_greeting(td_backend *backend, td_greeting *greeting, td_error *error);

/* Makes text from a child safe for a log and for a protobuf string. */
void td_clean_text(char *text, size_t size);

/* A pair for messages. Waiting on the first ends every tick. */
bool td_ticking_socket_pair(int pair[2]);
