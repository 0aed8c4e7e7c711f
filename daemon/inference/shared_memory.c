/* System shared memory: names for parts of POSIX objects, which the store maps and guards.
 *
 * The daemon opens an object by a name that a client gives, so it does that only for a peer on a
 * unix socket, and only if the peer's user owns the object. Everything here runs on the poller. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "core/error.h"
#include "daemon/inference/methods.h"

typedef Inference__SystemSharedMemoryRegisterRequest pb_register;
typedef Inference__SystemSharedMemoryStatusResponse pb_status;

typedef struct label {
    td_identity owner;
    char name[NAME_MAX + 1];
} label;

typedef struct td_named_region {
    label label;
    char key[NAME_MAX + 2];
    td_extent extent;
    UT_hash_handle hh;
} named_region;

static td_code check_local(td_identity caller, td_error *error)
{
    return caller.kind == TD_LOCAL_USER
               ? TD_OK
               : td_fail(error, TD_PERMISSION_DENIED,
                         "shared memory is only for callers on the daemon's unix socket");
}

static size_t label_bytes(const label *l)
{
    return offsetof(label, name) + strlen(l->name);
}

static named_region *find(const td_engine *engine, td_identity owner, const char *name)
{
    label wanted = {owner};
    named_region *found = NULL;
    if (memccpy(wanted.name, name, 0, sizeof wanted.name))
        HASH_FIND(hh, engine->inference->regions, &wanted, label_bytes(&wanted), found);
    return found;
}

static td_code not_registered(const char *name, td_error *error)
{
    return td_fail(error, TD_NOT_FOUND, "this user has registered no shared memory region %s",
                   td_quote(name).text);
}

td_code td_find_registered(td_engine *engine, td_identity caller, const char *name, int64_t offset,
                           int64_t bytes, td_extent *extent, td_error *error)
{
    TD_TRY(check_local(caller, error));
    const named_region *region = find(engine, caller, name);
    if (!region)
        return not_registered(name, error);
    const int64_t size = (int64_t)region->extent.length;
    if (offset < 0 || bytes < 0 || offset > size || bytes > size - offset)
        return td_invalid(error,
                          "shared_memory_offset is %" PRId64 " and shared_memory_byte_size %" PRId64
                          "; the region %s has %" PRId64 " bytes",
                          offset, bytes, td_quote(name).text, size);
    *extent = (td_extent){region->extent.region, region->extent.offset + (uint64_t)offset,
                          (uint64_t)bytes};
    return TD_OK;
}

static td_code check_object(int fd, uid_t user, const pb_register *asked, td_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_uid != user)
        return td_fail(error, TD_PERMISSION_DENIED, "the object %s is not the caller's own",
                       td_quote(asked->key).text);
    const uint64_t size = (uint64_t)status.st_size;
    if (asked->offset > size || asked->byte_size > size - asked->offset)
        return td_invalid(error,
                          "offset is %" PRIu64 " and byte_size %" PRIu64
                          "; the object %s has %" PRIu64 " bytes",
                          asked->offset, asked->byte_size, td_quote(asked->key).text, size);
    return TD_OK;
}

static td_code open_object(uid_t user, const pb_register *asked, int *opened, td_error *error)
{
    const char *file = asked->key + (*asked->key == '/');
    if (!*file || strchr(file, '/') || strlen(file) > NAME_MAX)
        return td_invalid(error, "key is %s; it must be a name for shm_open, not a path",
                          td_quote(asked->key).text);
    /* It follows no link, and must not wait for a FIFO. Inputs need only be readable. */
    int fd = shm_open(file, O_RDWR | O_NONBLOCK, 0);
    if (fd < 0 && errno == EACCES)
        fd = shm_open(file, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0 && errno == EACCES)
        return td_fail(error, TD_PERMISSION_DENIED,
                       "the daemon runs as uid %u, which may not open %s: clients often create "
                       "objects with mode 0600. Give that user access, or run both as one user",
                       (unsigned)geteuid(), td_quote(asked->key).text);
    if (fd < 0)
        return td_fail(error, TD_NOT_FOUND, "cannot open the shared memory object %s: %s",
                       td_quote(asked->key).text, strerror(errno));
    const td_code code = check_object(fd, user, asked, error);
    if (code == TD_OK)
        *opened = fd;
    else
        close(fd);
    return code;
}

/* Requests that use it hold its mapping until they end. */
static void forget(td_engine *engine, named_region *region)
{
    if (region->hh.tbl)
        HASH_DEL(engine->inference->regions, region);
    td_regions_close(engine->memory.regions, region, 0);
    free(region);
}

static td_code map_region(td_engine *engine, const pb_register *asked, named_region *region,
                          td_error *error)
{
    const td_identity owner = region->label.owner;
    int fd;
    TD_TRY(open_object(owner.uid, asked, &fd, error));
    TD_TRY(
        td_regions_open(engine->memory.regions, owner, region, fd, &region->extent.region, error));
    snprintf(region->key, sizeof region->key, "%s", asked->key);
    snprintf(region->label.name, sizeof region->label.name, "%s", asked->name);
    HASH_ADD(hh, engine->inference->regions, label, label_bytes(&region->label), region);
    return region->hh.tbl ? TD_OK : td_out_of_memory(error);
}

static td_code register_region(td_inquiry *q, td_error *error)
{
    const pb_register *asked = q->asked;
    TD_TRY(check_local(q->caller, error));
    if (!*asked->name || strlen(asked->name) > NAME_MAX)
        return td_invalid(error, "name is %s; it must have 1 to %d bytes",
                          td_quote(asked->name).text, NAME_MAX);
    if (find(q->engine, q->caller, asked->name))
        return td_fail(error, TD_ALREADY_EXISTS,
                       "the shared memory region %s is already registered",
                       td_quote(asked->name).text);
    named_region *region = malloc(sizeof *region);
    if (!region)
        return td_out_of_memory(error);
    *region = (named_region){{q->caller}, .extent = {0, asked->offset, asked->byte_size}};
    const td_code code = map_region(q->engine, asked, region, error);
    if (code != TD_OK)
        forget(q->engine, region);
    return code;
}

static bool is_meant(const td_inquiry *q, const named_region *region, const char *name)
{
    return td_same_identity(region->label.owner, q->caller) &&
           (!*name || strcmp(region->label.name, name) == 0);
}

/* It succeeds for any caller and name, since clients clear all regions before they start. */
static td_code unregister_regions(td_inquiry *q, td_error *error)
{
    (void)error;
    const Inference__SystemSharedMemoryUnregisterRequest *asked = q->asked;
    for (named_region *region = q->engine->inference->regions, *next; region; region = next) {
        next = region->hh.next;
        if (is_meant(q, region, asked->name))
            forget(q->engine, region);
    }
    return TD_OK;
}

void td_unregister_all(td_engine *engine)
{
    while (engine->inference->regions)
        forget(engine, engine->inference->regions);
}

static td_code list_regions(td_inquiry *q, td_error *error)
{
    const Inference__SystemSharedMemoryStatusRequest *asked = q->asked;
    named_region *region = q->engine->inference->regions;
    pb_status *answer = q->answer;
    answer->regions = td_arena_messages(
        &q->arena, &inference__system_shared_memory_status_response__regions_entry__descriptor,
        HASH_COUNT(region));
    for (; region; region = region->hh.next) {
        if (!is_meant(q, region, asked->name))
            continue;
        Inference__SystemSharedMemoryStatusResponse__RegionStatus *status = td_arena_message(
            &q->arena, &inference__system_shared_memory_status_response__region_status__descriptor);
        if (q->arena.failed)
            return td_out_of_memory(error);
        status->name = answer->regions[answer->n_regions]->key = region->label.name;
        status->key = region->key;
        status->offset = region->extent.offset;
        status->byte_size = region->extent.length;
        answer->regions[answer->n_regions++]->value = status;
    }
    return *asked->name && answer->n_regions == 0 ? not_registered(asked->name, error) : TD_OK;
}

static td_code have_none(td_inquiry *q, td_error *error)
{
    (void)q;
    (void)error;
    return TD_OK;
}

TD_INQUIRY(region_status, "SystemSharedMemoryStatus", system_shared_memory_status, list_regions);
TD_INQUIRY(region_register, "SystemSharedMemoryRegister", system_shared_memory_register,
           register_region);
TD_INQUIRY(region_unregister, "SystemSharedMemoryUnregister", system_shared_memory_unregister,
           unregister_regions);
TD_INQUIRY(cuda_status, "CudaSharedMemoryStatus", cuda_shared_memory_status, have_none);
TD_INQUIRY(cuda_unregister, "CudaSharedMemoryUnregister", cuda_shared_memory_unregister, have_none);
