/* One device's verdicts and plans, cached by job. Thread-safe. */
#pragma once

#include "host/execute.h"

typedef struct td_plan_cache td_plan_cache;
typedef struct td_cached_plan td_cached_plan;

td_plan_cache *td_plan_cache_create(const td_module *module, int device);

/* After the last plan is released. */
void td_plan_cache_destroy(td_plan_cache *cache);

/* Asks the device whether it takes the job. Quick, since the plan is prepared on its first run. */
td_code td_plan_acquire(td_plan_cache *cache, const td_job *job, td_cached_plan **plan,
                        td_error *error);

/* Takes NULL too. */
void td_plan_release(td_cached_plan *plan);

double td_plan_seconds(const td_cached_plan *plan);

/* Fills in the module, device, job and plan of `execution`, and runs it. */
td_code td_plan_run(td_cached_plan *plan, td_execution *execution, int64_t *compute_ns,
                    td_error *error);
