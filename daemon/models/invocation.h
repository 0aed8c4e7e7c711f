/* A request's call of a served model, whichever service it came through. */
#pragma once

#include "daemon/models/catalog.h"
#include "daemon/scheduler/request.h"
#include "proto/span.h"

/* Starts zeroed, and stays so for a request that names no model. */
typedef struct td_invocation {
    td_served *served;
    const td_lowering *lowering;
    int64_t began_ns;
    int64_t input_ns, output_ns; /* that the service spent on copying in, and on the reply */
} td_invocation;

td_code td_invocation_begin(td_invocation *call, td_catalog *catalog, const char *name,
                            const char *version, td_error *error);

/* Before compiling. The request's graph has the caller's inputs, outputs and destinations, and
 * becomes the model's. `data` has a span for each input, and gains empty ones for the constants. */
td_code td_invocation_lower(td_invocation *call, td_request *request, td_span **data,
                            td_error *error);

/* After compiling: fails if a resident input has changed its shape meanwhile. */
td_code td_invocation_check(const td_invocation *call, const td_request *request, td_error *error);

/* Adds a finished request to its model's statistics. */
void td_invocation_count(const td_invocation *call, const td_request *request, bool succeeded);

/* After the request, which borrows from it, has been cleared. */
void td_invocation_clear(td_invocation *call);
