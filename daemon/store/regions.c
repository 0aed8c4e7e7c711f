#include "daemon/store/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "core/error.h"
#include "daemon/backends/operands.h"
#include "host/guard.h"

/* Files on disk take only address space, and one identity gets this much of it. */
static const int64_t most_file_bytes = INT64_C(1) << 40;

struct td_region {
    td_buffer buffer;
    td_regions *regions;
    uint64_t id; /* random, so that no id from before a restart names anything */
    td_identity owner;
    bool in_memory, sealed, writable;
    td_guard *guard;

    /* Under the lock. */
    const void *registrar; /* NULL once closed */
    bool warm;             /* its pages stay mapped between requests */
    int64_t last_used_ns;
    UT_hash_handle hh;
};

struct td_regions {
    const td_settings *settings;
    td_alarm *alarm;

    pthread_mutex_t lock;
    td_region *by_id; /* closed ones too, for as long as they are mapped */
    int64_t warm_bytes;
};

td_regions *td_regions_create(const td_settings *settings, td_alarm *alarm)
{
    td_regions *regions = malloc(sizeof *regions);
    if (regions)
        *regions = (td_regions){settings, alarm, PTHREAD_MUTEX_INITIALIZER};
    return regions;
}

void td_regions_destroy(td_regions *regions)
{
    free(regions);
}

/* Call with the lock held. */
static void set_warm(td_region *region, bool warm)
{
    region->regions->warm_bytes += (warm - region->warm) * (int64_t)region->buffer.capacity;
    region->warm = warm;
}

static void destroy_region(td_buffer *buffer)
{
    td_region *region = TD_CONTAINER_OF(buffer, td_region, buffer);
    pthread_mutex_lock(&region->regions->lock);
    set_warm(region, false);
    if (region->hh.tbl)
        HASH_DEL(region->regions->by_id, region);
    pthread_mutex_unlock(&region->regions->lock);
    if (region->guard)
        td_guard_release(region->guard);
    if (buffer->data)
        munmap(buffer->data, buffer->capacity);
    td_unshare(buffer->fd);
    close(buffer->fd);
    free(region);
}

static td_code inspect(td_region *region, td_error *error)
{
    struct stat status;
    const int fd = region->buffer.fd, seals = fcntl(fd, F_GET_SEALS);
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return td_invalid(error, "the descriptor must be of a regular file that is not empty");
    region->buffer.capacity = (size_t)status.st_size;
    region->in_memory = seals >= 0;
    region->sealed = region->in_memory && (seals & F_SEAL_SHRINK);
    region->writable = region->in_memory && !(seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) &&
                       (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR;
    return TD_OK;
}

/* Call with the lock held. Touching a hole in memory allocates it, so its size is bounded. */
static td_code check_limits(const td_regions *regions, const td_region *added, td_error *error)
{
    const td_settings *settings = regions->settings;
    if (HASH_COUNT(regions->by_id) >= td_descriptor_allowance())
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "there are %u regions, a quarter of the daemon's limit on open files",
                       HASH_COUNT(regions->by_id));
    int64_t count = 0, bytes = 0;
    for (const td_region *each = regions->by_id; each; each = each->hh.next) {
        if (td_same_identity(each->owner, added->owner)) {
            count++;
            bytes += each->in_memory == added->in_memory ? (int64_t)each->buffer.capacity : 0;
        }
    }
    if (count >= settings->max_regions)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "this user has %" PRId64 " regions, which is all that max-regions allows",
                       count);
    const int64_t most = added->in_memory ? settings->max_shared : most_file_bytes;
    if ((int64_t)added->buffer.capacity > most - bytes)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the region has %zu bytes and this user's others %" PRId64
                       "; %s allows %" PRId64,
                       added->buffer.capacity, bytes,
                       added->in_memory ? "max-shared" : "the limit on files", most);
    return TD_OK;
}

static td_code enlist(td_regions *regions, td_region *region, td_error *error)
{
    while (region->id == 0)
        if (getrandom(&region->id, sizeof region->id, 0) < 0 && errno != EINTR)
            return td_fail(error, TD_INTERNAL, "getrandom: %s", strerror(errno));
    pthread_mutex_lock(&regions->lock);
    const td_code code = check_limits(regions, region, error);
    if (code == TD_OK)
        HASH_ADD(hh, regions->by_id, id, sizeof region->id, region);
    pthread_mutex_unlock(&regions->lock);
    return code != TD_OK || region->hh.tbl ? code : td_out_of_memory(error);
}

static td_code open_region(td_regions *regions, td_region *region, td_error *error)
{
    td_buffer *buffer = &region->buffer;
    TD_TRY(inspect(region, error));
    TD_TRY(enlist(regions, region, error));
    void *data = mmap(NULL, buffer->capacity, PROT_READ | (region->writable ? PROT_WRITE : 0),
                      MAP_SHARED, buffer->fd, 0);
    if (data == MAP_FAILED && errno == ENOMEM)
        return td_out_of_memory(error);
    if (data == MAP_FAILED)
        return td_invalid(error, "cannot map the descriptor: %s", strerror(errno));
    buffer->data = data;

    /* Sealed ones too: a hole punched in huge pages may not be filled again. */
    region->guard = td_guard_mapping(data, buffer->capacity);
    if (!region->guard)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "the daemon can map only %d regions in all",
                       TD_MOST_GUARDS);
    return TD_OK;
}

td_code td_regions_open(td_regions *regions, td_identity owner, const void *registrar, int fd,
                        uint64_t *id, td_error *error)
{
    td_region *region = malloc(sizeof *region);
    if (!region) {
        close(fd);
        return td_out_of_memory(error);
    }
    *region = (td_region){{.fd = fd, .references = 1, destroy_region}, regions, .owner = owner};
    const td_code code = open_region(regions, region, error);
    if (code != TD_OK) {
        td_buffer_release(&region->buffer);
        return code;
    }
    pthread_mutex_lock(&regions->lock);
    region->registrar = registrar;
    *id = region->id;
    pthread_mutex_unlock(&regions->lock);
    return TD_OK;
}

static bool close_one(td_regions *regions, const void *registrar, uint64_t id)
{
    pthread_mutex_lock(&regions->lock);
    td_region *region = regions->by_id;
    while (region && (region->registrar != registrar || (id && region->id != id)))
        region = region->hh.next;
    if (region)
        region->registrar = NULL;
    pthread_mutex_unlock(&regions->lock);
    if (region)
        td_buffer_release(&region->buffer);
    return region != NULL;
}

void td_regions_close(td_regions *regions, const void *registrar, uint64_t id)
{
    while (close_one(regions, registrar, id) && id == 0)
        ;
}

static td_code check_extent(const td_region *region, td_extent extent, bool to_write,
                            td_error *error)
{
    const size_t size = region->buffer.capacity;
    if (extent.offset > size || extent.length > size - extent.offset)
        return td_fail(error, TD_OUT_OF_RANGE,
                       "offset is %" PRIu64 " and length %" PRIu64 "; the region has %zu bytes",
                       extent.offset, extent.length, size);
    if (to_write && !region->writable)
        return td_fail(error, TD_PERMISSION_DENIED,
                       "the region is read-only; outputs need memory that is open for writing");
    return td_region_check_intact(region, extent, error);
}

td_code td_region_enter(td_regions *regions, td_identity caller, td_extent extent, bool to_write,
                        td_region **entered, td_error *error)
{
    td_region *region;
    pthread_mutex_lock(&regions->lock);
    HASH_FIND(hh, regions->by_id, &extent.region, sizeof extent.region, region);
    const bool found = region && region->registrar && td_same_identity(region->owner, caller);
    if (found)
        td_buffer_retain(&region->buffer);
    pthread_mutex_unlock(&regions->lock);
    if (!found)
        return td_fail(error, TD_NOT_FOUND,
                       "region is %" PRIu64 "; this caller has no such region. One lasts only as "
                       "long as the connection that registered it",
                       extent.region);

    const td_code code = check_extent(region, extent, to_write, error);
    if (code == TD_OK)
        *entered = region;
    else
        td_buffer_release(&region->buffer);
    return code;
}

static void unmap_pages(td_region *region, size_t offset, size_t length)
{
    const size_t before = offset % (size_t)getpagesize();
    madvise(region->buffer.data + offset - before, length + before, MADV_DONTNEED);
}

/* The pages are the client's, but they show in the daemon's resident size while they are mapped. */
void td_region_leave(td_region *region, td_extent extent)
{
    td_regions *regions = region->regions;
    const int64_t now = td_now_ns();
    pthread_mutex_lock(&regions->lock);
    if ((int64_t)region->buffer.capacity <= regions->settings->memory / 8 - regions->warm_bytes)
        set_warm(region, true);
    region->last_used_ns = now;
    const bool warm = region->warm;
    pthread_mutex_unlock(&regions->lock);
    if (warm)
        td_alarm_set(regions->alarm, now + TD_IDLE_NS);
    else
        unmap_pages(region, extent.offset, extent.length);
    td_buffer_release(&region->buffer);
}

void td_regions_tidy(td_regions *regions, int64_t now_ns)
{
    for (bool more = true; more;) {
        pthread_mutex_lock(&regions->lock);
        td_region *region = regions->by_id;
        for (; region; region = region->hh.next) {
            if (!region->warm || !region->registrar)
                continue;
            if (region->last_used_ns + TD_IDLE_NS <= now_ns)
                break;
            td_alarm_set(regions->alarm, region->last_used_ns + TD_IDLE_NS);
        }
        more = region != NULL;
        if (more) {
            set_warm(region, false);
            td_buffer_retain(&region->buffer);
        }
        pthread_mutex_unlock(&regions->lock);
        if (more) {
            unmap_pages(region, 0, region->buffer.capacity);
            td_buffer_release(&region->buffer);
        }
    }
}

td_buffer *td_region_buffer(td_region *region)
{
    return &region->buffer;
}

bool td_region_may_block(const td_region *region)
{
    return !region->in_memory;
}

/* A file that is cut within its last page raises no signal, so the size is checked as well. */
td_code td_region_check_intact(const td_region *region, td_extent extent, td_error *error)
{
    struct stat status;
    if (region->guard->tripped ||
        (!region->sealed && (fstat(region->buffer.fd, &status) != 0 ||
                             (uint64_t)status.st_size < extent.offset + extent.length)))
        return td_fail(error, TD_FAILED_PRECONDITION,
                       "the file of region %" PRIu64 " was truncated, or could not be read",
                       region->id);
    return TD_OK;
}
