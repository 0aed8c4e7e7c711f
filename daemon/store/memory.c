#include "daemon/store/memory.h"

#include <malloc.h>

#include "core/error.h"

td_code td_memory_init(td_memory *memory, const td_settings *settings,
                       void (*alarm_changed)(void *context), void *context, td_error *error)
{
    *memory = (td_memory){settings, {INT64_MAX, alarm_changed, context}};
    memory->budget = td_budget_create(settings, &memory->alarm);
    memory->buffers = td_buffers_create(memory->budget, &memory->alarm);
    memory->regions = td_regions_create(settings, &memory->alarm);
    memory->residents = td_residents_create(settings, &memory->alarm);
    return memory->budget && memory->buffers && memory->regions && memory->residents
               ? TD_OK
               : td_out_of_memory(error);
}

void td_memory_clear(td_memory *memory)
{
    td_residents_destroy(memory->residents);
    td_regions_destroy(memory->regions);
    td_buffers_destroy(memory->buffers);
    td_budget_destroy(memory->budget);
    *memory = (td_memory){0};
}

void td_memory_tidy(td_memory *memory)
{
    const int64_t now = td_now_ns();
    memory->alarm.due_ns = INT64_MAX;
    td_residents_tidy(memory->residents);
    td_regions_tidy(memory->regions, now);
    td_buffers_tidy(memory->buffers, now);
    if (now < memory->next_trim_ns) {
        td_alarm_set(&memory->alarm, memory->next_trim_ns);
        return;
    }
    memory->next_trim_ns = now + TD_IDLE_NS;
    if (td_budget_was_busy(memory->budget))
        td_alarm_set(&memory->alarm, memory->next_trim_ns);
    else
        malloc_trim(0);
}
