/* One device, as the parts of the plugin share it. */
#pragma once

#include <pthread.h>

#include "core/util.h"
#include "plugins/gpu/driver.h"

/* A block that grows to the most that has been asked of it. */
typedef struct gpu_scratch {
    gpu_block *block;
    int64_t bytes;
} gpu_scratch;

typedef struct gpu_device {
    const td_host *host;
    gpu_driver *driver;
    gpu_traits traits;
    bool like_gpu;   /* neighbouring threads, not successive loads, should read adjacent memory */
    bool specialize; /* options are compiled into programs */
    const char *cache_folder; /* or NULL */

    pthread_mutex_t locks[GPU_ROLES];
    struct gpu_cached *programs; /* the compiler's */
    gpu_scratch states[2];       /* the worker's, like `staging` */
    gpu_scratch staging[GPU_OPERANDS];
} gpu_device;

typedef struct gpu_turn {
    gpu_device *device; /* NULL if the turn did not begin */
    gpu_role role;
} gpu_turn;

/* Waits for a role, which is held until the turn goes out of scope. */
#define GPU_TURN TD_CLEANUP(gpu_end_turn) gpu_turn
td_code gpu_begin_turn(gpu_turn *turn, gpu_device *device, gpu_role role, td_error *error);
void gpu_end_turn(gpu_turn *turn);

/* The worker's. Contents are lost when it grows. */
td_code gpu_reserve(gpu_device *device, gpu_scratch *scratch, int64_t bytes, td_error *error);

/* The worker's. Waits until the device is idle, even after a failure, and gives `code` or else the
 * outcome of the queued work. If the device is lost, it ends the process for the daemon to restart.
 */
td_code gpu_settle(gpu_device *device, td_code code, td_error *error);

void gpu_log(const gpu_device *device, td_log_level level, const char *format, ...) TD_PRINTF(3);
