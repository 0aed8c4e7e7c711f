/* Connections to the descriptor socket, on which local clients register regions. The loop's. */
#pragma once

#include <uv.h>

#include "daemon/store/regions.h"

typedef struct td_descriptors {
    uv_loop_t *loop;
    td_regions *regions;
    int64_t most; /* connections */

    int64_t count;
    struct td_registrar *registrars;
} td_descriptors;

/* Takes a connected socket, and closes it on failure. Its regions last until it closes. */
td_code td_descriptors_adopt(td_descriptors *descriptors, int fd, td_error *error);

/* Closes every connection. The loop must run again afterwards. */
void td_descriptors_close(td_descriptors *descriptors);
