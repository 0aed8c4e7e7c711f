#include "client/lib/blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "client/lib/registrar.h"
#include "core/huge_pages.h"
#include "core/memfd.h"
#include "core/spec.h"

/* For lent and spare blocks together. Each takes a descriptor, in the daemon too. */
enum { MOST_BLOCKS = 128, MOST_BYTES = 256 << 20 };

struct td_blocks {
    pthread_mutex_t lock; /* guards the rest, and is held while the daemon registers a block */
    td_registrar registrar;
    td_block *callers;
    td_block *spares; /* the last returned first */
    size_t lent_count, spare_count, bytes;
    bool is_closed;
};

td_blocks *td_blocks_create(const char *path, double timeout_seconds)
{
    td_blocks *blocks = malloc(sizeof *blocks);
    if (blocks) {
        *blocks = (td_blocks){PTHREAD_MUTEX_INITIALIZER};
        td_registrar_init(&blocks->registrar, path, timeout_seconds);
    }
    return blocks;
}

bool td_blocks_may_share(const td_blocks *blocks)
{
    return blocks->registrar.address.sun_family == AF_UNIX;
}

/* Takes `fd`, which may be -1 with errno set. */
static td_code map_block(td_blocks *blocks, int fd, size_t bytes, bool writable, td_block **mapped,
                         td_error *error)
{
    td_block *block = fd >= 0 ? malloc(sizeof *block) : NULL;
    void *data =
        block ? td_map_aligned(fd, bytes, PROT_READ | (writable ? PROT_WRITE : 0)) : MAP_FAILED;
    if (data == MAP_FAILED) {
        const td_code code = errno == EACCES ? TD_PERMISSION_DENIED : TD_RESOURCE_EXHAUSTED;
        td_error_set(error, code, "cannot map %zu bytes: %s", bytes, strerror(errno));
        if (fd >= 0)
            close(fd);
        free(block);
        return code;
    }
    *block = (td_block){data, bytes, blocks, fd, writable};
    *mapped = block;
    return TD_OK;
}

/* Call with the lock held, as for everything down to `unlock`. */
static bool is_registered(const td_block *block)
{
    return block->region && block->connection == block->owner->registrar.connection;
}

static void destroy_block(td_block *block)
{
    if (is_registered(block))
        td_registrar_remove(&block->owner->registrar, block->region);
    munmap(block->data, block->bytes);
    close(block->fd);
    free(block);
}

/* Needs a connection. */
static bool share(td_block *block)
{
    td_registrar *registrar = &block->owner->registrar;
    if (!is_registered(block)) {
        block->region = td_registrar_add(registrar, block->fd);
        block->connection = registrar->connection;
    }
    return block->region != 0;
}

static void drop_oldest_spare(td_blocks *blocks)
{
    td_block *oldest = blocks->spares->prev;
    DL_DELETE(blocks->spares, oldest);
    blocks->spare_count--;
    blocks->bytes -= oldest->bytes;
    destroy_block(oldest);
}

static td_block *take_spare(td_blocks *blocks, size_t bytes)
{
    td_block *block = blocks->spares;
    while (block && (block->bytes < bytes || block->bytes > 2 * bytes))
        block = block->next;
    if (block) {
        DL_DELETE(blocks->spares, block);
        blocks->spare_count--;
    }
    return block;
}

static bool has_room(const td_blocks *blocks, size_t bytes)
{
    return blocks->lent_count + blocks->spare_count < MOST_BLOCKS &&
           blocks->bytes + bytes <= MOST_BYTES;
}

static td_block *make_block(td_blocks *blocks, size_t bytes)
{
    td_block *block;
    while (!has_room(blocks, bytes) && blocks->spares)
        drop_oldest_spare(blocks);
    if (!has_room(blocks, bytes) ||
        map_block(blocks, td_sealed_memfd(bytes), bytes, true, &block, NULL) != TD_OK)
        return NULL;
    td_prefault(block->data, bytes);
    blocks->bytes += bytes;
    return block;
}

static void unlock(td_blocks *blocks)
{
    const bool unused = blocks->is_closed && blocks->lent_count == 0;
    pthread_mutex_unlock(&blocks->lock);
    if (unused)
        free(blocks);
}

bool td_blocks_connect(td_blocks *blocks)
{
    pthread_mutex_lock(&blocks->lock);
    const bool connected = td_registrar_connect(&blocks->registrar);
    unlock(blocks);
    return connected;
}

uint64_t td_blocks_era(td_blocks *blocks, bool anew)
{
    pthread_mutex_lock(&blocks->lock);
    const bool is_known = !anew || td_registrar_connect(&blocks->registrar);
    const uint64_t era =
        is_known ? blocks->registrar.connection + !blocks->registrar.connection : 0;
    unlock(blocks);
    return era;
}

void td_blocks_close(td_blocks *blocks)
{
    pthread_mutex_lock(&blocks->lock);
    blocks->is_closed = true;
    td_registrar_disconnect(&blocks->registrar);
    while (blocks->spares)
        drop_oldest_spare(blocks);
    td_block *block, *next;
    DL_FOREACH_SAFE(blocks->callers, block, next)
        destroy_block(block);
    unlock(blocks);
}

static td_code give_to_caller(td_blocks *blocks, int fd, size_t bytes, bool writable, void **data,
                              td_error *error)
{
    td_block *block;
    TD_TRY(map_block(blocks, fd, bytes, writable, &block, error));
    pthread_mutex_lock(&blocks->lock);
    DL_PREPEND(blocks->callers, block);
    unlock(blocks);
    *data = block->data;
    return TD_OK;
}

td_code td_blocks_allocate(td_blocks *blocks, size_t bytes, void **data, td_error *error)
{
    if (bytes > TD_MAX_BYTES)
        return td_out_of_memory(error);
    bytes += bytes == 0;
    return give_to_caller(blocks, td_sealed_memfd(bytes), bytes, true, data, error);
}

td_code td_blocks_map(td_blocks *blocks, int fd, void **data, size_t *bytes, td_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return td_invalid(error, "fd is %d; it must be of a regular file that is not empty", fd);
    TD_TRY(give_to_caller(blocks, fcntl(fd, F_DUPFD_CLOEXEC, 0), (size_t)status.st_size, false,
                          data, error));
    *bytes = (size_t)status.st_size;
    return TD_OK;
}

void td_blocks_free(td_blocks *blocks, void *data)
{
    td_block *block;
    pthread_mutex_lock(&blocks->lock);
    DL_SEARCH_SCALAR(blocks->callers, block, data, data);
    if (block) {
        DL_DELETE(blocks->callers, block);
        destroy_block(block);
    }
    unlock(blocks);
}

td_extent td_blocks_find(td_blocks *blocks, const void *data, size_t bytes, bool to_write)
{
    td_extent extent = {0};
    pthread_mutex_lock(&blocks->lock);
    for (td_block *block = blocks->callers; block && bytes > 0; block = block->next) {
        const size_t offset = (uintptr_t)data - (uintptr_t)block->data;
        if (offset >= block->bytes)
            continue;
        if (bytes <= block->bytes - offset && (block->writable || !to_write) &&
            td_registrar_connect(&blocks->registrar) && share(block))
            extent = (td_extent){block->region, offset, bytes};
        break;
    }
    unlock(blocks);
    return extent;
}

td_block *td_blocks_lend(td_blocks *blocks, size_t bytes, td_extent *extent)
{
    if (bytes > MOST_BYTES)
        return NULL;
    bytes = td_size_class(bytes);
    pthread_mutex_lock(&blocks->lock);
    td_block *block = NULL;
    if (td_registrar_connect(&blocks->registrar)) {
        block = take_spare(blocks, bytes);
        block = block ? block : make_block(blocks, bytes);
    }
    blocks->lent_count += block != NULL;
    const bool shared = block && share(block);
    if (shared)
        *extent = (td_extent){block->region, 0, block->bytes};
    unlock(blocks);
    if (!shared)
        td_block_return(block, false);
    return shared ? block : NULL;
}

void td_block_return(td_block *block, bool reusable)
{
    if (!block)
        return;
    td_blocks *blocks = block->owner;
    pthread_mutex_lock(&blocks->lock);
    blocks->lent_count--;
    if (reusable && !blocks->is_closed) {
        DL_PREPEND(blocks->spares, block);
        blocks->spare_count++;
    } else {
        blocks->bytes -= block->bytes;
        destroy_block(block);
    }
    unlock(blocks);
}
