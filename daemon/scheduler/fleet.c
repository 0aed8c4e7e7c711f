#include "daemon/scheduler/fleet.h"

#include <math.h>

#include "core/util.h"

static const double class_limits[TD_COST_CLASSES - 1] = {1e-3, 30e-3, 1};

/* Until a transfer of that size has been timed. */
enum { GUESSED_PS_PER_BYTE = 200 };

/* Drivers put off some compiling until a kernel first runs. */
static const double first_run_seconds = 0.1;

enum { RUNS_THAT_REDEEM = 16 };

const td_backend *td_find_runtime(const td_registry *registry)
{
    return td_registry_find(registry, "onnxruntime");
}

bool td_fleet_init(td_fleet *fleet, const td_registry *registry, int threads)
{
    *fleet = (td_fleet){registry, td_find_runtime(registry), threads,
                        calloc(registry->backend_count, sizeof(td_site))};
    return fleet->sites != NULL;
}

void td_fleet_clear(td_fleet *fleet)
{
    free(fleet->sites);
}

int td_cost_class(const td_backend_device *device, double seconds)
{
    int class = 0;
    while ((!device || device->facts.concurrency == 0) && class < TD_COST_CLASSES - 1 &&
           seconds > class_limits[class])
        class += 1;
    return class;
}

static void add_sample(_Atomic int64_t *series, int64_t sample)
{
    const int64_t count = series[0];
    series[1 + count % TD_KEPT_SAMPLES] = sample;
    series[0] = count + 1;
}

/* -1 if there is none. */
static int64_t best_sample(const _Atomic int64_t *series)
{
    int64_t best = -1;
    for (int64_t i = td_min(series[0], TD_KEPT_SAMPLES); i > 0; i--)
        best = best < 0 ? series[i] : td_min(best, series[i]);
    return best;
}

static _Atomic int64_t *note_of(td_cached_plan *plan, int note)
{
    return &td_plan_notes_of(plan)->at[note];
}

int64_t td_runs_noted(td_cached_plan *plan)
{
    return *note_of(plan, TD_NOTE_SERIES);
}

void td_note_run(td_cached_plan *plan, int64_t ns)
{
    add_sample(note_of(plan, TD_NOTE_SERIES), ns);
    if (td_runs_noted(plan) == RUNS_THAT_REDEEM)
        *note_of(plan, TD_NOTE_FAILURES) = 0;
}

void td_note_failure(td_cached_plan *plan)
{
    *note_of(plan, TD_NOTE_SERIES) = 0;
    *note_of(plan, TD_NOTE_CREDIT) = 0;
    *note_of(plan, TD_NOTE_FAILURES) += 1;
}

double td_expected_seconds(td_cached_plan *plan)
{
    const int64_t ns = best_sample(note_of(plan, TD_NOTE_SERIES));
    return ns < 0 ? td_plan_seconds(plan) : (double)ns * 1e-9;
}

/* Each class is four times as large as the one before. */
static _Atomic int64_t *rates_of(td_station *station, td_direction direction, size_t bytes)
{
    const int class = (63 - __builtin_clzll(bytes / TD_CARRIED_BYTES)) / 2;
    return station->ps_per_byte[direction][td_min(class, TD_SIZE_CLASSES - 1)];
}

void td_note_transfer(td_station *station, td_direction direction, size_t bytes, int64_t ns)
{
    if (bytes > TD_CARRIED_BYTES)
        add_sample(rates_of(station, direction, bytes), ns * 1000 / (int64_t)bytes);
}

double td_transfer_seconds(const td_offer *offer, td_direction direction, size_t bytes)
{
    if (offer->device->facts.host_memory || bytes <= TD_CARRIED_BYTES)
        return 0;
    const int64_t rate = best_sample(rates_of(offer->station, direction, bytes));
    return (double)(rate < 0 ? GUESSED_PS_PER_BYTE : rate) * 1e-12 * (double)bytes;
}

static _Atomic int64_t *backlog_of(const td_offer *offer)
{
    return &offer->station->backlog_ns[td_cost_class(offer->device, td_plan_seconds(offer->plan))];
}

/* For how long the step keeps the whole device busy. */
static double load_of(const td_fleet *fleet, const td_offer *offer)
{
    const int concurrency = offer->device->facts.concurrency;
    const double seconds = td_expected_seconds(offer->plan);
    if (!td_is_direct(offer->device) && td_runs_noted(offer->plan) == 0)
        return fmax(seconds, first_run_seconds);
    if (concurrency > 0)
        return seconds / concurrency;
    /* It takes between one thread and all of them, and the estimate is for one. */
    return fmin(seconds, fmax(seconds, td_plan_seconds(offer->plan)) / fleet->threads);
}

int64_t td_book(const td_fleet *fleet, const td_offer *offer)
{
    if (td_is_direct(offer->device) && td_plan_seconds(offer->plan) < TD_HEAVY_SECONDS)
        return 0;
    const int64_t ns = (int64_t)(fmin(load_of(fleet, offer), 3600) * 1e9);
    *backlog_of(offer) += ns;
    return ns;
}

void td_unbook(const td_offer *offer, int64_t booked_ns)
{
    if (booked_ns != 0)
        *backlog_of(offer) -= booked_ns;
}

double td_backlog_seconds(const td_offer *offer)
{
    return (double)*backlog_of(offer) * 1e-9;
}
