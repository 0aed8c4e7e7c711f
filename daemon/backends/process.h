/* Starts tensord-host, and tells whether it is still of any use. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "daemon/settings.h"

/* The child gets `control`, standard error, and only the variables and settings that are meant for
 * it. It leads a process group, and is killed when the calling thread ends. */
td_code td_spawn_host(const char *plugin, const char *name, const td_settings *settings,
                      int control, pid_t *pid, td_error *error);

/* Watches a child for as long as one call takes. Set the first two and zero the rest. */
typedef struct td_watch {
    const td_settings *settings;
    pid_t pid;

    double estimate; /* in seconds, of the work that the call may have to wait for */
    int64_t last_look_ns, waited_ns, stopped_ns, idle_ns;
    int64_t used_ns; /* the child's processor time when it last seemed to work */
} td_watch;

/* Call it every tick. Fails, with the reason, if the child counts as hung. */
td_code td_watch_look(td_watch *watch, td_error *error);

/* Whether it has ended. It is not reaped. */
bool td_has_ended(pid_t pid);
