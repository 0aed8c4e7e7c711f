/* The daemon's buffers and its clients' regions, as this process has mapped them. Thread-safe. */
#pragma once

#include "host/protocol.h"

/* Neither inherited by a process that a driver forks, nor written to a core file. */
td_code td_map_shared(int fd, size_t bytes, bool writable, void **data, td_error *error);

/* Does nothing if the id is mapped already. */
td_code td_mapping_add(uint64_t id, int fd, size_t bytes, bool writable, td_error *error);

/* The daemon removes none that a call uses. */
void td_mapping_remove(uint64_t id);

char *td_spot_address(td_desk *desk, const td_spot *spot);

/* Fails if the spot's file has lost pages, so that what was read or written there is void. */
td_code td_spot_check_intact(const td_spot *spot, td_error *error);
