#include "daemon/store/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

#include "core/error.h"

enum {
    ALIGNMENT = 64,
    /* From this size a buffer is shared memory, and is kept for reuse: faulting its pages in
     * costs more than any op on it. */
    MAPPED_BYTES = 256 << 10,
    MOST_SPARES = 64,
};

struct td_memory {
    int64_t budget;
    _Atomic int64_t charged; /* spare buffers included */
    void (*on_spare)(void *context);
    void *context;

    pthread_mutex_t lock; /* guards the rest */
    td_buffer *spares;    /* oldest first */
    int spare_count;
    bool trim_is_due, used_since_trim;
};

td_memory *td_memory_create(int64_t budget, void (*on_spare)(void *context), void *context)
{
    td_memory *memory = malloc(sizeof *memory);
    if (memory)
        *memory = (td_memory){budget, 0, on_spare, context, PTHREAD_MUTEX_INITIALIZER};
    return memory;
}

void td_memory_refund(td_memory *memory, size_t bytes)
{
    memory->charged -= (int64_t)bytes;
}

static void destroy_buffer(td_buffer *buffer)
{
    td_memory_refund(buffer->memory, buffer->capacity);
    if (buffer->fd >= 0) {
        munmap(buffer->data, buffer->capacity);
        close(buffer->fd);
    }
    free(buffer);
}

/* Removes the newest spare of this capacity, or for 0 the oldest of any. */
static td_buffer *take_spare(td_memory *memory, size_t capacity)
{
    td_buffer *found = NULL, *spare;
    pthread_mutex_lock(&memory->lock);
    DL_FOREACH(memory->spares, spare)
        if (capacity ? spare->capacity == capacity : !found)
            found = spare;
    if (found) {
        DL_DELETE(memory->spares, found);
        memory->spare_count--;
    }
    pthread_mutex_unlock(&memory->lock);
    return found;
}

static bool drop_spare(td_memory *memory)
{
    td_buffer *spare = take_spare(memory, 0);
    if (spare)
        destroy_buffer(spare);
    return spare != NULL;
}

void td_memory_destroy(td_memory *memory)
{
    while (memory && drop_spare(memory))
        ;
    free(memory);
}

td_code td_memory_charge(td_memory *memory, size_t bytes, td_error *error)
{
    int64_t charged = memory->charged;
    while (bytes <= (size_t)memory->budget) {
        if (charged <= memory->budget - (int64_t)bytes) {
            if (atomic_compare_exchange_weak(&memory->charged, &charged, charged + (int64_t)bytes))
                return TD_OK;
        } else if (drop_spare(memory)) {
            charged = memory->charged;
        } else {
            break;
        }
    }
    return td_fail(error, TD_RESOURCE_EXHAUSTED,
                   "%zu bytes are needed and %" PRId64
                   " are in use; the memory setting allows %" PRId64,
                   bytes, charged, memory->budget);
}

bool td_memory_trim(td_memory *memory)
{
    pthread_mutex_lock(&memory->lock);
    const bool busy = memory->trim_is_due = memory->used_since_trim;
    memory->used_since_trim = false;
    pthread_mutex_unlock(&memory->lock);
    if (!busy) {
        while (drop_spare(memory))
            ;
        malloc_trim(0);
    }
    return busy;
}

/* Sixteen sizes for each power of two, so that similar requests share buffers. */
static size_t mapped_capacity(size_t bytes)
{
    const size_t unit = (size_t)1 << (59 - __builtin_clzll(bytes));
    return (bytes + unit - 1) & -unit;
}

static td_buffer *allocate_mapped(size_t capacity)
{
    td_buffer *buffer = malloc(sizeof *buffer);
    const int fd = buffer ? memfd_create("tensor", MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    if (fd >= 0 && ftruncate(fd, (off_t)capacity) == 0) {
        *buffer = (td_buffer){
            mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0),
            .fd = fd};
        if (buffer->data != MAP_FAILED)
            return buffer;
    }
    const int cause = errno;
    if (fd >= 0)
        close(fd);
    free(buffer);
    errno = cause;
    return NULL;
}

static td_buffer *allocate_on_heap(size_t capacity)
{
    td_buffer *buffer = malloc(sizeof *buffer + ALIGNMENT + capacity);
    if (buffer) {
        char *after = (char *)(buffer + 1);
        *buffer = (td_buffer){after + (-(uintptr_t)after & (ALIGNMENT - 1)), .fd = -1};
    }
    return buffer;
}

td_code td_buffer_create(td_memory *memory, size_t bytes, td_buffer **created, td_error *error)
{
    const bool mapped = bytes >= MAPPED_BYTES;
    const size_t capacity = mapped ? mapped_capacity(bytes) : bytes;
    td_buffer *buffer = mapped ? take_spare(memory, capacity) : NULL;
    if (!buffer) {
        TD_TRY(td_memory_charge(memory, capacity, error));
        buffer = mapped ? allocate_mapped(capacity) : allocate_on_heap(capacity);
    }
    if (!buffer) {
        td_memory_refund(memory, capacity);
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot allocate %zu bytes: %s", bytes,
                       strerror(errno));
    }
    buffer->memory = memory;
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    buffer->references = 1;
    *created = buffer;
    return TD_OK;
}

td_buffer *td_buffer_retain(td_buffer *buffer)
{
    buffer->references++;
    return buffer;
}

void td_buffer_release(td_buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;
    if (buffer->fd < 0) {
        destroy_buffer(buffer);
        return;
    }
    td_memory *memory = buffer->memory;
    pthread_mutex_lock(&memory->lock);
    DL_APPEND(memory->spares, buffer);
    const bool too_many = ++memory->spare_count > MOST_SPARES, is_first = !memory->trim_is_due;
    memory->trim_is_due = memory->used_since_trim = true;
    pthread_mutex_unlock(&memory->lock);
    if (too_many)
        drop_spare(memory);
    if (is_first)
        memory->on_spare(memory->context);
}
