#include "models/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"

static td_code no_room(size_t size, td_error *error)
{
    return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot hold %zu bytes: %m", size);
}

/* Pages that are never written cost nothing, so the capacity is generous. */
static td_code grow(td_snapshot *snapshot, size_t size, td_error *error)
{
    const size_t capacity = size + size / 2 + (64 << 10);
    const int fd =
        snapshot->bytes ? snapshot->fd : memfd_create("model", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *bytes = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, (off_t)capacity) == 0)
        bytes = snapshot->bytes
                    ? mremap(snapshot->bytes, snapshot->capacity, capacity, MREMAP_MAYMOVE)
                    : mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) {
        const td_code code = no_room(size, error);
        if (!snapshot->bytes && fd >= 0)
            close(fd);
        return code;
    }
    *snapshot = (td_snapshot){snapshot->limit, fd, bytes, snapshot->size, capacity};
    return TD_OK;
}

td_code td_snapshot_extend(td_snapshot *snapshot, size_t size, uint8_t **added, td_error *error)
{
    if (size > snapshot->limit - snapshot->size)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the model is too large: it has at least %zu bytes, and the limit is %zu",
                       snapshot->size + size, snapshot->limit);
    if (!snapshot->bytes || size > snapshot->capacity - snapshot->size)
        TD_TRY(grow(snapshot, snapshot->size + size, error));
    *added = snapshot->bytes + snapshot->size;
    snapshot->size += size;
    return TD_OK;
}

td_code td_snapshot_append(td_snapshot *snapshot, td_bytes bytes, td_error *error)
{
    uint8_t *added;
    TD_TRY(td_snapshot_extend(snapshot, bytes.size, &added, error));
    if (bytes.size > 0)
        memcpy(added, bytes.at, bytes.size);
    return TD_OK;
}

td_code td_snapshot_read(td_snapshot *snapshot, int fd, int64_t offset, int64_t size,
                         td_error *error)
{
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode))
        return td_invalid(error, "it is not a regular file");
    const int64_t rest = file.st_size - offset;
    size = size == TD_REST_OF_FILE ? td_max(rest, 0) : size;
    if (size > rest)
        return td_invalid(error, "it has %" PRId64 " bytes, too few for %" PRId64 " at %" PRId64,
                          (int64_t)file.st_size, size, offset);
    uint8_t *added;
    TD_TRY(td_snapshot_extend(snapshot, (size_t)size, &added, error));

    /* Through the descriptor, since a fault for each page of the mapping costs more than the copy.
     */
    lseek(snapshot->fd, added - snapshot->bytes, SEEK_SET);
    for (int64_t done = 0; done < size;) {
        const ssize_t got =
            sendfile(snapshot->fd, fd, &(off_t){offset + done}, (size_t)(size - done));
        if (got == 0)
            return td_fail(error, TD_ABORTED, "it shrank while it was read");
        if (got < 0 && errno != EINTR)
            return td_fail(error, TD_DATA_LOSS, "cannot read it: %m");
        done += td_max(got, 0);
    }
    return TD_OK;
}

td_code td_snapshot_seal(td_snapshot *snapshot, td_error *error)
{
    void *bytes = mmap(NULL, snapshot->size, PROT_READ, MAP_PRIVATE, snapshot->fd, 0);
    if (bytes == MAP_FAILED)
        return no_room(snapshot->size, error);
    munmap(snapshot->bytes, snapshot->capacity);
    snapshot->bytes = bytes;
    snapshot->capacity = snapshot->size;
    if (ftruncate(snapshot->fd, (off_t)snapshot->size) != 0 ||
        fcntl(snapshot->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return td_fail(error, TD_INTERNAL, "cannot seal the model's memory: %m");
    return TD_OK;
}

void td_snapshot_clear(td_snapshot *snapshot)
{
    if (snapshot->bytes) {
        munmap(snapshot->bytes, snapshot->capacity);
        close(snapshot->fd);
    }
    *snapshot = (td_snapshot){snapshot->limit};
}
