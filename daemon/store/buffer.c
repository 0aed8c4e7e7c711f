#include "daemon/store/buffer.h"

#include <pthread.h>
#include <utlist.h>

#include "core/error.h"
#include "core/memfd.h"
#include "daemon/store/copies.h"

enum {
    ALIGNMENT = 64,
    /* From this size a buffer is shared memory, and is kept for reuse: faulting its pages in
     * costs more than any op on it. */
    MAPPED_BYTES = 256 << 10,
    MOST_SPARES = 256,
    HEAP_OVERHEAD = sizeof(td_buffer) + ALIGNMENT,
};

typedef struct mapped {
    td_buffer buffer;
    td_buffers *pool;
    int64_t spare_since_ns;
    struct mapped *prev, *next;
} mapped;

struct td_buffers {
    td_budget *budget;
    td_copies *copies;
    td_alarm *alarm;

    pthread_mutex_t lock; /* guards every change to the rest */
    mapped *spares;       /* newest first */
    atomic_int spare_count;
    _Atomic int64_t spare_bytes;
    _Atomic int64_t descriptors;
};

td_buffer *td_buffer_retain(td_buffer *buffer)
{
    buffer->references++;
    return buffer;
}

void td_buffer_release(td_buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;
    if (buffer->copied_in)
        td_copies_forget(buffer->copied_in, buffer);
    buffer->destroy(buffer);
}

int64_t td_descriptor_allowance(void)
{
    return sysconf(_SC_OPEN_MAX) / 4;
}

td_buffers *td_buffers_create(td_budget *budget, td_copies *copies, td_alarm *alarm)
{
    td_buffers *pool = malloc(sizeof *pool);
    if (pool)
        *pool = (td_buffers){budget, copies, alarm, PTHREAD_MUTEX_INITIALIZER};
    return pool;
}

/* Call with the lock held. */
static void unlist(td_buffers *pool, mapped *spare)
{
    DL_DELETE(pool->spares, spare);
    pool->spare_count--;
    pool->spare_bytes -= (int64_t)spare->buffer.capacity;
}

/* -1 once the pool has had its allowance: a buffer can do without, but a connection cannot. */
static int open_memfd(td_buffers *pool, size_t capacity)
{
    const int fd = pool->descriptors++ < td_descriptor_allowance() ? td_sealed_memfd(capacity) : -1;
    pool->descriptors -= fd < 0;
    return fd;
}

static void close_memfd(td_buffers *pool, int fd)
{
    if (fd >= 0) {
        td_unshare(fd);
        close(fd);
        pool->descriptors--;
    }
}

/* Frees the oldest spare, if it has been one since before that time. */
static bool drop_oldest(td_buffers *pool, int64_t before_ns)
{
    pthread_mutex_lock(&pool->lock);
    mapped *oldest = pool->spares ? pool->spares->prev : NULL;
    const bool dropped = oldest && oldest->spare_since_ns <= before_ns;
    if (dropped)
        unlist(pool, oldest);
    else if (oldest)
        td_alarm_set(pool->alarm, oldest->spare_since_ns + TD_IDLE_NS);
    pthread_mutex_unlock(&pool->lock);
    if (dropped) {
        munmap(oldest->buffer.data, oldest->buffer.capacity);
        close_memfd(pool, oldest->buffer.fd);
        free(oldest);
    }
    return dropped;
}

void td_buffers_make_room(td_buffers *pool, size_t bytes)
{
    if (bytes <= TD_SMALL_BYTES) /* it may be for the poller, and unmapping is slow */
        return;
    const int64_t room = td_budget_room_for_spares(pool->budget);
    while (pool->spare_count > 0 && (pool->spare_count > MOST_SPARES ||
                                     pool->spare_bytes + td_copies_bytes(pool->copies) > room))
        drop_oldest(pool, INT64_MAX);
    td_copies_shrink(pool->copies, room);
}

void td_buffers_tidy(td_buffers *pool, int64_t now_ns)
{
    while (drop_oldest(pool, now_ns - TD_IDLE_NS))
        ;
}

int64_t td_buffers_spare_bytes(const td_buffers *pool)
{
    return pool->spare_bytes;
}

void td_buffers_destroy(td_buffers *pool)
{
    if (pool)
        td_buffers_tidy(pool, INT64_MAX);
    free(pool);
}

int64_t td_buffer_cost(size_t bytes)
{
    if (bytes < MAPPED_BYTES)
        return (int64_t)bytes + HEAP_OVERHEAD;
    return (int64_t)td_size_class(bytes);
}

/* Even one that is too large to keep: unmapping it could hold up the poller. */
static void keep_as_spare(td_buffer *buffer)
{
    mapped *spare = TD_CONTAINER_OF(buffer, mapped, buffer);
    td_buffers *pool = spare->pool;
    td_charge charge = buffer->charge;
    const int64_t now = spare->spare_since_ns = td_now_ns();
    pthread_mutex_lock(&pool->lock);
    DL_PREPEND(pool->spares, spare);
    pool->spare_count++;
    pool->spare_bytes += (int64_t)buffer->capacity;
    pthread_mutex_unlock(&pool->lock);
    td_alarm_set(pool->alarm, now + TD_IDLE_NS);
    td_charge_release(&charge);
}

static td_buffer *reuse(td_buffers *pool, size_t capacity)
{
    mapped *spare;
    pthread_mutex_lock(&pool->lock);
    DL_SEARCH_SCALAR(pool->spares, spare, buffer.capacity, capacity);
    if (spare)
        unlist(pool, spare);
    pthread_mutex_unlock(&pool->lock);
    return spare ? &spare->buffer : NULL;
}

static td_buffer *allocate_mapped(td_buffers *pool, size_t capacity)
{
    mapped *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    const int fd = open_memfd(pool, capacity);
    void *data = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                      fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
    *made = (mapped){{data, capacity, fd, .destroy = keep_as_spare}, pool};
    if (data != MAP_FAILED)
        return &made->buffer;
    close_memfd(pool, fd);
    free(made);
    return NULL;
}

static void free_from_heap(td_buffer *buffer)
{
    td_charge_release(&buffer->charge);
    free(buffer);
}

static td_buffer *allocate_on_heap(size_t capacity)
{
    td_buffer *buffer = malloc(HEAP_OVERHEAD + capacity);
    if (buffer) {
        char *after = (char *)(buffer + 1);
        *buffer = (td_buffer){after + (-(uintptr_t)after & (ALIGNMENT - 1)), capacity, -1,
                              .destroy = free_from_heap};
    }
    return buffer;
}

td_code td_buffer_create(td_buffers *pool, size_t bytes, td_charge *funds, td_buffer **created,
                         td_error *error)
{
    const int64_t cost = td_buffer_cost(bytes);
    td_buffer *buffer = bytes >= MAPPED_BYTES ? reuse(pool, (size_t)cost) : NULL;
    if (!buffer) {
        td_buffers_make_room(pool, bytes);
        buffer =
            bytes >= MAPPED_BYTES ? allocate_mapped(pool, (size_t)cost) : allocate_on_heap(bytes);
    }
    if (!buffer)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "the system has no memory for %zu bytes",
                       bytes);
    buffer->references = 1;
    buffer->charge = td_charge_split(funds, cost);
    *created = buffer;
    return TD_OK;
}
