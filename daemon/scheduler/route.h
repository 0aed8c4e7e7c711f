/* Picks among the offers for a request's steps, as a whole: one upload can pay for many steps. */
#pragma once

#include "daemon/scheduler/request.h"

/* Sets `chosen` for the resolved steps that are yet to run, so that they should end soonest, and
 * with it `is_optional` and `rerun_from`. */
td_code td_route(td_request *request, td_error *error);
