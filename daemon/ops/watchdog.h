/* Checks, on the loop, that the poller and the listeners make progress. systemd hears from the
 * daemon only while they do, and only while the loop itself runs. */
#pragma once

#include "daemon/rpc/listener.h"

typedef struct td_watchdog {
    td_server *server;
    td_listeners *listeners;
    uv_timer_t timer;
    uint64_t pulse;
    int64_t interval_ns;
    _Atomic int64_t checked_ns;
    const char *_Atomic problem;
} td_watchdog;

/* How often the poller must wake for the checks; 0 if no one would ask for their result. */
int64_t td_watchdog_pulse_ms(const td_settings *settings);

void td_watchdog_start(td_watchdog *watchdog, uv_loop_t *loop, td_server *server,
                       td_listeners *listeners, int64_t pulse_ms);

/* From any thread: a static text, or NULL while all is well. */
const char *td_watchdog_problem(const td_watchdog *watchdog);
