/* Choosing a device for each step of a request. */
#pragma once

#include "daemon/scheduler/request.h"

typedef enum td_manner {
    TD_PLACE_FOR_SPEED, /* an `auto` step may go to any device that has proved faster */
    TD_PLACE_SAFELY,    /* an `auto` step stays in the daemon if it can */
    TD_PLACE_PATIENTLY  /* likewise, and waits for whatever the other steps need */
} td_manner;

/* Places the resolved steps that are yet to run, afresh, and sums their estimates. If a step needs
 * a backend's start, verdict or compile, and the manner is not patient, it sets `awaited`. */
td_code td_place_steps(const td_fleet *fleet, td_request *request, td_manner manner,
                       td_error *error);

/* Whether the step names no backend. */
bool td_step_is_auto(const td_step *step);

/* Fails if the step asks for a backend that is not there. */
td_code td_check_backend(const td_step *step, const td_registry *registry, td_error *error);
