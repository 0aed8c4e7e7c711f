/* Helper threads that join parallel loops. Any number of threads may run loops at once: each
 * works on its own, and idle helpers join whichever has room. */
#pragma once

#include <tensord/plugin.h>

typedef struct td_workers td_workers;

/* The processors that this process may run on. */
int td_processor_count(void);

/* Starts threads - 1 helpers. NULL if that fails. */
td_workers *td_workers_create(int threads);
void td_workers_destroy(td_workers *workers);

/* As td_host's parallel_for. */
void td_workers_run(td_workers *workers, int64_t count, int seats, double seconds, td_task_fn *task,
                    void *context);
