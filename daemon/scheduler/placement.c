#include "daemon/scheduler/placement.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "daemon/scheduler/route.h"

enum {
    MOST_OFFERS = 8,
    RUNS_THAT_PROVE = 2 /* the first may have included a compile */
};

/* The search for one step's devices. */
typedef struct tender {
    const td_fleet *fleet;
    td_request *request;
    td_manner manner;
    size_t step;
    td_code refusal; /* the last, whose message is in `error` */
    td_error *error;
    bool must_wait;
    int count;
    td_offer *offers; /* with room for MOST_OFFERS */
} tender;

bool td_step_is_auto(const td_step *step)
{
    return !step->backend || !*step->backend || strcmp(step->backend, "auto") == 0;
}

td_code td_check_backend(const td_step *step, const td_registry *registry, td_error *error)
{
    if (td_step_is_auto(step) || td_registry_find(registry, step->backend))
        return TD_OK;
    char names[256] = "auto";
    for (size_t i = 0; i < registry->backend_count; i++) {
        const td_backend *backend = registry->backends[i];
        const size_t length = strlen(names);
        if (td_registry_find(registry, backend->name) == backend)
            snprintf(names + length, sizeof names - length, ", %s", backend->name);
    }
    return td_fail(error, TD_NOT_FOUND, "backend is %s; this daemon has %s",
                   td_quote(step->backend).text, names);
}

static void refuse(tender *t, const td_backend *backend, td_code code)
{
    t->refusal = code;
    td_error_prefix(t->error, "backend %s%s", backend->name,
                    code == TD_UNIMPLEMENTED ? " declines" : "");
}

/* NULL if the device declines, or there is no room for its offer. Its verdict may be pending. */
static td_offer *ask(tender *t, size_t site, int index, bool waits)
{
    const td_backend_device *device = &t->fleet->registry->backends[site]->devices[index];
    const td_wait wait = td_request_wait(t->request);
    td_cached_plan *plan = NULL;
    if (t->count == MOST_OFFERS)
        return NULL;
    td_code code =
        td_plan_acquire(device, &t->request->program.steps[t->step].job, &plan, t->error);
    if (code == TD_OK && (waits || td_plan_verdict(plan, NULL) == TD_VERDICT_DECLINED))
        code = td_plan_await_verdict(plan, &wait, t->error);
    if (code != TD_OK) {
        td_plan_release(plan);
        refuse(t, device->backend, code);
        return NULL;
    }
    t->offers[t->count] = (td_offer){device, &t->fleet->sites[site].stations[index], plan, true};
    return &t->offers[t->count++];
}

static void ask_direct_devices(tender *t)
{
    const td_registry *registry = t->fleet->registry;
    for (size_t site = 0; site < registry->backend_count; site++)
        for (int i = 0; i < registry->backends[site]->device_count; i++)
            if (td_is_direct(&registry->backends[site]->devices[i]))
                ask(t, site, i, false);
}

/* A software renderer is no rival: it takes the same processors, and does less with them. */
static void ask_rivals(tender *t)
{
    const td_registry *registry = t->fleet->registry;
    for (size_t site = 0; site < registry->backend_count; site++) {
        td_backend *backend = registry->backends[site];
        for (int i = 0; backend != t->fleet->runtime && i < backend->device_count; i++) {
            const td_backend_device *device = &backend->devices[i];
            if (td_is_direct(device) || device->facts.kind == TD_DEVICE_EMULATED)
                continue;
            td_offer *offer = ask(t, site, i, false);
            if (offer)
                offer->is_eligible =
                    td_runs_noted(offer->plan) >= RUNS_THAT_PROVE && td_plan_is_ready(offer->plan);
        }
    }
}

static void await(tender *t, size_t site)
{
    t->must_wait = true;
    if (!t->request->awaited)
        t->request->awaited = &t->fleet->sites[site];
}

/* For a step that has nowhere else to go. Emulated devices come only after the others. */
static void ask_backend(tender *t, size_t site)
{
    td_backend *backend = t->fleet->registry->backends[site];
    const bool waits = t->manner == TD_PLACE_PATIENTLY;
    if (backend->isolated && backend->device_count == 0) {
        const td_wait wait = td_request_wait(t->request);
        const td_code code = waits ? td_backend_await(backend, &wait, t->error) : TD_OK;
        if (code != TD_OK)
            refuse(t, backend, code);
        if (!waits)
            await(t, site);
    }
    for (int emulated = 0; emulated < 2 && t->count == 0; emulated++) {
        for (int i = 0; i < backend->device_count; i++) {
            const td_backend_device *device = &backend->devices[i];
            const td_backend_device *tried = t->request->trial_of;
            if ((device->facts.kind == TD_DEVICE_EMULATED) != emulated ||
                (tried && device != tried))
                continue;
            const td_offer *offer = ask(t, site, i, waits);
            if (offer && td_plan_verdict(offer->plan, NULL) == TD_VERDICT_PENDING)
                await(t, site);
        }
    }
}

/* Then even a light step may do better where its input is. */
static bool follows_a_rival(const tender *t)
{
    size_t step = t->step;
    while (step > t->request->next_step && td_step_is_alias(t->request, step - 1))
        step--;
    if (step == t->request->next_step)
        return false;
    const td_placement *before = &t->request->placements[step - 1];
    return before->is_contested && before->offer_count > 1;
}

static void collect_offers(tender *t)
{
    const td_registry *registry = t->fleet->registry;
    const td_step *step = &t->request->graph.steps[t->step];
    const td_backend *named = !td_step_is_auto(step) ? td_registry_find(registry, step->backend)
                              : td_model_of(step)    ? t->fleet->runtime
                                                     : NULL;
    if (!named)
        ask_direct_devices(t);
    td_placement *placement = &t->request->placements[t->step];
    placement->is_contested =
        t->count > 0 && t->manner == TD_PLACE_FOR_SPEED && !td_model_of(step) &&
        !td_step_is_alias(t->request, t->step) &&
        (td_plan_seconds(t->offers[0].plan) >= TD_HEAVY_SECONDS || follows_a_rival(t));
    if (placement->is_contested)
        ask_rivals(t);
    for (size_t site = 0; site < registry->backend_count && t->count == 0 && !t->must_wait; site++)
        if (!named || named == registry->backends[site])
            ask_backend(t, site);
}

static td_code find_offers(const td_fleet *fleet, td_request *request, size_t step,
                           td_manner manner, td_error *error)
{
    TD_TRY(td_check_backend(&request->graph.steps[step], fleet->registry, error));
    td_offer offers[MOST_OFFERS];
    tender t = {fleet, request, manner, step, TD_UNIMPLEMENTED, error, .offers = offers};
    collect_offers(&t);
    if (t.count == 0)
        return t.must_wait ? TD_OK : t.refusal;

    td_placement *placement = &request->placements[step];
    placement->chosen = t.offers[0];
    placement->offers = t.count == 1 ? &placement->chosen
                                     : TD_ARENA_NEW(&request->arena, td_offer, (size_t)t.count);
    for (int i = 0; i < t.count; i++) {
        if (placement->offers)
            placement->offers[placement->offer_count++] = t.offers[i];
        else
            td_plan_release(t.offers[i].plan);
    }
    return placement->offers ? TD_OK : td_out_of_memory(error);
}

/* So that no lane of a device stands still for a compile. */
static td_code see_to_plan(const td_fleet *fleet, td_request *request, size_t step,
                           td_manner manner, td_error *error)
{
    const td_offer *chosen = &request->placements[step].chosen;
    if (request->placements[step].is_optional || td_plan_is_ready(chosen->plan))
        return TD_OK;
    if (manner != TD_PLACE_PATIENTLY) {
        for (size_t site = 0; !request->awaited; site++)
            if (fleet->registry->backends[site] == chosen->device->backend)
                request->awaited = &fleet->sites[site];
        return TD_OK;
    }
    const td_wait wait = td_request_wait(request);
    const td_code code =
        td_plan_prepare(chosen->plan, td_model_of(&request->graph.steps[step]), &wait, error);
    if (code != TD_OK)
        td_error_prefix(error, "backend %s", chosen->device->backend->name);
    return code;
}

/* Only the plugins' estimates are held against max-work, so that a refusal is repeatable. A plugin
 * cannot estimate a model, so its lane goes by how long it has taken. */
static td_code add_up(const td_fleet *fleet, td_request *request, td_error *error)
{
    const int64_t most = request->memory->settings->max_work;
    double work = 0;
    for (size_t i = request->next_step; i < request->program.resolved_count; i++) {
        td_placement *placement = &request->placements[i];
        td_cached_plan *plan = placement->chosen.plan;
        if (td_step_is_alias(request, i))
            continue;
        placement->booked_ns = td_book(fleet, &placement->chosen);
        work += td_plan_seconds(plan);
        request->seconds += td_model_of(&request->graph.steps[i]) ? td_expected_seconds(plan)
                                                                  : td_plan_seconds(plan);
    }
    if (!(work <= (double)most))
        return td_fail(
            error, TD_RESOURCE_EXHAUSTED,
            "the request would take about %.0f processor seconds; max-work allows %" PRId64, work,
            most);
    return TD_OK;
}

td_code td_place_steps(const td_fleet *fleet, td_request *request, td_manner manner,
                       td_error *error)
{
    const size_t end = request->program.resolved_count, step_count = request->graph.step_count;
    bool has_choice = false;
    request->awaited = NULL;
    request->seconds = 0;
    request->rerun_from = SIZE_MAX;
    for (size_t i = request->next_step; i < end; i++) {
        td_placement_clear(&request->placements[i]);
        TD_TRY(td_blame_step(find_offers(fleet, request, i, manner, error), i, step_count, error));
        has_choice |= request->placements[i].offer_count > 1;
    }
    if (request->awaited)
        return TD_OK;
    if (has_choice)
        TD_TRY(td_route(request, error));
    for (size_t i = request->next_step; i < end; i++)
        if (!td_step_is_alias(request, i))
            TD_TRY(
                td_blame_step(see_to_plan(fleet, request, i, manner, error), i, step_count, error));
    return add_up(fleet, request, error);
}
