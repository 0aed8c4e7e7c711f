#include "daemon/ops/watchdog.h"

#include <systemd/sd-daemon.h>

#include "host/log.h"

enum { PULSES_PER_CHECK = 2, CHECKS_PER_PERIOD = 4, PULSE_FOR_PROBES_MS = 2500 };

int64_t td_watchdog_pulse_ms(const td_settings *settings)
{
    uint64_t period_us;
    if (sd_watchdog_enabled(false, &period_us) > 0)
        return td_max((int64_t)(period_us / 1000 / CHECKS_PER_PERIOD / PULSES_PER_CHECK), 1);
    return settings->http ? PULSE_FOR_PROBES_MS : 0;
}

static void check(uv_timer_t *timer)
{
    td_watchdog *w = TD_CONTAINER_OF(timer, td_watchdog, timer);
    const uint64_t pulse = td_server_pulse(w->server);
    const char *stuck = td_listeners_inspect(w->listeners);
    const char *problem = stuck               ? "a listener is stuck"
                          : pulse == w->pulse ? "the poller is stuck"
                                              : NULL;
    if (!problem)
        sd_notify(false, "WATCHDOG=1");
    if (problem && problem != w->problem)
        td_log_event(TD_LOG_ERROR, "stuck", stuck, "%s%s%s", problem, stuck ? ": " : "",
                     stuck ? stuck : "");
    if (!problem && w->problem)
        td_log_event(TD_LOG_INFO, "recovered", NULL, "nothing is stuck any more");
    w->pulse = pulse;
    w->problem = problem;
    w->checked_ns = td_now_ns();
}

const char *td_watchdog_problem(const td_watchdog *w)
{
    return td_now_ns() - w->checked_ns > CHECKS_PER_PERIOD * w->interval_ns ? "the loop is stuck"
                                                                            : w->problem;
}

void td_watchdog_start(td_watchdog *watchdog, uv_loop_t *loop, td_server *server,
                       td_listeners *listeners, int64_t pulse_ms)
{
    const uint64_t interval = (uint64_t)pulse_ms * PULSES_PER_CHECK;
    *watchdog =
        (td_watchdog){server, listeners, .interval_ns = (int64_t)interval * 1000000, td_now_ns()};
    uv_update_time(loop); /* start-up may have taken long */
    uv_timer_init(loop, &watchdog->timer);
    if (interval > 0)
        uv_timer_start(&watchdog->timer, check, interval, interval);
}
