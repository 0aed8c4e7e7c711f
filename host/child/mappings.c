#include "host/child/mappings.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <uthash.h> /* which exits for want of memory, and the daemon starts another child */

#include "core/error.h"
#include "host/guard.h"

typedef struct mapping {
    uint64_t id;
    void *data;
    size_t bytes;
    td_guard *guard;
    UT_hash_handle hh;
} mapping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mapping *by_id;

td_code td_map_shared(int fd, size_t bytes, bool writable, void **data, td_error *error)
{
    *data = mmap(NULL, bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
    if (*data == MAP_FAILED)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot map %zu bytes: %s", bytes,
                       strerror(errno));
    madvise(*data, bytes, MADV_DONTFORK);
    madvise(*data, bytes, MADV_DONTDUMP);
    return TD_OK;
}

/* Call with the lock held, as for the next. */
static mapping *find(uint64_t id)
{
    mapping *found;
    HASH_FIND(hh, by_id, &id, sizeof id, found);
    return found;
}

static td_code add(uint64_t id, int fd, size_t bytes, bool writable, td_error *error)
{
    TD_AUTO_FREE mapping *made = malloc(sizeof *made);
    if (!made)
        return td_out_of_memory(error);
    *made = (mapping){id, .bytes = bytes};
    TD_TRY(td_map_shared(fd, bytes, writable, &made->data, error));
    made->guard = td_guard_mapping(made->data, bytes);
    if (!made->guard) {
        munmap(made->data, bytes);
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "a backend can map only %d buffers at once",
                       TD_MOST_GUARDS);
    }
    HASH_ADD(hh, by_id, id, sizeof id, made);
    made = NULL;
    return TD_OK;
}

td_code td_mapping_add(uint64_t id, int fd, size_t bytes, bool writable, td_error *error)
{
    pthread_mutex_lock(&lock);
    const td_code code = find(id) ? TD_OK : add(id, fd, bytes, writable, error);
    pthread_mutex_unlock(&lock);
    return code;
}

void td_mapping_remove(uint64_t id)
{
    pthread_mutex_lock(&lock);
    mapping *found = find(id);
    if (found)
        HASH_DEL(by_id, found);
    pthread_mutex_unlock(&lock);
    if (found) {
        td_guard_release(found->guard);
        munmap(found->data, found->bytes);
    }
    free(found);
}

static const mapping *mapping_of(const td_spot *spot)
{
    pthread_mutex_lock(&lock);
    const mapping *found = find(spot->mapping);
    pthread_mutex_unlock(&lock);
    return found;
}

char *td_spot_address(td_desk *desk, const td_spot *spot)
{
    return (spot->mapping ? (char *)mapping_of(spot)->data : desk->bytes) + spot->offset;
}

td_code td_spot_check_intact(const td_spot *spot, td_error *error)
{
    if (spot->mapping && mapping_of(spot)->guard->tripped)
        return td_fail(error, TD_FAILED_PRECONDITION,
                       "the file of a region was truncated, or could not be read");
    return TD_OK;
}
