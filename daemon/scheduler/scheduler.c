#include "daemon/scheduler/scheduler.h"

#include "core/error.h"
#include "core/infer.h"
#include "daemon/scheduler/binding.h"
#include "daemon/scheduler/layout.h"
#include "daemon/scheduler/placement.h"
#include "daemon/scheduler/step.h"
#include "daemon/scheduler/trials.h"
#include "host/log.h"

/* Waking a lane costs about this much. */
static const double handover_seconds = 15e-6;

static const double copy_seconds_per_byte = 0.1e-9;

/* A convoy is worth no more work than this, and other threads could share what is beyond. */
static const double convoy_seconds = 250e-6;

/* They only wait, and one long compile or load must not hold up all other requests. */
enum { WAITING_ROOM_THREADS = 4 };

struct td_scheduler {
    td_lanes lanes;
    td_fleet fleet;
    td_trials trials;
    td_lane copy_lanes[TD_COST_CLASSES]; /* for requests that have no step to run */
};

typedef struct stop {
    td_lane *lane;
    int most_threads;
    const td_offer *offer; /* NULL unless the lane is a device's */
} stop;

static stop next_stop(td_scheduler *scheduler, const td_request *request)
{
    const int threads = scheduler->fleet.threads;
    if (request->awaited)
        return (stop){&request->awaited->waiting_room, WAITING_ROOM_THREADS};
    size_t step = request->next_step;
    while (step < request->program.resolved_count && td_step_is_alias(request, step))
        step++;
    if (step == request->program.resolved_count)
        return (stop){&scheduler->copy_lanes[td_cost_class(NULL, request->seconds)], threads};
    const td_offer *offer = &request->placements[step].chosen;
    const int concurrency = offer->device->facts.concurrency;
    return (stop){&offer->station->lanes[td_cost_class(offer->device, request->seconds)],
                  concurrency > 0 ? concurrency : threads, offer};
}

static bool runs_on_any_thread(stop next, const td_request *request)
{
    return !request->awaited && (!next.offer || (td_is_direct(next.offer->device) &&
                                                 next.offer->device->facts.concurrency == 0));
}

/* Finds homes and devices for all that the program has resolved since the last time. */
static td_code arrange(td_scheduler *scheduler, td_request *request, td_error *error)
{
    TD_TRY(td_bind_results(request, error));
    td_find_aliases(request);
    TD_TRY(td_place_steps(&scheduler->fleet, request, TD_PLACE_FOR_SPEED, error));
    td_code code = td_lay_out(request, error);
    if (code != TD_OK && request->rerun_from != SIZE_MAX) {
        /* It may fit if it need not keep what a rerun would read. */
        TD_TRY(td_place_steps(&scheduler->fleet, request, TD_PLACE_SAFELY, error));
        code = td_lay_out(request, error);
    }
    return code == TD_OK ? td_check_reply_size(request, error) : code;
}

/* After a model whose outputs had dynamic shapes. */
static td_code resume(td_scheduler *scheduler, td_request *request, td_error *error)
{
    TD_TRY(td_program_resume(&request->program, &request->graph, error));
    TD_TRY(arrange(scheduler, request, error));
    td_trials_consider(&scheduler->trials, request);
    return td_request_grow(request, error);
}

/* What lay only on a device may be gone, so this goes back to before anything did. */
static td_code start_over(td_scheduler *scheduler, td_request *request, td_error *error)
{
    for (size_t i = 0; i < request->home_count; i++)
        td_home_leave_device(&request->homes[i]);
    if (request->rerun_from < request->next_step)
        request->next_step = request->rerun_from;
    return td_place_steps(&scheduler->fleet, request, TD_PLACE_SAFELY, error);
}

/* A lane does not stand still while a process that has ended starts again and compiles. */
static bool has_lost_plan(const td_request *request)
{
    const td_placement *placement = &request->placements[request->next_step];
    return (placement->is_optional || !request->has_left_host) &&
           !td_step_is_alias(request, request->next_step) &&
           !td_plan_is_ready(placement->chosen.plan);
}

static td_code take_step(td_scheduler *scheduler, td_request *request, const td_seat *seat,
                         td_error *error)
{
    const td_placement *placement = &request->placements[request->next_step];
    if (!seat && has_lost_plan(request))
        return start_over(scheduler, request, error);
    const bool ends_stage = request->next_step + 1 == request->program.resolved_count &&
                            !td_can_infer(&request->program);
    const td_code code = td_run_step(request, seat, error);
    if (code == TD_OK)
        return ends_stage ? resume(scheduler, request, error) : TD_OK;
    if (code == TD_CANCELLED || code == TD_DEADLINE_EXCEEDED)
        TD_TRY(td_request_check_wanted(request, error)); /* else the driver gave up by itself */

    td_note_failure(placement->chosen.plan);
    if (code == TD_UNAVAILABLE)
        td_copies_drop_stale(request->memory->copies);
    if (!placement->is_optional)
        return code;
    td_log(TD_LOG_DEBUG, "rerunning a request elsewhere: %s", error->message);
    return start_over(scheduler, request, error);
}

/* Runs steps for as long as they belong to this lane, which may be NULL, or cost less than a
 * hand-over. Sets `next` if the request must move. */
static td_code run_steps(td_scheduler *scheduler, td_lane *lane, td_request *request, stop *next,
                         td_error *error)
{
    TD_TRY(td_request_check_wanted(request, error));
    if (request->awaited && lane)
        TD_TRY(td_place_steps(&scheduler->fleet, request, TD_PLACE_PATIENTLY, error));
    TD_TRY(td_request_load(request, error));
    while (request->next_step < request->graph.step_count) {
        const stop wanted = next_stop(scheduler, request);
        if (wanted.lane != lane &&
            (!runs_on_any_thread(wanted, request) ||
             (wanted.offer && td_plan_seconds(wanted.offer->plan) > handover_seconds))) {
            *next = wanted;
            return TD_OK;
        }
        TD_TRY(take_step(scheduler, request, NULL, error));
        TD_TRY(td_request_check_wanted(request, error));
        if (request->awaited) {
            *next = next_stop(scheduler, request);
            return TD_OK;
        }
    }
    return td_request_deliver(request, error);
}

static void advance(td_scheduler *scheduler, td_lane *lane, td_request *request)
{
    td_error error;
    error.message[0] = '\0';
    stop next = {0};
    const td_code code = run_steps(scheduler, lane, request, &next, &error);
    if (code != TD_OK)
        td_request_fail(request, code, &error);
    else if (next.lane)
        td_lanes_join(&scheduler->lanes, next.lane, next.most_threads, request);
    else
        request->sink->finish(request, NULL);
}

/* Takes its time from the seconds that are left. */
static bool joins_convoy(const td_request *request, void *seconds_left)
{
    if (request->travels_alone || !td_step_can_ride(request))
        return false;
    double *left = seconds_left;
    *left -= td_expected_seconds(request->placements[request->next_step].chosen.plan);
    return *left >= 0;
}

/* Nothing slow runs on this thread until all the riders have gone their ways. */
static void run_convoy(td_scheduler *scheduler, td_request **riders, int count)
{
    TD_CLEANUP(td_convoy_clear) td_convoy convoy = {0};
    int seats[TD_MOST_RIDERS], loaded = 0;
    td_error error;
    for (int i = 0; i < count; i++) {
        td_code code = td_request_check_wanted(riders[i], &error);
        if (code != TD_OK || (code = td_request_load(riders[i], &error)) != TD_OK) {
            td_request_fail(riders[i], code, &error);
            continue;
        }
        seats[loaded] = td_step_board(riders[i], &convoy);
        riders[loaded++] = riders[i];
    }
    td_convoy_drive(&convoy);
    for (int i = 0; i < loaded; i++) {
        td_request *request = riders[i];
        request->travels_alone = !td_convoy_has_brought(&convoy, seats[i]);
        const td_code code =
            request->travels_alone
                ? TD_OK
                : take_step(scheduler, request, &(td_seat){&convoy, seats[i]}, &error);
        if (code != TD_OK)
            td_request_fail(request, code, &error);
        else
            advance(scheduler, NULL, request);
    }
}

static void serve(td_lane *lane, td_request *request)
{
    td_scheduler *scheduler = TD_CONTAINER_OF(lane->all, td_scheduler, lanes);
    td_request *riders[TD_MOST_RIDERS];
    int count = 1;
    double seconds_left = convoy_seconds;
    riders[0] = request;
    if (joins_convoy(request, &seconds_left))
        while (count < TD_MOST_RIDERS &&
               (riders[count] = td_lane_take(lane, joins_convoy, &seconds_left)))
            count++;
    if (count > 1)
        run_convoy(scheduler, riders, count);
    else
        advance(scheduler, lane, request);
}

td_code td_scheduler_check(td_scheduler *scheduler, td_request *request, td_error *error)
{
    TD_TRY(td_bind_inputs(request, error));
    return arrange(scheduler, request, error);
}

static bool may_wait_for_disk(const td_request *request)
{
    for (size_t i = 0; i < request->home_count; i++)
        if (request->homes[i].region && td_region_may_block(request->homes[i].region))
            return true;
    return false;
}

void td_scheduler_submit(td_scheduler *scheduler, td_request *request)
{
    td_trials_consider(&scheduler->trials, request);
    request->seconds += copy_seconds_per_byte * (double)td_request_bytes_to_copy(request);
    const stop first = next_stop(scheduler, request);
    if (request->seconds <= handover_seconds && runs_on_any_thread(first, request) &&
        !may_wait_for_disk(request) && td_lane_is_clear(&scheduler->lanes, first.lane))
        advance(scheduler, first.lane, request);
    else
        td_lanes_join(&scheduler->lanes, first.lane, first.most_threads, request);
}

void td_scheduler_cancel(td_scheduler *scheduler, td_request *request)
{
    td_lanes_cancel(&scheduler->lanes, request);
}

int64_t td_scheduler_waiting(td_scheduler *scheduler)
{
    return td_lanes_waiting(&scheduler->lanes);
}

td_scheduler *td_scheduler_create(const td_settings *settings, const td_registry *registry)
{
    td_scheduler *scheduler = malloc(sizeof *scheduler);
    if (!scheduler)
        return NULL;
    *scheduler = (td_scheduler){{settings, serve, PTHREAD_MUTEX_INITIALIZER},
                                .trials = {scheduler, &scheduler->fleet}};
    if (td_fleet_init(&scheduler->fleet, registry, (int)settings->threads))
        return scheduler;
    td_scheduler_destroy(scheduler);
    return NULL;
}

void td_scheduler_destroy(td_scheduler *scheduler)
{
    if (!scheduler)
        return;
    td_scheduler_cancel(scheduler, &scheduler->trials.request);
    td_registry_interrupt(scheduler->fleet.registry); /* a trial may be stuck in its driver */
    td_lanes_stop(&scheduler->lanes);
    td_fleet_clear(&scheduler->fleet);
    free(scheduler);
}
