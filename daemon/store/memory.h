/* Everything that holds or counts tensors' bytes. */
#pragma once

#include "daemon/store/copies.h"
#include "daemon/store/regions.h"
#include "daemon/store/residents.h"

typedef struct td_memory {
    const td_settings *settings;
    td_alarm alarm;
    td_budget *budget;
    td_copies *copies;
    td_buffers *buffers;
    td_regions *regions;
    td_residents *residents;
    int64_t next_trim_ns;
} td_memory;

/* It must not move afterwards, and is cleared even if this fails. `alarm_changed` is called from
 * any thread. */
td_code td_memory_init(td_memory *memory, const td_settings *settings,
                       void (*alarm_changed)(void *context), void *context, td_error *error);

/* After the last request has finished, and the last region is closed. */
void td_memory_clear(td_memory *memory);

/* Expires tensors, and gives idle memory back to the system. Call it when the alarm is due. */
void td_memory_tidy(td_memory *memory);
