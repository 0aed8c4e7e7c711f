/* A request inside the daemon, whichever service it came through. */
#pragma once

#include "core/program.h"
#include "daemon/backends/registry.h"
#include "daemon/identity.h"
#include "daemon/store/memory.h"

typedef struct td_request td_request;

/* The service's side of a request. Both run on whichever thread has the request at the time. */
typedef struct td_sink {
    /* Puts a buffer in `values` for each of the graph's inputs. It runs just before the first
     * step, so that a copy is made off the poller, and never for a request that is dropped. */
    td_code (*load_inputs)(td_request *request, td_error *error);

    /* Called exactly once after td_scheduler_submit; `failure` is NULL on success. The scheduler
     * does not touch the request afterwards. */
    void (*finish)(td_request *request, const td_error *failure);
} td_sink;

/* Where one step runs. */
typedef struct td_placement {
    const td_backend_device *device;
    td_cached_plan *plan;
    int64_t compute_ns;
} td_placement;

struct td_request {
    /* Set by the service. The graph's tensors have no data. */
    const td_sink *sink;
    td_identity caller;
    int64_t deadline_ns; /* on td_now_ns's clock; INT64_MAX for none */
    td_graph graph;

    /* Set by td_request_compile. */
    td_program program;
    td_buffer **values;       /* one for each of the program's, while it is needed */
    td_placement *placements; /* one for each step */

    /* The scheduler's. */
    double seconds; /* estimated, for the whole request */
    size_t next_step;
    int cancelled;
    struct td_lane *waiting_in;
    td_request *prev, *next;
};

/* Validates the graph, which may have up to `max_steps` steps, and infers every shape. */
td_code td_request_compile(td_request *request, int64_t max_steps, td_error *error);

/* Runs the next step where it was placed, and frees the values that no later one needs. */
td_code td_request_run_step(td_request *request, td_memory *memory, td_error *error);

/* Releases all that the request holds. Takes one that is only zeroed, too. */
void td_request_clear(td_request *request);
