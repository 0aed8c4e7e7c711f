/* The scheduler's view of the backends: their lanes, their load, and how fast they have been.
 * Thread-safe. Figures are updated without a lock, since a lost sample does no harm. */
#pragma once

#include "daemon/backends/registry.h"
#include "daemon/scheduler/lanes.h"

/* A step with a lower estimate is over before another process could have answered. On its own it
 * stays in the daemon, and is neither measured nor counted as load. */
#define TD_HEAVY_SECONDS 100e-6

enum {
    TD_COST_CLASSES = 4,
    TD_SIZE_CLASSES = 8,

    /* A tensor up to this size travels with its run, since a call of its own would cost more. */
    TD_CARRIED_BYTES = 16 << 10,

    /* A series of samples is their count, and then the last few. */
    TD_KEPT_SAMPLES = 3,
    TD_SERIES = 1 + TD_KEPT_SAMPLES,
};

typedef enum td_direction { TD_UPLOAD, TD_DOWNLOAD, TD_DIRECTIONS } td_direction;

/* One for each device. One that runs any number of jobs at once has a lane for each class of cost,
 * so that no request waits behind one that is far slower. Others use only the first. */
typedef struct td_station {
    td_lane lanes[TD_COST_CLASSES];
    _Atomic int64_t backlog_ns[TD_COST_CLASSES];
    _Atomic int64_t ps_per_byte[TD_DIRECTIONS][TD_SIZE_CLASSES][TD_SERIES];
} td_station;

/* One for each backend. */
typedef struct td_site {
    td_lane waiting_room; /* for requests that need its start, its verdict or a compile */
    td_station stations[TD_MOST_DEVICES];
} td_site;

typedef struct td_fleet {
    const td_registry *registry;
    const td_backend *runtime; /* the backend for models, or NULL */
    int threads;
    td_site *sites; /* in the registry's order */
} td_fleet;

/* False if out of memory. Clear it either way. */
bool td_fleet_init(td_fleet *fleet, const td_registry *registry, int threads);
void td_fleet_clear(td_fleet *fleet);

/* The backend that a model goes to unless its step names another, or NULL. */
const td_backend *td_find_runtime(const td_registry *registry);

/* A device that would take a step. */
typedef struct td_offer {
    const td_backend_device *device;
    td_station *station;
    td_cached_plan *plan;
    bool is_eligible; /* if not, it is yet to be prepared or tried */
} td_offer;

/* Which of a device's lanes serves work of this estimate. NULL stands for no device. */
int td_cost_class(const td_backend_device *device, double seconds);

/* A plan's notes. The series is of nanoseconds; trials.c explains the rest. */
enum { TD_NOTE_SERIES = 0, TD_NOTE_CREDIT = TD_SERIES, TD_NOTE_FAILURES };

void td_note_run(td_cached_plan *plan, int64_t ns);
void td_note_failure(td_cached_plan *plan);
int64_t td_runs_noted(td_cached_plan *plan);

/* The best of the last few runs, since noise only ever slows one. Before any, the estimate. */
double td_expected_seconds(td_cached_plan *plan);

void td_note_transfer(td_station *station, td_direction direction, size_t bytes, int64_t ns);
double td_transfer_seconds(const td_offer *offer, td_direction direction, size_t bytes);

/* Adds a step to its device's backlog, and returns what td_unbook must take off again. */
int64_t td_book(const td_fleet *fleet, const td_offer *offer);
void td_unbook(const td_offer *offer, int64_t booked_ns);

/* How long the step would wait for those that are booked. */
double td_backlog_seconds(const td_offer *offer);
