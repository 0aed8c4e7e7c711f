/* Memory that another process can map, as the daemon and libtensord both make it. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/util.h"

/* Rounds a size of at least 16 up to one of sixteen for each power of two, so that similar requests
 * can reuse each other's memory. */
static inline size_t td_size_class(size_t bytes)
{
    return (size_t)td_round_up((int64_t)bytes, INT64_C(1) << (59 - __builtin_clzll(bytes)));
}

/* Sealed, so that no process which is given it can pull the pages away. -1, with errno, on failure.
 */
static inline int td_sealed_memfd(size_t bytes)
{
    const int fd = memfd_create("tensor", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (ftruncate(fd, (off_t)bytes) == 0 &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
        return fd;
    const int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}
