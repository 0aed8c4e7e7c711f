/* Bytes that are appended and then sealed. They lie in a memfd, so that a plugin's process can map
 * them, and so that a model outlives any change to its file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <tensord/status.h>

typedef struct td_bytes {
    const uint8_t *at;
    size_t size;
} td_bytes;

/* Starts zeroed but for `limit`. */
typedef struct td_snapshot {
    size_t limit;
    int fd; /* once there are bytes */
    uint8_t *bytes;
    size_t size, capacity;
} td_snapshot;

/* Makes room at the end, which *added points to until the next call. */
td_code td_snapshot_extend(td_snapshot *snapshot, size_t size, uint8_t **added, td_error *error);

td_code td_snapshot_append(td_snapshot *snapshot, td_bytes bytes, td_error *error);

#define TD_REST_OF_FILE (-1)

/* Appends part of a regular file, and fails for any other kind. */
td_code td_snapshot_read(td_snapshot *snapshot, int fd, int64_t offset, int64_t size,
                         td_error *error);

/* Ends the writing, and takes the pages out of this process's resident set. Needs some bytes. */
td_code td_snapshot_seal(td_snapshot *snapshot, td_error *error);

void td_snapshot_clear(td_snapshot *snapshot);

static inline td_bytes td_snapshot_bytes(const td_snapshot *snapshot)
{
    return (td_bytes){snapshot->bytes, snapshot->size};
}
