#include "daemon/scheduler/scheduler.h"

#include <inttypes.h>
#include <pthread.h>

#include "core/error.h"
#include "daemon/scheduler/binding.h"
#include "daemon/scheduler/layout.h"
#include "daemon/scheduler/placement.h"

/* Waking a lane costs about this much. */
static const double handover_seconds = 15e-6;

static const double copy_seconds_per_byte = 0.1e-9;

/* A device that runs any number of jobs at once has a lane for each of these costs, so that no
 * request waits behind one that is far slower. Other devices have one lane. Requests without
 * steps only copy, and have lanes of their own after the last device's. */
static const double lane_limits[] = {1e-3, 30e-3, 1};
enum { LANES_PER_DEVICE = TD_COUNT(lane_limits) + 1 };

/* A queue, with threads that start as they are first needed. Under the scheduler's lock. */
typedef struct td_lane {
    td_scheduler *scheduler;
    td_turns waiting;
    int waiting_count;
    pthread_cond_t work_arrived;
    pthread_t *threads;
    int thread_count, idle_count, most_threads;
} td_lane;

struct td_scheduler {
    const td_settings *settings;
    const td_registry *registry;

    pthread_mutex_t lock;
    int64_t waiting_count;
    bool stopping;
    size_t lane_count;
    td_lane lanes[];
};

static td_request *request_of(td_turn *turn)
{
    return TD_CONTAINER_OF(turn, td_request, turn);
}

static int concurrency_of(const td_registry *registry, size_t device)
{
    return device < registry->backend_count ? registry->backends[device]->devices->facts.concurrency
                                            : 0;
}

static td_lane *lane_for(td_scheduler *scheduler, const td_request *request)
{
    const td_registry *registry = scheduler->registry;
    size_t device = request->graph.step_count > 0 ? 0 : registry->backend_count;
    while (device < registry->backend_count &&
           registry->backends[device] != request->placements[request->next_step].device->backend)
        device++;
    size_t lane = 0;
    while (concurrency_of(registry, device) == 0 && lane < TD_COUNT(lane_limits) &&
           request->seconds > lane_limits[lane])
        lane++;
    return &scheduler->lanes[device * LANES_PER_DEVICE + lane];
}

static void fail(td_request *request, td_code code, td_error *error)
{
    error->code = code;
    request->sink->finish(request, error);
}

static td_code refuse_as_full(const td_scheduler *scheduler, td_error *error)
{
    return td_fail(error, TD_RESOURCE_EXHAUSTED,
                   "%" PRId64 " requests are waiting, which is all that max-queue allows",
                   scheduler->settings->max_queue);
}

/* Call with the lock held, as for the next two. */
static void leave_lane(td_request *request)
{
    td_lane *lane = request->waiting_in;
    td_turns_leave(&lane->waiting, &request->turn);
    request->waiting_in = NULL;
    request->queue_ns += td_now_ns() - request->waiting_since_ns;
    request->caller->queued--;
    lane->waiting_count--;
    lane->scheduler->waiting_count--;
}

/* A full queue makes room at the cost of the caller that has the most in it. */
static td_request *displace(td_scheduler *scheduler, const td_caller *newcomer)
{
    td_request *newest = NULL;
    int64_t most = newcomer->queued + 1;
    for (size_t i = 0; i < scheduler->lane_count; i++) {
        for (td_turn *turn = scheduler->lanes[i].waiting.first; turn; turn = turn->next) {
            if (turn->caller->queued > most) {
                most = turn->caller->queued;
                newest = request_of(turn->ahead);
            }
        }
    }
    if (newest)
        leave_lane(newest);
    return newest;
}

static void *serve_lane(void *argument);

static td_code join_lane(td_lane *lane, td_request *request, td_request **displaced,
                         td_error *error)
{
    td_scheduler *scheduler = lane->scheduler;
    TD_TRY(td_request_check_wanted(request, error));
    if (request->next_step == 0 && scheduler->waiting_count >= scheduler->settings->max_queue) {
        *displaced = displace(scheduler, request->caller);
        if (!*displaced)
            return refuse_as_full(scheduler, error);
    }

    if (lane->idle_count <= lane->waiting_count && lane->thread_count < lane->most_threads &&
        pthread_create(&lane->threads[lane->thread_count], NULL, serve_lane, lane) == 0)
        pthread_setname_np(lane->threads[lane->thread_count++], "td-lane");
    if (lane->thread_count == 0)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot start a thread");

    td_turns_join(&lane->waiting, &request->turn, request->caller);
    request->waiting_in = lane;
    request->waiting_since_ns = td_now_ns();
    request->caller->queued++;
    lane->waiting_count++;
    scheduler->waiting_count++;
    return TD_OK;
}

static void enqueue(td_lane *lane, td_request *request)
{
    td_error error;
    td_request *displaced = NULL;
    pthread_mutex_lock(&lane->scheduler->lock);
    const td_code code = join_lane(lane, request, &displaced, &error);
    pthread_mutex_unlock(&lane->scheduler->lock);
    if (code == TD_OK)
        pthread_cond_signal(&lane->work_arrived);
    else
        fail(request, code, &error);
    if (displaced)
        fail(displaced, refuse_as_full(lane->scheduler, &error), &error);
}

/* Runs steps for as long as they belong to this lane. Sets `next` if one does not. */
static td_code run_steps(td_lane *lane, td_request *request, td_lane **next, td_error *error)
{
    TD_TRY(td_request_check_wanted(request, error));
    TD_TRY(td_request_load(request, error));
    while (request->next_step < request->graph.step_count) {
        td_lane *wanted = lane_for(lane->scheduler, request);
        if (wanted != lane) {
            *next = wanted;
            return TD_OK;
        }
        TD_TRY(td_request_run_step(request, error));
        TD_TRY(td_request_check_wanted(request, error));
    }
    return td_request_deliver(request, error);
}

static void advance(td_lane *lane, td_request *request)
{
    td_error error;
    error.message[0] = '\0';
    td_lane *next = NULL;
    const td_code code = run_steps(lane, request, &next, &error);
    if (code != TD_OK)
        fail(request, code, &error);
    else if (next)
        enqueue(next, request);
    else
        request->sink->finish(request, NULL);
}

static void *serve_lane(void *argument)
{
    td_lane *lane = argument;
    td_scheduler *scheduler = lane->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->stopping) {
        if (lane->waiting.first) {
            td_request *request = request_of(lane->waiting.first);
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

td_code td_scheduler_check(td_scheduler *scheduler, td_request *request, td_error *error)
{
    const td_settings *settings = scheduler->settings;
    TD_TRY(td_bind_destinations(request, error));
    TD_TRY(td_lay_out(request, td_budget_most_work(request->memory->budget), error));
    TD_TRY(td_place_steps(request, scheduler->registry, error));
    if (!(request->seconds <= (double)settings->max_work))
        return td_fail(
            error, TD_RESOURCE_EXHAUSTED,
            "the request would take about %.0f processor seconds; max-work allows %" PRId64,
            request->seconds, settings->max_work);
    return td_check_reply_size(request, error);
}

static bool may_block(const td_request *request)
{
    for (size_t i = 0; i < request->home_count; i++)
        if (request->homes[i].region && td_region_may_block(request->homes[i].region))
            return true;
    if (request->graph.step_count == 0)
        return false;
    const td_device *device = &request->placements[0].device->facts;
    return device->kind != TD_DEVICE_CPU || device->concurrency != 0;
}

static bool runs_at_once(td_lane *lane, const td_request *request)
{
    if (request->seconds > handover_seconds || may_block(request))
        return false;
    pthread_mutex_lock(&lane->scheduler->lock);
    const bool nobody_ahead = !lane->waiting.first;
    pthread_mutex_unlock(&lane->scheduler->lock);
    return nobody_ahead;
}

void td_scheduler_submit(td_scheduler *scheduler, td_request *request)
{
    request->seconds += copy_seconds_per_byte * (double)td_request_bytes_to_copy(request);
    td_lane *lane = lane_for(scheduler, request);
    if (runs_at_once(lane, request))
        advance(lane, request);
    else
        enqueue(lane, request);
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
        fail(request, td_request_check_wanted(request, &error), &error);
}

int64_t td_scheduler_waiting(td_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    const int64_t count = scheduler->waiting_count;
    pthread_mutex_unlock(&scheduler->lock);
    return count;
}

td_scheduler *td_scheduler_create(const td_settings *settings, const td_registry *registry)
{
    const size_t lane_count = (registry->backend_count + 1) * LANES_PER_DEVICE;
    td_scheduler *scheduler = malloc(sizeof *scheduler + lane_count * sizeof(td_lane));
    if (!scheduler)
        return NULL;
    *scheduler = (td_scheduler){settings, registry, PTHREAD_MUTEX_INITIALIZER};
    for (; scheduler->lane_count < lane_count; scheduler->lane_count++) {
        const int concurrency = concurrency_of(registry, scheduler->lane_count / LANES_PER_DEVICE);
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
