/* Plans a request's own memory, so that it can be claimed at once and never runs out halfway. */
#pragma once

#include "daemon/scheduler/request.h"

/* Gives a cell to each value that has no home, reusing those whose values are spent, and sums their
 * cost. Fails, naming the step, where that comes to more than `most` bytes. */
td_code td_lay_out(td_request *request, int64_t most, td_error *error);
