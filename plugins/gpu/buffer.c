#include "plugins/gpu/buffer.h"

#include "core/error.h"

td_code gpu_buffer_create(gpu_device *device, int64_t bytes, td_device_buffer **buffer,
                          td_error *error)
{
    const int64_t each = device->traits.most_block_bytes, count = td_ceil_div(bytes, each);
    td_device_buffer *made = calloc(1, sizeof *made + (size_t)count * sizeof(gpu_block *));
    if (!made)
        return td_out_of_memory(error);
    for (made->device = device; made->count < count; made->count++) {
        const td_code code = gpu_allocate(device->driver, td_min(bytes - made->count * each, each),
                                          &made->blocks[made->count], error);
        if (code != TD_OK) {
            gpu_buffer_destroy(made);
            return code;
        }
    }
    *buffer = made;
    return TD_OK;
}

void gpu_buffer_destroy(td_device_buffer *buffer)
{
    for (int64_t i = 0; i < buffer->count; i++)
        gpu_release_block(buffer->blocks[i]);
    free(buffer);
}

gpu_range gpu_buffer_range(const td_device_buffer *buffer, int64_t offset, int64_t bytes)
{
    const int64_t each = buffer->device->traits.most_block_bytes;
    return (gpu_range){buffer->blocks[offset / each], offset % each,
                       td_min(bytes, each - offset % each)};
}

td_code gpu_buffer_stage(const td_device_buffer *buffer, int64_t offset, gpu_range staged,
                         bool back, td_error *error)
{
    for (int64_t done = 0; done < staged.bytes;) {
        const gpu_range own = gpu_buffer_range(buffer, offset + done, staged.bytes - done);
        const gpu_range copy = {staged.block, done, own.bytes};
        TD_TRY(gpu_copy(buffer->device->driver, back ? own : copy, back ? copy : own, error));
        done += own.bytes;
    }
    return TD_OK;
}
