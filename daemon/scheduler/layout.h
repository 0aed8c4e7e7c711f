/* Plans a request's own memory, so that it can be claimed at once and never runs out halfway. */
#pragma once

#include "daemon/scheduler/request.h"

/* Has each reshape that is yet to run share its input's bytes, unless it gives a result. */
void td_find_aliases(td_request *request);

/* Gives a cell to each value that has a spec and no home, reusing those whose values are spent, and
 * adds their cost to `work_bytes`. Fails, naming the step and changing nothing, where that comes to
 * more than one request could ever get. */
td_code td_lay_out(td_request *request, td_error *error);
