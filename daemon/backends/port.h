/* How this folder reaches a plugin: directly, or through a proxy for its process. */
#pragma once

#include "core/util.h"
#include "daemon/backends/plans.h"
#include "daemon/settings.h"

/* Something that a plugin has made. It is stale once the backend has another life. */
typedef struct td_handle {
    void *pointer; /* perhaps in another process */
    unsigned life;
} td_handle;

static inline bool td_handle_is_live(const td_backend *backend, td_handle handle)
{
    return handle.life != 0 && handle.life == backend->life;
}

struct td_device_memory {
    td_backend *backend;
    td_handle handle;
    atomic_int references;
};

typedef struct td_port {
    td_backend_status (*status)(td_backend *backend);
    void (*start)(td_backend *backend);
    td_code (*await)(td_backend *backend, const td_wait *wait, td_error *error);

    td_code (*validate)(const td_backend_device *device, const td_job *job, const td_wait *wait,
                        double *seconds, td_error *error);
    td_code (*prepare)(const td_backend_device *device, const td_job *job,
                       const td_whole_model *model, const td_wait *wait, td_handle *plan,
                       td_error *error);
    void (*release_plan)(td_backend *backend, td_handle plan);

    /* Of `shapes`, only the counts and the specs are set. */
    td_code (*run)(const td_backend_device *device, td_handle plan, double estimate,
                   const td_run *shapes, td_launch *launch, td_error *error);

    td_code (*allocate)(const td_backend_device *device, size_t bytes, const td_wait *wait,
                        td_handle *buffer, td_error *error);
    void (*release_buffer)(td_backend *backend, td_handle buffer);
    td_code (*copy)(td_device_memory *memory, td_place host, size_t bytes, bool to_device,
                    const td_wait *wait, td_error *error);

    void (*interrupt)(td_backend *backend); /* for good, so that errands end soon */
    void (*destroy)(td_backend *backend);   /* frees what holds the td_backend */
} td_port;

/* Both give a backend for the caller to name, or NULL for want of memory. The first loads the file
 * unless another of the `loaded` backends has its name, and its backend may have failed. */
td_backend *td_local_backend_create(const char *path, const td_host *host,
                                    td_backend *const *loaded, size_t loaded_count);
td_backend *td_isolated_backend_create(const char *path, const td_settings *settings);

/* For those two. Clear the backend even if this fails. */
bool td_backend_init(td_backend *backend, const td_port *port, const char *path);
void td_backend_destroy(td_backend *backend);

/* From one thread at a time. Devices past TD_MOST_DEVICES are left out. */
td_code td_backend_add_device(td_backend *backend, const td_device *facts, td_error *error);

/* A cancel flag wakes nobody, so a thread that waits looks at it this often. */
enum { TD_TICK_NS = 10000000 };

/* Waits for the condition, but no longer than this. */
void td_wait_a_while(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ns);

/* A run of a model, with nothing but its counts and specs. */
td_run td_shapes_of_model(const td_launch *launch);

/* For a user of a plan. The handle may be stale. */
td_handle td_plan_handle(const td_cached_plan *plan);
const td_backend_device *td_plan_device(const td_cached_plan *plan);
td_cached_plan *td_plan_retain(td_cached_plan *plan);

/* Checks what a plugin says an output has come to, and asks the launch for its place. */
td_code td_launch_place(td_launch *launch, const td_run *shapes, int output, const td_spec *spec,
                        td_place *place, td_error *error);
