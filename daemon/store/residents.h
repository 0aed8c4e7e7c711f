/* Resident tensors, by owner and name. Their bytes never change once stored. Thread-safe. */
#pragma once

#include <tensord/graph.h>

#include "daemon/store/buffer.h"

typedef struct td_residents td_residents;

typedef struct td_resident {
    char name[TD_MAX_NAME + 1];
    td_spec spec;
    double ttl_seconds; /* 0 for none */
    td_buffer *buffer;
} td_resident;

/* Borrows both. */
td_residents *td_residents_create(const td_settings *settings, td_alarm *alarm);
void td_residents_destroy(td_residents *store);

/* Whether td_residents_put would take these now. They need no buffers. */
td_code td_residents_check_room(td_residents *store, td_identity owner, const td_resident *tensors,
                                size_t count, td_error *error);

/* Stores all or none, retaining their buffers, which nobody may write to again. Names are valid
 * and differ. */
td_code td_residents_put(td_residents *store, td_identity owner, const td_resident *tensors,
                         size_t count, td_error *error);

/* The caller releases the buffer. */
td_code td_residents_find(td_residents *store, td_identity owner, const char *name, td_spec *spec,
                          td_buffer **buffer, td_error *error);

td_code td_residents_remove(td_residents *store, td_identity owner, const char *name,
                            td_error *error);

/* Fills `page` with the first `most` in order whose names come after `after`, without buffers and
 * with the time that they have left. */
td_code td_residents_list(td_residents *store, td_identity owner, const char *after,
                          td_resident *page, size_t most, size_t *count, td_error *error);

/* Of all owners. */
int64_t td_residents_count(td_residents *store);

/* Removes those whose time is up. */
void td_residents_tidy(td_residents *store);
