/* The td_host table that the daemon and tensord-check give to plugins. */
#pragma once

#include "host/workers.h"

/* What differs between programs. Every function is thread-safe and gets `context` first. */
typedef struct td_host_policy {
    void *context;
    const char *(*setting)(void *context, const char *name);

    /* Optional: accounts for plugins' memory. An allocation fails if `charge` refuses it. */
    bool (*charge)(void *context, size_t bytes);
    void (*refund)(void *context, size_t bytes);
} td_host_policy;

/* Destroy the host after the last plugin that was opened with it. */
td_code td_host_create(int threads, td_host_policy policy, td_host **host, td_error *error);
void td_host_destroy(td_host *host);
