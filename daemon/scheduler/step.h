/* Runs one step on its device, and moves its tensors there and back. */
#pragma once

#include "daemon/scheduler/request.h"

/* Runs the next step, and on success moves on. Afterwards every output is in host memory, unless
 * only later steps on the same device read it. */
td_code td_run_step(td_request *request, td_error *error);
