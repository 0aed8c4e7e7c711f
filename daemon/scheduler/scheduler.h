/* Takes a request through its steps, each on the lane of its device. Thread-safe. */
#pragma once

#include "daemon/scheduler/request.h"
#include "daemon/settings.h"

typedef struct td_scheduler td_scheduler;

/* Borrows both. */
td_scheduler *td_scheduler_create(const td_settings *settings, const td_registry *registry);

/* After the last request has finished. */
void td_scheduler_destroy(td_scheduler *scheduler);

/* Finds a home for each tensor of a compiled request and a device for each step, and refuses a
 * request that could never run. What depends on a model's dynamic outputs, or on a backend that is
 * yet to start, is checked only after the request is submitted. */
td_code td_scheduler_check(td_scheduler *scheduler, td_request *request, td_error *error);

/* Takes a checked request with its funds, and answers through its sink: at once, on this thread, if
 * the request is refused or costs less than handing it over. */
void td_scheduler_submit(td_scheduler *scheduler, td_request *request);

/* A waiting request finishes now, and a running one soon. The caller keeps the request alive during
 * the call, even if it has already finished. */
void td_scheduler_cancel(td_scheduler *scheduler, td_request *request);

/* How many requests are in the queues. */
int64_t td_scheduler_waiting(td_scheduler *scheduler);
