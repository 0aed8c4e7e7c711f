/* Choosing a device for each step of a request. */
#pragma once

#include "daemon/scheduler/request.h"

/* Gives each step the device with the lowest estimate among those that it allows and that accept
 * it, and sums the estimates. */
td_code td_place_steps(td_request *request, const td_registry *registry, td_error *error);

/* Whether the step's `backend` allows this device. */
bool td_step_allows(const td_step *step, const td_backend_device *device);

/* Fails if the step asks for a backend that is not there. */
td_code td_check_backend(const td_step *step, const td_registry *registry, td_error *error);
