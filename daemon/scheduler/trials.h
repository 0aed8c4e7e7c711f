/* Finds out, in the background, whether a step would be faster on a device that it did not go to.
 *
 * No client's request is ever the experiment. A trial is a request of the scheduler's own, with the
 * same op and shapes and made-up data. Thread-safe. */
#pragma once

#include "daemon/scheduler/scheduler.h"

/* The first finds its memory cold, as a recurring request does not. */
enum { TD_RUNS_IN_TRIAL = 2 };

/* Starts zeroed, but for the first two. */
typedef struct td_trials {
    td_scheduler *scheduler;
    const td_fleet *fleet;
    _Atomic int64_t heavy_ns; /* of steps that a GPU might have taken, since drivers were started */

    /* One trial runs at a time, and the rest is that one's. */
    atomic_bool is_busy;
    td_caller caller;
    td_request request;
    td_step steps[TD_RUNS_IN_TRIAL];
    td_input inputs[TD_MAX_OPERANDS];
    td_extent no_extents[TD_MAX_OPERANDS];
} td_trials;

/* Given a placed request that is yet to be queued, starts what its steps have earned: a backend, a
 * compile or a trial. It waits for none of them. */
void td_trials_consider(td_trials *trials, const td_request *request);
