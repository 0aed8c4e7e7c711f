/* The backends that the daemon has. Read-only once loaded. */
#pragma once

#include "daemon/backends/plans.h"

typedef struct td_backend_device {
    const td_module *module;
    const td_device *facts;
    td_plan_cache *plans;
} td_backend_device;

/* A file in the plugin folder. */
typedef struct td_backend {
    char *file;
    td_module module;
    td_error problem; /* its code is TD_OK if the plugin loaded */
} td_backend;

typedef struct td_registry {
    td_backend *backends;
    size_t backend_count;
    td_backend_device *devices;
    size_t device_count;
} td_registry;

/* Loads every NAME.so in the folder. One that does not load is logged and skipped, and it is an
 * error only if none does. Clear the registry either way. */
td_code td_registry_load(td_registry *registry, const char *folder, const td_host *host,
                         td_error *error);

void td_registry_clear(td_registry *registry);
