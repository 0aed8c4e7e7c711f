/* Clients' shared memory and files, each mapped once. Thread-safe. */
#pragma once

#include "daemon/store/buffer.h"
#include "proto/sharing.h"

typedef struct td_regions td_regions;
typedef struct td_region td_region;

/* Borrows both. */
td_regions *td_regions_create(const td_settings *settings, td_alarm *alarm);

/* After the last region is closed and released. */
void td_regions_destroy(td_regions *regions);

/* Maps the whole of a file for any call by `owner`. Takes the descriptor, even if it fails.
 * `registrar` is only compared, by td_regions_close. */
td_code td_regions_open(td_regions *regions, td_identity owner, const void *registrar, int fd,
                        uint64_t *id, td_error *error);

/* Closes one of the registrar's regions, or for 0 all. Requests that use them are not disturbed. */
void td_regions_close(td_regions *regions, const void *registrar, uint64_t id);

/* Checks the extent, and gives its region for td_region_leave. */
td_code td_region_enter(td_regions *regions, td_identity caller, td_extent extent, bool to_write,
                        td_region **region, td_error *error);
void td_region_leave(td_region *region, td_extent extent);

td_buffer *td_region_buffer(td_region *region);

/* Whether touching it could wait for a disk. */
bool td_region_may_block(const td_region *region);

/* Fails if the file has lost any of the extent, so that what was read or written there is void. */
td_code td_region_check_intact(const td_region *region, td_extent extent, td_error *error);

/* Unmaps the pages of regions that have lain unused. Their contents stay with the client. */
void td_regions_tidy(td_regions *regions, int64_t now_ns);
