#include "daemon/store/copies.h"

#include <pthread.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#include "core/util.h"

enum { MOST_ENTRIES = 1 << 14 };

typedef struct td_copy {
    td_copy_key key;
    td_device_memory *memory; /* NULL in an entry that only counts misses */
    int64_t misses;
    UT_hash_handle hh;
    struct td_copy *older, *newer;
    struct td_copy *prev, *next; /* of the same buffer */
} td_copy;

struct td_copies {
    td_budget *budget;
    pthread_mutex_t lock; /* guards every change to the rest, and to buffers' lists of copies */
    td_copy *by_key;
    td_copy *oldest;
    _Atomic int64_t bytes;
};

td_copies *td_copies_create(td_budget *budget)
{
    td_copies *copies = malloc(sizeof *copies);
    if (copies)
        *copies = (td_copies){budget, PTHREAD_MUTEX_INITIALIZER};
    return copies;
}

void td_copies_destroy(td_copies *copies)
{
    free(copies);
}

/* Call with the lock held, as for everything down to `use`. */
static void discard(td_copies *copies, td_copy *copy)
{
    HASH_DEL(copies->by_key, copy); // NOLINT(clang-analyzer-core.NullDereference): it is there
    DL_DELETE2(copies->oldest, copy, older, newer);
    DL_DELETE(copy->key.buffer->copies, copy);
    copies->bytes -= copy->memory ? (int64_t)copy->key.bytes : 0;
    td_device_memory_release(copy->memory);
    free(copy);
}

/* A NULL device stands for all. */
static void shrink(td_copies *copies, const td_backend_device *device, int64_t bytes)
{
    for (td_copy *copy = copies->oldest, *newer; copy && copies->bytes > bytes; copy = newer) {
        newer = copy->newer;
        if (copy->memory && (!device || copy->key.device == device))
            discard(copies, copy);
    }
}

static td_copy *look_up(td_copies *copies, td_copy_key key)
{
    td_copy *copy;
    HASH_FIND(hh, copies->by_key, &key, sizeof key, copy);
    if (!copy || !copy->memory || !td_device_memory_is_stale(copy->memory))
        return copy;
    discard(copies, copy);
    return NULL;
}

static td_copy *add(td_copies *copies, td_copy_key key)
{
    if (HASH_COUNT(copies->by_key) == MOST_ENTRIES)
        discard(copies, copies->oldest);
    td_copy *copy = calloc(1, sizeof *copy);
    if (!copy)
        return NULL;
    copy->key = key;
    HASH_ADD(hh, copies->by_key, key, sizeof key, copy);
    if (!copy->hh.tbl) {
        free(copy);
        return NULL;
    }
    DL_APPEND(key.buffer->copies, copy);
    key.buffer->copied_in = copies;
    return copy;
}

/* Finds or makes an entry, which becomes the newest. NULL if out of memory. */
static td_copy *use(td_copies *copies, td_copy_key key)
{
    td_copy *copy = look_up(copies, key);
    if (copy)
        DL_DELETE2(copies->oldest, copy, older, newer);
    else
        copy = add(copies, key);
    if (copy)
        DL_APPEND2(copies->oldest, copy, older, newer);
    return copy;
}

td_device_memory *td_copies_find(td_copies *copies, td_copy_key key)
{
    pthread_mutex_lock(&copies->lock);
    const td_copy *copy = use(copies, key);
    td_device_memory *memory = copy && copy->memory ? td_device_memory_retain(copy->memory) : NULL;
    pthread_mutex_unlock(&copies->lock);
    return memory;
}

void td_copies_keep(td_copies *copies, td_copy_key key, td_device_memory *memory)
{
    const int64_t room = td_budget_room_for_spares(copies->budget);
    pthread_mutex_lock(&copies->lock);
    td_copy *copy = use(copies, key);
    if (copy)
        copy->misses = 0;
    if (copy && !copy->memory && (int64_t)key.bytes <= room) {
        copy->memory = td_device_memory_retain(memory);
        copies->bytes += (int64_t)key.bytes;
        shrink(copies, NULL, room);
    }
    pthread_mutex_unlock(&copies->lock);
}

void td_copies_miss(td_copies *copies, td_copy_key key)
{
    pthread_mutex_lock(&copies->lock);
    td_copy *copy = use(copies, key);
    if (copy)
        copy->misses++;
    pthread_mutex_unlock(&copies->lock);
}

int64_t td_copies_misses(td_copies *copies, td_copy_key key)
{
    pthread_mutex_lock(&copies->lock);
    const td_copy *copy = look_up(copies, key);
    const int64_t misses = !copy ? 0 : copy->memory ? -1 : copy->misses;
    pthread_mutex_unlock(&copies->lock);
    return misses;
}

bool td_copies_evict(td_copies *copies, const td_backend_device *device, size_t bytes)
{
    pthread_mutex_lock(&copies->lock);
    const int64_t before = copies->bytes;
    shrink(copies, device, before - (int64_t)bytes);
    const bool dropped = copies->bytes < before;
    pthread_mutex_unlock(&copies->lock);
    return dropped;
}

void td_copies_shrink(td_copies *copies, int64_t bytes)
{
    if (copies->bytes <= td_max(bytes, 0))
        return;
    pthread_mutex_lock(&copies->lock);
    shrink(copies, NULL, bytes);
    pthread_mutex_unlock(&copies->lock);
}

void td_copies_drop_stale(td_copies *copies)
{
    td_copy *copy, *newer;
    pthread_mutex_lock(&copies->lock);
    DL_FOREACH_SAFE2(copies->oldest, copy, newer, newer)
    if (copy->memory && td_device_memory_is_stale(copy->memory))
        discard(copies, copy);
    pthread_mutex_unlock(&copies->lock);
}

void td_copies_forget(td_copies *copies, td_buffer *buffer)
{
    pthread_mutex_lock(&copies->lock);
    while (buffer->copies)
        discard(copies, buffer->copies);
    buffer->copied_in = NULL;
    pthread_mutex_unlock(&copies->lock);
}

int64_t td_copies_bytes(const td_copies *copies)
{
    return copies->bytes;
}
