/* The memory budget, and the buffers that hold tensors. Everything here is thread-safe. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tensord/status.h>

typedef struct td_memory td_memory;

/* `on_spare` is called, from any thread, when there is first something for td_memory_trim to do. */
td_memory *td_memory_create(int64_t budget, void (*on_spare)(void *context), void *context);

/* After the last buffer is released. */
void td_memory_destroy(td_memory *memory);

/* Counts memory that is held elsewhere against the budget. */
td_code td_memory_charge(td_memory *memory, size_t bytes, td_error *error);
void td_memory_refund(td_memory *memory, size_t bytes);

/* Gives spare buffers back to the system, unless one has been used since the last call. Returns
 * whether to call again later. */
bool td_memory_trim(td_memory *memory);

/* A counted handle on bytes aligned to 64. */
typedef struct td_buffer {
    void *data;
    size_t bytes;
    int fd; /* of shared memory that holds the data at `offset`; -1 for the heap */
    size_t offset;

    td_memory *memory;
    size_t capacity;
    atomic_int references;
    struct td_buffer *prev, *next; /* among the spare ones */
} td_buffer;

/* The contents may be an earlier request's: write every byte before any is sent. */
td_code td_buffer_create(td_memory *memory, size_t bytes, td_buffer **buffer, td_error *error);

td_buffer *td_buffer_retain(td_buffer *buffer);

/* Takes NULL too. */
void td_buffer_release(td_buffer *buffer);
