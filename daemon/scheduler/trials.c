/* Whenever a device loses a step, its plan is credited with the time that the winner takes. A trial
 * is made once the credit is a multiple of what it would cost, so trials take a bounded share of
 * the time, and none is made for a job that does not recur. */
#include "daemon/scheduler/trials.h"

#include <math.h>
#include <string.h>

#include "core/util.h"

/* Starting a driver costs about this much, and its memory. */
static const int64_t start_credit_ns = 250000000;

static const double least_trial_seconds = 250e-6;

/* Faulting in and filling a trial's buffers often costs more than its op. */
static const double fresh_seconds_per_byte = 0.4e-9;

/* The multiples: for the first three trials, and afterwards. A failure quadruples them, since it
 * may be this job that kills the driver. */
enum { WHILE_LEARNING = 4, ONCE_KNOWN = 64, MOST_DOUBLINGS = 40 };
enum { RUNS_TO_LEARN = 3 * TD_RUNS_IN_TRIAL };

/* As any type it is an ordinary number, and neither 0 nor subnormal. */
enum { MADE_UP_BYTE = 0x3c };

static td_code make_up_inputs(td_request *request, td_error *error)
{
    (void)error;
    for (size_t i = 0; i < request->graph.input_count; i++)
        memset(request->homes[i].data, MADE_UP_BYTE, request->homes[i].bytes);
    return TD_OK;
}

static void finish(td_request *request, const td_error *failure)
{
    (void)failure; /* the plan's notes have it */
    td_request_clear(request);
    TD_CONTAINER_OF(request, td_trials, request)->is_busy = false;
}

/* A trial takes only memory and a place in the queue that nobody is short of. */
static bool admit(td_trials *trials)
{
    td_request *trial = &trials->request;
    td_budget *budget = trial->memory->budget;
    td_error error;
    trial->funds = (td_charge){budget, NULL, TD_FOR_WORK};
    return td_request_compile(trial, &error) == TD_OK &&
           td_scheduler_check(trials->scheduler, trial, &error) == TD_OK &&
           td_scheduler_waiting(trials->scheduler) < trial->memory->settings->max_queue / 2 &&
           !td_budget_has_waiters(budget) &&
           trial->work_bytes <= td_budget_room_for_spares(budget) / 2 &&
           td_charge_resize(&trial->funds, trial->work_bytes, NULL) == TD_OK;
}

static bool start_trial(td_trials *trials, const td_request *like, size_t step,
                        const td_backend_device *device)
{
    static const td_sink sink = {make_up_inputs, finish};
    if (atomic_exchange(&trials->is_busy, true))
        return false;
    const td_job *job = &like->program.steps[step].job;
    static const char *const names[TD_MAX_OPERANDS] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    const td_names inputs = {(size_t)job->input_count, names};
    for (size_t i = 0; i < inputs.count; i++)
        trials->inputs[i] = (td_input){names[i], {job->inputs[i]}};
    for (int i = 0; i < TD_RUNS_IN_TRIAL; i++)
        trials->steps[i] =
            (td_step){like->graph.steps[step].op, inputs, .backend = device->backend->name};
    trials->request = (td_request){
        &sink,
        like->memory,
        &trials->caller,
        INT64_MAX,
        .graph = {trials->inputs, inputs.count, trials->steps, TD_RUNS_IN_TRIAL},
        .sharing = {trials->no_extents},
        .reply_is_chunked = true,
        .trial_of = device,
    };
    if (admit(trials))
        td_scheduler_submit(trials->scheduler, &trials->request);
    else
        finish(&trials->request, NULL);
    return true;
}

static double price_of_tensor(const td_offer *offer, td_direction direction, const td_spec *spec)
{
    const size_t bytes = td_spec_bytes(spec);
    return (double)bytes * fresh_seconds_per_byte + td_transfer_seconds(offer, direction, bytes);
}

static double price_of_trial(const td_offer *offer, const td_job *job)
{
    double seconds = TD_RUNS_IN_TRIAL * td_expected_seconds(offer->plan);
    for (int i = 0; i < job->input_count; i++)
        seconds += price_of_tensor(offer, TD_UPLOAD, &job->inputs[i]);
    for (int i = 0; i < job->output_count; i++)
        seconds += price_of_tensor(offer, TD_DOWNLOAD, &job->outputs[i]);
    const int multiple = td_runs_noted(offer->plan) < RUNS_TO_LEARN ? WHILE_LEARNING : ONCE_KNOWN;
    const int64_t failures = td_plan_notes_of(offer->plan)->at[TD_NOTE_FAILURES];
    return ldexp(fmax(seconds, least_trial_seconds) * multiple,
                 (int)td_min(2 * failures, MOST_DOUBLINGS));
}

static void console(td_trials *trials, const td_request *request, size_t index,
                    const td_offer *loser, int64_t ns)
{
    const td_program_step *step = &request->program.steps[index];
    for (size_t i = 0; !loser->device->facts.host_memory && i < step->input_count; i++) {
        const td_home *home = td_home_of(request, step->inputs[i]);
        if (home->resident && home->bytes > TD_CARRIED_BYTES)
            td_copies_miss(request->memory->copies, td_copy_key_of(home, loser->device));
    }

    _Atomic int64_t *credit = &td_plan_notes_of(loser->plan)->at[TD_NOTE_CREDIT];
    if ((double)(atomic_fetch_add(credit, ns) + ns) * 1e-9 < price_of_trial(loser, &step->job))
        return;
    if (!td_plan_is_ready(loser->plan)) {
        td_backend_start(loser->device->backend);
        td_plan_prepare_soon(loser->plan);
    } else if (td_backlog_seconds(loser) == 0 &&
               start_trial(trials, request, index, loser->device)) {
        *credit = 0;
    }
}

/* Again and again, since a start may fail. A backend that is backing off ignores it. */
static void start_drivers(td_trials *trials, int64_t ns)
{
    if (atomic_fetch_add(&trials->heavy_ns, ns) + ns < start_credit_ns)
        return;
    trials->heavy_ns = 0;
    const td_registry *registry = trials->fleet->registry;
    for (size_t i = 0; i < registry->backend_count; i++)
        if (registry->backends[i]->device_count == 0 &&
            registry->backends[i] != trials->fleet->runtime)
            td_backend_start(registry->backends[i]);
}

void td_trials_consider(td_trials *trials, const td_request *request)
{
    for (size_t i = request->next_step; !request->awaited && i < request->program.resolved_count;
         i++) {
        const td_placement *placement = &request->placements[i];
        if (!placement->is_contested)
            continue;
        const int64_t ns = (int64_t)(fmin(td_expected_seconds(placement->chosen.plan), 3600) * 1e9);
        start_drivers(trials, ns);
        for (size_t k = 0; k < placement->offer_count; k++)
            if (placement->offers[k].device != placement->chosen.device)
                console(trials, request, i, &placement->offers[k], ns);
    }
}
