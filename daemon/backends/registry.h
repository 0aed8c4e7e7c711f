/* The backends that the daemon has. The list is read-only once loaded. */
#pragma once

#include "daemon/backends/plans.h"
#include "daemon/settings.h"

typedef struct td_registry {
    td_backend **backends; /* one for each file, with those that did not load */
    size_t backend_count;
    td_errands inquiries; /* for those who must wait for backends, and have no thread to wait on */
} td_registry;

/* Loads every NAME.so in plugin-dir, and notes those in its folder "isolated" without starting
 * them. One that does not load is logged and skipped, and it is an error only if none does.
 * Borrows the settings and the host. Clear the registry either way. */
td_code td_registry_load(td_registry *registry, const td_settings *settings, const td_host *host,
                         td_error *error);

/* The backend that requests mean by a name, or NULL. It may be isolated and have failed. */
td_backend *td_registry_find(const td_registry *registry, const char *name);

/* For a daemon that is stopping: interrupts every backend. It does not wait. */
void td_registry_interrupt(const td_registry *registry);

void td_registry_clear(td_registry *registry);
