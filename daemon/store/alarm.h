/* When the loop must next call td_memory_tidy. No timer runs while there is nothing to tidy. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Memory that has lain unused this long goes back to the system. */
#define TD_IDLE_NS INT64_C(2000000000)

typedef struct td_alarm {
    _Atomic int64_t due_ns; /* on td_now_ns's clock; INT64_MAX for never */
    void (*changed)(void *context);
    void *context;
} td_alarm;

/* Brings the alarm forward, from any thread. */
static inline void td_alarm_set(td_alarm *alarm, int64_t when_ns)
{
    for (int64_t due = alarm->due_ns; when_ns < due;) {
        if (atomic_compare_exchange_weak(&alarm->due_ns, &due, when_ns)) {
            alarm->changed(alarm->context);
            return;
        }
    }
}
