/* One device's verdicts and plans, cached by job. Thread-safe.
 *
 * A cached plan outlives its backend's process: it keeps its verdict, and is prepared again. */
#pragma once

#include "daemon/backends/operands.h"

typedef struct td_plan_cache td_plan_cache;
typedef struct td_cached_plan td_cached_plan;

typedef enum td_verdict_kind {
    TD_VERDICT_PENDING,
    TD_VERDICT_ACCEPTED,
    TD_VERDICT_DECLINED
} td_verdict_kind;

td_plan_cache *td_plan_cache_create(const td_backend_device *device);

/* After the last plan is released. */
void td_plan_cache_destroy(td_plan_cache *cache);

/* Fails only for want of memory. The verdict of a backend in this process is never pending.
 * A model's plan is dropped with its last user, so hold it for as long as the model is loaded. */
td_code td_plan_acquire(const td_backend_device *device, const td_job *job, td_cached_plan **plan,
                        td_error *error);

/* Takes NULL too. */
void td_plan_release(td_cached_plan *plan);

/* Gives the reason if it is declined. */
td_verdict_kind td_plan_verdict(const td_cached_plan *plan, td_error *reason);

/* The plugin's estimate; 0 unless it is accepted. */
double td_plan_seconds(const td_cached_plan *plan);

/* Whether a run would wait for no start and no compile. */
bool td_plan_is_ready(const td_cached_plan *plan);

/* In the background, if the backend is ready and attempts do not keep failing; cheap to repeat.
 * Not for a model. */
void td_plan_prepare_soon(td_cached_plan *plan);

/* Each does what the one before does, as far as that is needed, and fails if the plan is declined.
 * `model` is NULL for any other op, and is borrowed only for the call. */
td_code td_plan_await_verdict(td_cached_plan *plan, const td_wait *wait, td_error *error);
td_code td_plan_prepare(td_cached_plan *plan, const td_whole_model *model, const td_wait *wait,
                        td_error *error);
td_code td_plan_run(td_cached_plan *plan, td_launch *launch, td_error *error);

/* For the scheduler's measurements: zero at first, and kept with the plan. */
typedef struct td_plan_notes {
    _Atomic int64_t at[8];
} td_plan_notes;

td_plan_notes *td_plan_notes_of(td_cached_plan *plan);
