/* The parts of the daemon that calls use, and so the context of every service. */
#pragma once

#include "daemon/scheduler/scheduler.h"

typedef struct td_engine {
    const td_settings *settings;
    td_memory memory;
    td_host *host;
    td_registry registry;
    td_scheduler *scheduler;
    struct td_metrics *metrics;
    struct td_catalog *catalog;     /* the models that are served */
    struct td_inference *inference; /* what serves them to Open Inference clients */
} td_engine;

/* The engine must not move afterwards. Stop it even if this fails. The callback is td_memory's. */
td_code td_engine_start(td_engine *engine, const td_settings *settings,
                        void (*alarm_changed)(void *context), void *context, td_error *error);

/* After the last request has finished. */
void td_engine_stop(td_engine *engine);
