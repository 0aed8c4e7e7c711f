/* Ties a request to the tensors that outlive it: resident ones, and those in shared memory. */
#pragma once

#include "daemon/scheduler/request.h"

/* Before compiling: gives each resident input its home, and the graph their specs. */
td_code td_bind_residents(td_request *request, td_error *error);

/* After compiling: gives homes to shared and borrowed inputs. */
td_code td_bind_inputs(td_request *request, td_error *error);

/* For the values whose specs have become known: sizes their homes, says which home each result ends
 * in, and checks that its destination can take it. */
td_code td_bind_results(td_request *request, td_error *error);

td_code td_check_reply_size(const td_request *request, td_error *error);

/* Stores all the results that have resident destinations, or none. What a device still has of them
 * stays there as a copy. */
td_code td_store_results(td_request *request, td_error *error);
