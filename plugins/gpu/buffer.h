/* Tensors in a device's own memory. One that is larger than the device can allocate at once lies in
 * several blocks. Everything here is the worker's. */
#pragma once

#include "plugins/gpu/device.h"

struct td_device_buffer {
    gpu_device *device;
    int64_t count;
    gpu_block *blocks[];
};

td_code gpu_buffer_create(gpu_device *device, int64_t bytes, td_device_buffer **buffer,
                          td_error *error);
void gpu_buffer_destroy(td_device_buffer *buffer);

/* As much of `bytes` from `offset` on as lies in one block. */
gpu_range gpu_buffer_range(const td_device_buffer *buffer, int64_t offset, int64_t bytes);

/* Copies between a stretch of the buffer and all of `staged`. */
td_code gpu_buffer_stage(const td_device_buffer *buffer, int64_t offset, gpu_range staged,
                         bool back, td_error *error);
