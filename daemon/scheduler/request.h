/* A request inside the daemon, whichever service it came through.
 *
 * The service compiles it, has the scheduler check it, claims `work_bytes` of the budget, and
 * submits it. All that can be wrong with a request is found before that claim, as far as shapes are
 * known and backends have started. */
#pragma once

#include "core/program.h"
#include "daemon/scheduler/fleet.h"
#include "daemon/store/memory.h"
#include "proto/arena.h"

/* The service's side of a request. Both run on whichever thread has the request at the time. */
typedef struct td_sink {
    /* Fills the inputs whose homes are TD_HOME_CELL. It is called by td_request_load. */
    td_code (*load_inputs)(td_request *request, td_error *error);

    /* Called exactly once after td_scheduler_submit; `failure` is NULL on success. The scheduler
     * does not touch the request afterwards. */
    void (*finish)(td_request *request, const td_error *failure);
} td_sink;

/* Where one step runs. */
typedef struct td_placement {
    td_offer chosen;
    td_offer *offers; /* these hold their plans; a direct device comes first */
    size_t offer_count;
    bool is_contested; /* an `auto` step for which leaving the daemon could pay */
    bool is_optional;  /* and it has, so it can come back */
    int64_t booked_ns, compute_ns;
} td_placement;

void td_placement_clear(td_placement *placement);

/* A buffer of the request's own, which holds one value after another. */
typedef struct td_cell {
    size_t bytes;
    size_t busy_until; /* the last step that needs what it holds */
    td_buffer *buffer;
} td_cell;

/* Where a tensor's bytes lie. */
typedef struct td_home {
    enum { TD_HOME_CELL, TD_HOME_RESIDENT, TD_HOME_SHARED, TD_HOME_BORROWED, TD_HOME_ALIAS } kind;
    char *data; /* in a cell, only once the request is loaded */

    td_cell *cell;
    td_buffer *resident; /* counted */
    td_region *region;   /* entered */
    td_extent extent;
    struct td_home *original; /* of an alias: a reshaped value shares its input's bytes */

    size_t bytes;        /* once the spec is known */
    size_t needed_until; /* its value's, or a later one of an alias */

    /* The bytes in a device's own memory, or NULL. `data` then has them only if they are needed. */
    td_device_memory *on_device;
    const td_backend_device *device;
} td_home;

/* NULL for bytes that are borrowed, or have no buffer yet. */
td_buffer *td_home_buffer(const td_home *home);

static inline td_copy_key td_copy_key_of(const td_home *home, const td_backend_device *device)
{
    return (td_copy_key){td_home_buffer(home), home->data, home->bytes, device};
}

void td_home_leave_device(td_home *home);

struct td_request {
    /* Set by the service. An input that has data, such as a model's constant, is borrowed until the
     * request finishes, as a step's model is. Destinations have no data, only a capacity. */
    const td_sink *sink;
    td_memory *memory;
    td_caller *caller;
    int64_t deadline_ns; /* on td_now_ns's clock; INT64_MAX for none */
    td_arena arena;
    td_graph graph;
    td_sharing sharing;
    bool is_lowered;       /* its graph is a model's, whose size was checked at load */
    bool reply_is_chunked; /* so max-message does not bound it */
    td_charge funds;       /* `work_bytes`, before it is loaded */

    /* Set by td_request_compile and td_scheduler_check. */
    td_program program;
    td_home
        *homes; /* one for each of the program's values, then spares for results that are inputs */
    size_t home_count;
    td_home **results; /* each is NULL until its spec is known */
    td_cell *cells;
    size_t cell_count, loaded_cell_count;
    td_placement *placements; /* one for each step */
    int64_t work_bytes;
    double seconds;   /* estimated, for all the steps */
    td_site *awaited; /* the backend in whose waiting room it is to be placed, or NULL */

    /* The step to go back to if a device is lost, whose inputs are therefore kept; or SIZE_MAX. */
    size_t rerun_from;

    /* The scheduler's. */
    const td_backend_device *trial_of; /* NULL for a client's request */
    bool is_loaded;
    bool has_left_host; /* some step has worked in a device's own memory */
    bool travels_alone; /* a convoy has failed it */
    size_t next_step;   /* also how many have run */
    int64_t queue_ns;   /* spent waiting for lanes */
    int cancelled;
    struct td_lane *waiting_in;
    int64_t waiting_since_ns;
    td_turn turn;
};

/* Finds the resident inputs, validates the graph, and infers every shape. */
td_code td_request_compile(td_request *request, td_error *error);

/* The memory that describes a compiled request. */
int64_t td_request_overhead(const td_request *request);

/* Fails once the request is cancelled or past its deadline. */
td_code td_request_check_wanted(const td_request *request, td_error *error);

/* Spends the funds on the cells, and has the sink fill the inputs, unless that is done. The
 * scheduler calls it before the first step, so that the copy is made off the poller. */
td_code td_request_load(td_request *request, td_error *error);

/* Charges for cells that were added after loading, and makes them. It cannot wait for memory, since
 * it holds some that others may be waiting for. */
td_code td_request_grow(td_request *request, td_error *error);

/* What is yet to be copied, into the request and out of it. */
size_t td_request_bytes_to_copy(const td_request *request);

static inline td_wait td_request_wait(const td_request *request)
{
    return (td_wait){&request->cancelled, request->deadline_ns};
}

static inline void td_request_fail(td_request *request, td_code code, td_error *error)
{
    error->code = code;
    request->sink->finish(request, error);
}

/* The home that has a value's bytes, which is never an alias. */
static inline td_home *td_home_of(const td_request *request, size_t value)
{
    td_home *home = &request->homes[value];
    return home->kind == TD_HOME_ALIAS ? home->original : home;
}

/* Whether a step has nothing to run. */
static inline bool td_step_is_alias(const td_request *request, size_t step)
{
    return request->homes[request->program.steps[step].first_output].kind == TD_HOME_ALIAS;
}

bool td_step_reads(const td_request *request, size_t step, const td_home *home);

/* After the last step: brings every result to its destination. */
td_code td_request_deliver(td_request *request, td_error *error);

/* The name that a result is to be stored under, or NULL. */
const char *td_request_stores(const td_request *request, size_t result);

/* Whether a result is neither stored nor in shared memory. */
bool td_result_is_in_reply(const td_request *request, size_t result);

/* What a step that has run did. The strings last as long as the daemon. */
typedef struct td_step_record {
    td_op_kind op;
    const char *backend, *device;
    int64_t compute_ns;
} td_step_record;

td_step_record td_request_step_record(const td_request *request, size_t step);

/* NULL while it waits for a dynamic output of a model. */
static inline const td_spec *td_result_spec(const td_request *request, size_t result)
{
    return request->program.values[request->program.results[result]].spec;
}

/* Releases all that the request holds. Takes one that is only zeroed, too. */
void td_request_clear(td_request *request);
