#include "daemon/store/memory.h"

#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

#include "core/error.h"
#include "host/log.h"

td_code td_memory_init(td_memory *memory, const td_settings *settings,
                       void (*alarm_changed)(void *context), void *context, td_error *error)
{
    *memory = (td_memory){settings, {INT64_MAX, alarm_changed, context}};
    memory->budget = td_budget_create(settings, &memory->alarm);
    memory->copies = td_copies_create(memory->budget);
    memory->buffers = td_buffers_create(memory->budget, memory->copies, &memory->alarm);
    memory->regions = td_regions_create(settings, &memory->alarm);
    memory->residents = td_residents_create(settings, &memory->alarm);
    return memory->budget && memory->copies && memory->buffers && memory->regions &&
                   memory->residents
               ? TD_OK
               : td_out_of_memory(error);
}

/* gRPC's own threads may let go of a reply a moment after its call has ended. */
static void await_last_buffers(const td_memory *memory)
{
    enum { PATIENCE_MS = 5000 };
    for (int ms = 0; memory->budget && td_budget_in_use(memory->budget) > 0; ms++) {
        if (ms == PATIENCE_MS) {
            td_log(TD_LOG_ERROR, "%" PRId64 " bytes of the budget were never given back",
                   td_budget_in_use(memory->budget));
            _exit(EXIT_FAILURE);
        }
        usleep(1000);
    }
}

void td_memory_clear(td_memory *memory)
{
    td_residents_destroy(memory->residents);
    await_last_buffers(memory);
    td_regions_destroy(memory->regions);
    td_buffers_destroy(memory->buffers);
    td_copies_destroy(memory->copies);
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
