/* Copies of resident tensors in devices' memory. Thread-safe.
 *
 * The host's bytes are the tensor, so any copy may go at any time, and all go with their buffer.
 * They use the part of the budget that nothing else holds, and so no request waits for them. */
#pragma once

#include "daemon/backends/operands.h"
#include "daemon/store/buffer.h"

typedef struct td_copies td_copies;

/* Bytes of a buffer that never change, on one device. It has no padding. */
typedef struct td_copy_key {
    td_buffer *buffer;
    const char *data;
    size_t bytes;
    const td_backend_device *device;
} td_copy_key;

td_copies *td_copies_create(td_budget *budget);

/* After the last buffer is released. */
void td_copies_destroy(td_copies *copies);

/* With a reference for the caller, or NULL. */
td_device_memory *td_copies_find(td_copies *copies, td_copy_key key);

/* Retains the memory, if the budget has the room. */
void td_copies_keep(td_copies *copies, td_copy_key key, td_device_memory *memory);

/* Counts, and tells, how often a copy that is not there could have been used; -1 if it is there. */
void td_copies_miss(td_copies *copies, td_copy_key key);
int64_t td_copies_misses(td_copies *copies, td_copy_key key);

/* Drops about this many bytes from a device, least recently used first. False if it had none. */
bool td_copies_evict(td_copies *copies, const td_backend_device *device, size_t bytes);

/* Likewise from all devices, until at most this many are left. */
void td_copies_shrink(td_copies *copies, int64_t bytes);

/* Drops those whose backend's process has ended. */
void td_copies_drop_stale(td_copies *copies);

/* For a buffer whose last reference is gone. */
void td_copies_forget(td_copies *copies, td_buffer *buffer);

int64_t td_copies_bytes(const td_copies *copies);
