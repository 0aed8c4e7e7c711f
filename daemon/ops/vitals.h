/* The daemon's state at a glance, which the Status method and the HTTP port both give. */
#pragma once

#include "daemon/engine.h"
#include "daemon/ops/metrics.h"
#include "daemon/ops/watchdog.h"

/* Any thread may read this once the server has started. */
typedef struct td_vitals {
    td_engine *engine;
    td_access *access;
    const td_watchdog *watchdog;
    const td_server *server;
    int64_t started_ns;
    atomic_bool is_draining, reload_failed;
} td_vitals;

/* The message borrows from the arena and the daemon. False if out of memory. */
bool td_vitals_report(const td_vitals *vitals, td_arena *arena, pb_status_response *status);

/* Status alone, and NULL. Its context is a td_vitals. */
extern const td_method *const td_status_methods[];
