#include "daemon/scheduler/scheduler.h"

#include <inttypes.h>
#include <pthread.h>
#include <utlist.h>

#include "core/error.h"
#include "daemon/scheduler/placement.h"

/* Waking a lane costs about this much. */
static const double handover_seconds = 15e-6;

/* A device that runs any number of jobs at once has a lane for each of these costs, so that no
 * request waits behind one that is far slower. Other devices have one lane. */
static const double lane_limits[] = {1e-3, 30e-3, 1};
enum { LANES_PER_DEVICE = TD_COUNT(lane_limits) + 1 };

/* A queue, with threads that start as they are first needed. Under the scheduler's lock. */
typedef struct td_lane {
    td_scheduler *scheduler;
    td_request *waiting;
    int waiting_count;
    pthread_cond_t work_arrived;
    pthread_t *threads;
    int thread_count, idle_count, most_threads;
} td_lane;

struct td_scheduler {
    const td_settings *settings;
    const td_registry *registry;
    td_memory *memory;

    pthread_mutex_t lock;
    int64_t waiting_count;
    bool stopping;
    size_t lane_count;
    td_lane lanes[];
};

static td_lane *lane_for(td_scheduler *scheduler, const td_request *request)
{
    const td_backend_device *device = request->placements[request->next_step].device;
    size_t lane = 0;
    while (device->facts->concurrency == 0 && lane < TD_COUNT(lane_limits) &&
           request->seconds > lane_limits[lane])
        lane++;
    return &scheduler
                ->lanes[(size_t)(device - scheduler->registry->devices) * LANES_PER_DEVICE + lane];
}

static td_code check_still_wanted(const td_request *request, td_error *error)
{
    if (request->deadline_ns != INT64_MAX && td_now_ns() >= request->deadline_ns)
        return td_fail(error, TD_DEADLINE_EXCEEDED, "the deadline passed before the work was done");
    if (__atomic_load_n(&request->cancelled, __ATOMIC_RELAXED))
        return td_fail(error, TD_CANCELLED, "the request was cancelled");
    return TD_OK;
}

static void *serve_lane(void *argument);

/* Call with the lock held. */
static td_code join_lane(td_lane *lane, td_request *request, td_error *error)
{
    td_scheduler *scheduler = lane->scheduler;
    TD_TRY(check_still_wanted(request, error));
    if (request->next_step == 0 && scheduler->waiting_count >= scheduler->settings->max_queue)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "%" PRId64 " requests are waiting, which is all that max-queue allows",
                       scheduler->waiting_count);

    if (lane->idle_count <= lane->waiting_count && lane->thread_count < lane->most_threads &&
        pthread_create(&lane->threads[lane->thread_count], NULL, serve_lane, lane) == 0)
        pthread_setname_np(lane->threads[lane->thread_count++], "td-lane");
    if (lane->thread_count == 0)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot start a thread");

    DL_APPEND(lane->waiting, request);
    request->waiting_in = lane;
    lane->waiting_count++;
    scheduler->waiting_count++;
    return TD_OK;
}

/* Call with the lock held. */
static void leave_lane(td_request *request)
{
    td_lane *lane = request->waiting_in;
    DL_DELETE(lane->waiting, request);
    request->waiting_in = NULL;
    lane->waiting_count--;
    lane->scheduler->waiting_count--;
}

/* On success the request belongs to the lane. */
static td_code enqueue(td_lane *lane, td_request *request, td_error *error)
{
    pthread_mutex_lock(&lane->scheduler->lock);
    const td_code code = join_lane(lane, request, error);
    pthread_mutex_unlock(&lane->scheduler->lock);
    if (code == TD_OK)
        pthread_cond_signal(&lane->work_arrived);
    return code;
}

static void fail(td_request *request, td_code code, td_error *error)
{
    error->code = code;
    request->sink->finish(request, error);
}

/* Runs steps for as long as they belong to this lane. */
static void advance(td_lane *lane, td_request *request)
{
    td_error error;
    error.message[0] = '\0';
    while (request->next_step < request->graph.step_count) {
        td_lane *wanted = lane_for(lane->scheduler, request);
        td_code code =
            wanted == lane ? check_still_wanted(request, &error) : enqueue(wanted, request, &error);
        if (code == TD_OK && wanted != lane)
            return;
        if (code == TD_OK)
            code = td_request_run_step(request, lane->scheduler->memory, &error);
        if (code != TD_OK) {
            fail(request, code, &error);
            return;
        }
    }
    request->sink->finish(request, NULL);
}

static void *serve_lane(void *argument)
{
    td_lane *lane = argument;
    td_scheduler *scheduler = lane->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->stopping) {
        td_request *request = lane->waiting;
        if (request) {
            leave_lane(request);
            pthread_mutex_unlock(&scheduler->lock);
            advance(lane, request);
            pthread_mutex_lock(&scheduler->lock);
        } else {
            lane->idle_count++;
            pthread_cond_wait(&lane->work_arrived, &scheduler->lock);
            lane->idle_count--;
        }
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

static td_code admit(td_scheduler *scheduler, td_request *request, td_error *error)
{
    const td_settings *settings = scheduler->settings;
    for (size_t i = 0; i < request->program.value_count; i++) {
        const td_spec *spec = request->program.values[i].spec;
        if (td_spec_bytes(spec) > (size_t)settings->memory)
            return td_fail(
                error, TD_RESOURCE_EXHAUSTED,
                "a tensor of shape %s needs %zu bytes; the memory setting allows %" PRId64,
                td_shape_text(&spec->shape).text, td_spec_bytes(spec), settings->memory);
    }
    TD_TRY(td_place(request, scheduler->registry, error));
    if (!(request->seconds <= (double)settings->max_work))
        return td_fail(
            error, TD_RESOURCE_EXHAUSTED,
            "the request would take about %.0f processor seconds; max-work allows %" PRId64,
            request->seconds, settings->max_work);
    return TD_OK;
}

static bool runs_at_once(td_lane *lane, const td_request *request)
{
    const td_device *device = request->placements[0].device->facts;
    if (request->seconds > handover_seconds || device->kind != TD_DEVICE_CPU ||
        device->concurrency != 0)
        return false;
    pthread_mutex_lock(&lane->scheduler->lock);
    const bool nobody_ahead = !lane->waiting;
    pthread_mutex_unlock(&lane->scheduler->lock);
    return nobody_ahead;
}

void td_scheduler_submit(td_scheduler *scheduler, td_request *request)
{
    td_error error;
    td_code code = admit(scheduler, request, &error);
    if (code == TD_OK) {
        td_lane *lane = lane_for(scheduler, request);
        if (runs_at_once(lane, request))
            advance(lane, request);
        else
            code = enqueue(lane, request, &error);
    }
    if (code != TD_OK)
        fail(request, code, &error);
}

void td_scheduler_cancel(td_scheduler *scheduler, td_request *request)
{
    pthread_mutex_lock(&scheduler->lock);
    __atomic_store_n(&request->cancelled, 1, __ATOMIC_RELAXED);
    const bool was_waiting = request->waiting_in != NULL;
    if (was_waiting)
        leave_lane(request);
    pthread_mutex_unlock(&scheduler->lock);

    td_error error;
    if (was_waiting)
        fail(request, check_still_wanted(request, &error), &error);
}

td_scheduler *td_scheduler_create(const td_settings *settings, const td_registry *registry,
                                  td_memory *memory)
{
    const size_t lane_count = registry->device_count * LANES_PER_DEVICE;
    td_scheduler *scheduler = malloc(sizeof *scheduler + lane_count * sizeof(td_lane));
    if (!scheduler)
        return NULL;
    *scheduler = (td_scheduler){settings, registry, memory, PTHREAD_MUTEX_INITIALIZER};
    for (; scheduler->lane_count < lane_count; scheduler->lane_count++) {
        const int concurrency =
            registry->devices[scheduler->lane_count / LANES_PER_DEVICE].facts->concurrency;
        td_lane *lane = &scheduler->lanes[scheduler->lane_count];
        *lane = (td_lane){scheduler, .work_arrived = PTHREAD_COND_INITIALIZER,
                          .most_threads = concurrency > 0 ? concurrency : (int)settings->threads};
        lane->threads = calloc((size_t)lane->most_threads, sizeof(pthread_t));
        if (!lane->threads) {
            td_scheduler_destroy(scheduler);
            return NULL;
        }
    }
    return scheduler;
}

void td_scheduler_destroy(td_scheduler *scheduler)
{
    if (!scheduler)
        return;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    pthread_mutex_unlock(&scheduler->lock);
    for (td_lane *lane = scheduler->lanes; lane < scheduler->lanes + scheduler->lane_count;
         lane++) {
        pthread_cond_broadcast(&lane->work_arrived);
        for (int i = 0; i < lane->thread_count; i++)
            pthread_join(lane->threads[i], NULL);
        free(lane->threads);
    }
    free(scheduler);
}
