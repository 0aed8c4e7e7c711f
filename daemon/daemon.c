#include "daemon/daemon.h"

#include <signal.h>
#include <unistd.h>

#include "core/error.h"
#include "daemon/engine.h"
#include "daemon/inference/inference.h"
#include "daemon/ops/http.h"
#include "daemon/ops/reload.h"
#include "daemon/ops/systemd.h"
#include "daemon/services/native.h"
#include "daemon/services/standard.h"
#include "host/log.h"

static const int signals[] = {SIGTERM, SIGINT, SIGHUP};

static const td_method *const native_methods[] = {
    &td_execute_method,       &td_stream_method, &td_validate_method,
    &td_list_backends_method, &td_put_method,    &td_get_method,
    &td_list_method,          &td_remove_method, NULL};

/* Only the loop's thread uses this, except that others send to the uv_async handles. */
typedef struct daemon_state {
    td_settings *settings;
    const td_command_line *command_line;
    uv_loop_t loop;
    td_access access;
    td_engine engine;
    td_server *server;
    td_listeners listeners;
    td_descriptors descriptors;
    td_watchdog watchdog;
    td_vitals vitals;
    td_http *http;
    bool is_stopped, is_tidying;

    uv_signal_t signals[TD_COUNT(signals)];
    uv_poll_t owner;
    uv_async_t stopped, alarm_changed;
    uv_timer_t drain_limit, alarm;
    uv_work_t tidy;
} daemon_state;

static daemon_state *daemon_of(const void *handle)
{
    return ((const uv_handle_t *)handle)->loop->data;
}

static void wake(void *async)
{
    uv_async_send(async);
}

static void stop_now(daemon_state *d)
{
    td_listeners_close(&d->listeners);
    td_server_cancel_calls(d->server);
    td_registry_interrupt(&d->engine.registry); /* a driver may not heed a cancel */
}

static void on_drain_limit(uv_timer_t *timer)
{
    td_log_event(TD_LOG_WARNING, "drain-cut-short", NULL,
                 "drain-seconds have passed; cancelling the calls that remain");
    stop_now(daemon_of(timer));
}

static void drain(daemon_state *d)
{
    d->vitals.is_draining = true;
    td_notify_stopping(d->settings->drain_seconds);
    td_listeners_close(&d->listeners);
    td_server_drain(d->server);
    uv_timer_start(&d->drain_limit, on_drain_limit, (uint64_t)d->settings->drain_seconds * 1000, 0);
    td_log_event(TD_LOG_INFO, "draining", NULL, "draining");
}

static void reload(daemon_state *d)
{
    td_error error;
    td_notify_reloading();
    d->vitals.reload_failed = td_reload(d->settings, &d->access, d->command_line, &error) != TD_OK;
    td_inference_reload(&d->engine); /* under the new max-model */
    if (!d->vitals.reload_failed) {
        td_log_event(TD_LOG_INFO, "reloaded", d->command_line->config_file, "reloaded");
        td_notify_ready("Serving");
    } else {
        td_error_prefix(&error, "the reload failed, and the old settings stay");
        td_log_event(TD_LOG_ERROR, "reload-failed", d->command_line->config_file, "%s",
                     error.message);
        td_error_prefix(&error, "Serving");
        td_notify_ready(error.message);
    }
}

/* The first signal to stop drains, and a second one stops at once. */
static void on_signal(uv_signal_t *handle, int number)
{
    daemon_state *d = daemon_of(handle);
    if (!d->vitals.is_draining)
        (number == SIGHUP ? reload : drain)(d);
    else if (number != SIGHUP)
        stop_now(d);
}

static void on_owner_gone(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    uv_poll_stop(handle);
    stop_now(daemon_of(handle));
}

static void on_stopped(uv_async_t *handle)
{
    daemon_of(handle)->is_stopped = true;
}

/* On a thread of libuv's, since unmapping gigabytes takes a good part of a second. */
static void tidy(uv_work_t *work)
{
    td_memory_tidy(&TD_CONTAINER_OF(work, daemon_state, tidy)->engine.memory);
}

static void on_tidied(uv_work_t *work, int status)
{
    (void)status;
    daemon_state *d = TD_CONTAINER_OF(work, daemon_state, tidy);
    d->is_tidying = false;
    wake(&d->alarm_changed);
}

static void on_alarm(uv_timer_t *timer)
{
    daemon_state *d = daemon_of(timer);
    if (!d->is_tidying)
        d->is_tidying = uv_queue_work(&d->loop, &d->tidy, tidy, on_tidied) == 0;
}

static void on_alarm_changed(uv_async_t *handle)
{
    daemon_state *d = daemon_of(handle);
    const int64_t due = d->engine.memory.alarm.due_ns;
    if (due == INT64_MAX)
        uv_timer_stop(&d->alarm);
    else
        uv_timer_start(&d->alarm, on_alarm, (uint64_t)td_max(due - td_now_ns(), 0) / 1000000 + 2,
                       0);
}

static td_code check_uv(int status, const char *what, td_error *error)
{
    return status == 0 ? TD_OK : td_fail(error, TD_INTERNAL, "%s: %s", what, uv_strerror(status));
}

static td_code start_handles(daemon_state *d, td_error *error)
{
    uv_timer_init(&d->loop, &d->drain_limit);
    uv_timer_init(&d->loop, &d->alarm);
    TD_TRY(check_uv(uv_async_init(&d->loop, &d->stopped, on_stopped), "uv_async_init", error));
    TD_TRY(check_uv(uv_async_init(&d->loop, &d->alarm_changed, on_alarm_changed), "uv_async_init",
                    error));
    for (size_t i = 0; i < TD_COUNT(signals); i++) {
        TD_TRY(check_uv(uv_signal_init(&d->loop, &d->signals[i]), "uv_signal_init", error));
        TD_TRY(check_uv(uv_signal_start(&d->signals[i], on_signal, signals[i]), "uv_signal_start",
                        error));
    }
    return TD_OK;
}

static td_code greet_owner(daemon_state *d, int fd, td_error *error)
{
    TD_TRY(check_uv(uv_poll_init(&d->loop, &d->owner, fd), "owner-fd", error));
    TD_TRY(check_uv(uv_poll_start(&d->owner, UV_READABLE, on_owner_gone), "owner-fd", error));
    return check_uv(write(fd, "\n", 1) == 1 ? 0 : uv_translate_sys_error(errno), "owner-fd", error);
}

static td_code start_serving(daemon_state *d, td_error *error)
{
    const td_settings *settings = d->settings;
    const int64_t pulse_ms = td_watchdog_pulse_ms(settings);
    const td_service services[] = {
        {native_methods, &d->engine},    {td_inference_methods, &d->engine},
        {td_status_methods, &d->vitals}, {td_health_methods},
        {td_reflection_methods},
    };
    const td_server_options options = {settings,
                                       d->engine.memory.budget,
                                       &d->access,
                                       services,
                                       TD_COUNT(services),
                                       pulse_ms,
                                       wake,
                                       &d->stopped};
    TD_TRY(td_server_create(&options, &d->server, error));
    d->vitals = (td_vitals){&d->engine, &d->access, &d->watchdog, d->server, td_now_ns()};
    d->descriptors =
        (td_descriptors){&d->loop, d->engine.memory.regions, settings->max_connections};
    TD_TRY(td_listeners_serve(&d->listeners, d->server, &d->access, &d->descriptors, error));
    td_watchdog_start(&d->watchdog, &d->loop, d->server, &d->listeners, pulse_ms);
    return settings->http ? td_http_start(settings->http, &d->vitals, &d->http, error) : TD_OK;
}

/* The addresses come first, so that a second daemon fails before it has loaded anything. */
static td_code start(daemon_state *d, td_error *error)
{
    const td_settings *settings = d->settings;
    TD_TRY(start_handles(d, error));
    TD_TRY(td_listeners_open(&d->listeners, settings, error));
    TD_TRY(td_engine_start(&d->engine, settings, wake, &d->alarm_changed, error));
    TD_TRY(td_inference_start(&d->engine, error));
    TD_TRY(start_serving(d, error));
    td_notify_ready("Serving");
    return settings->owner_fd ? greet_owner(d, (int)settings->owner_fd, error) : TD_OK;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

td_code td_daemon_run(td_config *config, const td_command_line *line, td_error *error)
{
    daemon_state d = {&config->settings, line};
    TD_TRY(check_uv(uv_loop_init(&d.loop), "uv_loop_init", error));
    d.loop.data = &d;
    td_access_init(&d.access, d.settings, &config->credentials);
    const td_code code = start(&d, error);
    while (code == TD_OK && (!d.is_stopped || d.is_tidying))
        uv_run(&d.loop, UV_RUN_ONCE);

    /* Threads go before the handles that they send to. */
    td_http_stop(d.http);
    td_listeners_close(&d.listeners);
    td_registry_interrupt(&d.engine.registry); /* a model's load may be stuck */
    td_server_destroy(d.server);
    td_descriptors_close(&d.descriptors);
    td_inference_stop(&d.engine);
    td_engine_stop(&d.engine);
    uv_walk(&d.loop, close_handle, NULL);
    uv_run(&d.loop, UV_RUN_DEFAULT);
    free(d.listeners.at);
    td_access_clear(&d.access);
    const int closed = uv_loop_close(&d.loop);
    return code != TD_OK ? code : check_uv(closed, "uv_loop_close", error);
}
