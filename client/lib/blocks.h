/* Memory that a client shares with its daemon: the caller's own, and blocks that the library lends
 * to requests. Each is registered when it is first used, and again after the daemon restarts.
 * Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <tensord/status.h>

#include "proto/sharing.h"

typedef struct td_blocks td_blocks;

typedef struct td_block {
    char *data;
    size_t bytes;

    /* Under the owner's lock. */
    td_blocks *owner;
    int fd;
    bool writable;
    uint64_t region, connection; /* the region is void on any other connection */
    struct td_block *prev, *next;
} td_block;

/* `path` is the daemon's gRPC socket, or NULL to share nothing. NULL if out of memory. */
td_blocks *td_blocks_create(const char *path, double timeout_seconds);

/* Frees the caller's memory. Lent blocks stay valid until they are returned. */
void td_blocks_close(td_blocks *blocks);

/* The first only looks at the address. The second connects. */
bool td_blocks_may_share(const td_blocks *blocks);
bool td_blocks_connect(td_blocks *blocks);

/* Numbers the connections that regions belong to. With `anew` it connects first, and is 0 if it
 * cannot. */
uint64_t td_blocks_era(td_blocks *blocks, bool anew);

/* The caller's memory. */
td_code td_blocks_allocate(td_blocks *blocks, size_t bytes, void **data, td_error *error);
td_code td_blocks_map(td_blocks *blocks, int fd, void **data, size_t *bytes, td_error *error);
void td_blocks_free(td_blocks *blocks, void *data);

/* No extent unless the bytes lie in the caller's memory, and the daemon has taken it. */
td_extent td_blocks_find(td_blocks *blocks, const void *data, size_t bytes, bool to_write);

/* NULL if the daemon takes none, or too much is lent already: the socket will have to do. */
td_block *td_blocks_lend(td_blocks *blocks, size_t bytes, td_extent *extent);

/* Takes NULL too. A block that the daemon may still be using is not `reusable`. */
void td_block_return(td_block *block, bool reusable);
