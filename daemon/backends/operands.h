/* What a plan runs on: bytes in host memory, or buffers on its device. Thread-safe. */
#pragma once

#include <tensord/graph.h>

#include "daemon/backends/backend.h"

/* Counted. It goes stale when the process that made it ends, and calls with it then fail with
 * TD_UNAVAILABLE. */
typedef struct td_device_memory td_device_memory;

/* Where one tensor lies. If `on_device` is set, the rest is ignored. */
typedef struct td_place {
    char *data;

    /* A file that is mapped from its start, and holds `data`. Without one, a child gets a copy. */
    const char *mapping;
    size_t mapped_bytes;
    int fd;

    td_device_memory *on_device;
} td_place;

/* One run of a plan. A device with its own memory takes host places too, and copies them. */
typedef struct td_launch td_launch;
struct td_launch {
    const td_place *inputs, *outputs; /* as many as the job or the model has */
    td_wait wait;

    /* Only for a model. An output with TD_DYNAMIC in its shape needs no place: `place_output` is
     * called once for it, on the caller's thread and with a valid spec that fits the known part. */
    const td_whole_model *model;
    const td_spec *input_specs, *output_specs;
    td_code (*place_output)(td_launch *launch, int output, const td_spec *spec, td_place *place,
                            td_error *error);

    int64_t compute_ns; /* set by the run: the time in the plugin, with its copies */
};

/* Only on a device without host_memory. */
td_code td_device_memory_create(const td_backend_device *device, size_t bytes, const td_wait *wait,
                                td_device_memory **memory, td_error *error);
td_device_memory *td_device_memory_retain(td_device_memory *memory);

/* Takes NULL too. The last release comes before the registry is cleared. */
void td_device_memory_release(td_device_memory *memory);

bool td_device_memory_is_stale(const td_device_memory *memory);

/* Both copy the first `bytes` of the device's buffer. */
td_code td_device_upload(td_device_memory *to, td_place from, size_t bytes, const td_wait *wait,
                         td_error *error);
td_code td_device_download(td_place to, td_device_memory *from, size_t bytes, const td_wait *wait,
                           td_error *error);

/* Has every child unmap a buffer's descriptor. Call it before closing one. */
void td_unshare(int fd);
