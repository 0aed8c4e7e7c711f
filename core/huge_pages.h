/* Huge pages for shared memory. Small ones cost ten times as much to fault in, map and free. */
#pragma once

#include <sys/mman.h>

#include "core/util.h"

#ifndef MADV_COLLAPSE /* Linux has it from 6.1, but glibc only from 2.37 */
#define MADV_COLLAPSE 25
#endif

enum { TD_HUGE_PAGE = 2 << 20 };

/* mmap of a whole file as MAP_SHARED, at an address where huge pages fit. */
static inline void *td_map_aligned(int fd, size_t bytes, int protection)
{
    if (bytes < TD_HUGE_PAGE)
        return mmap(NULL, bytes, protection, MAP_SHARED, fd, 0);
    const size_t span = (size_t)td_round_up((int64_t)bytes, TD_HUGE_PAGE) + TD_HUGE_PAGE;
    char *room = mmap(NULL, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return MAP_FAILED;
    munmap(room, span); /* the address is only a hint, so another thread may safely take it */
    return mmap(room + -(uintptr_t)room % TD_HUGE_PAGE, bytes, protection, MAP_SHARED, fd, 0);
}

/* A hint that all of this writable memory is about to be written. It changes no byte. Unlike
 * MADV_HUGEPAGE, it works on a memfd whatever the system's settings. */
static inline void td_prefault(void *data, size_t bytes)
{
    for (size_t at = -(uintptr_t)data % TD_HUGE_PAGE; at + TD_HUGE_PAGE <= bytes;
         at += TD_HUGE_PAGE) {
        madvise((char *)data + at, 1, MADV_POPULATE_WRITE); /* an empty range is not collapsed */
        madvise((char *)data + at, TD_HUGE_PAGE, MADV_COLLAPSE);
    }
}
