/* Runs one step on its device, and moves its tensors there and back. */
#pragma once

#include "daemon/backends/convoy.h"
#include "daemon/scheduler/request.h"

/* Whether a convoy would take the next step. */
bool td_step_can_ride(const td_request *request);

/* For such a step of a loaded request. Gives its seat, or -1. */
int td_step_board(td_request *request, td_convoy *convoy);

/* A step's place in a convoy that has run it. */
typedef struct td_seat {
    const td_convoy *convoy;
    int number;
} td_seat;

/* Runs the next step, and on success moves on. Afterwards every output is in host memory, unless
 * only later steps on the same device read it. With a seat, it takes the outputs from there. */
td_code td_run_step(td_request *request, const td_seat *seat, td_error *error);
