/* The buffers that hold tensors, and the pool that recycles large ones. Thread-safe. */
#pragma once

#include "daemon/store/budget.h"

/* A counted handle on bytes aligned to 64. */
typedef struct td_buffer td_buffer;
struct td_buffer {
    char *data;
    size_t capacity;
    int fd; /* maps the data from its start, so another process can too; or -1 */
    atomic_int references;
    void (*destroy)(td_buffer *buffer);
    td_charge charge;

    /* For copies.c. */
    struct td_copies *copied_in; /* NULL unless it has had a copy */
    struct td_copy *copies;
};

td_buffer *td_buffer_retain(td_buffer *buffer);

/* Takes NULL too. */
void td_buffer_release(td_buffer *buffer);

/* How many descriptors the pool may hold, and the regions again. The rest are for connections. */
int64_t td_descriptor_allowance(void);

typedef struct td_buffers td_buffers;

td_buffers *td_buffers_create(td_budget *budget, struct td_copies *copies, td_alarm *alarm);

/* After the last buffer is released. */
void td_buffers_destroy(td_buffers *pool);

/* What a buffer for this many bytes takes of the budget. */
int64_t td_buffer_cost(size_t bytes);

/* Pays from `funds`, which must cover the cost. The contents may be an earlier request's: write
 * every byte before any is sent. */
td_code td_buffer_create(td_buffers *pool, size_t bytes, td_charge *funds, td_buffer **buffer,
                         td_error *error);

/* Before allocating: drops spare buffers, and then device copies, until the rest fit beside what
 * the budget holds. */
void td_buffers_make_room(td_buffers *pool, size_t bytes);

/* Gives back those that have lain unused. */
void td_buffers_tidy(td_buffers *pool, int64_t now_ns);

int64_t td_buffers_spare_bytes(const td_buffers *pool);
