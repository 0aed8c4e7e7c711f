#include "daemon/scheduler/placement.h"

#include <string.h>

#include "core/error.h"

bool td_step_allows(const td_step *step, const td_backend_device *device)
{
    return !step->backend || !*step->backend || strcmp(step->backend, "auto") == 0 ||
           strcmp(step->backend, device->backend->name) == 0;
}

td_code td_check_backend(const td_step *step, const td_registry *registry, td_error *error)
{
    for (size_t i = 0; i < registry->backend_count; i++)
        if (registry->backends[i]->device_count > 0 &&
            td_step_allows(step, registry->backends[i]->devices))
            return TD_OK;

    char names[256] = "auto";
    for (size_t i = 0; i < registry->backend_count; i++) {
        const size_t length = strlen(names);
        if (td_backend_is_ready(registry->backends[i]))
            snprintf(names + length, sizeof names - length, ", %s", registry->backends[i]->name);
    }
    return td_fail(error, TD_NOT_FOUND, "backend is %s; this daemon has %s",
                   td_quote(step->backend).text, names);
}

static td_code place_step(const td_step *step, const td_job *job, const td_registry *registry,
                          td_placement *best, td_error *error)
{
    TD_TRY(td_check_backend(step, registry, error));
    td_code refusal = TD_UNIMPLEMENTED;
    for (size_t i = 0; i < registry->backend_count; i++) {
        const td_backend_device *device = registry->backends[i]->devices;
        td_cached_plan *plan;
        if (registry->backends[i]->device_count == 0 || !td_step_allows(step, device))
            continue;
        TD_TRY(td_plan_acquire(device, job, &plan, error));
        const td_code code = td_plan_await_verdict(plan, NULL, error);
        if (code != TD_OK) {
            td_plan_release(plan);
            refusal = code;
            td_error_prefix(error, "backend %s declines", device->backend->name);
        } else if (!best->plan || td_plan_seconds(plan) < td_plan_seconds(best->plan)) {
            td_plan_release(best->plan);
            *best = (td_placement){device, plan};
        } else {
            td_plan_release(plan);
        }
    }
    return best->plan ? TD_OK : refusal;
}

td_code td_place_steps(td_request *request, const td_registry *registry, td_error *error)
{
    const td_graph *graph = &request->graph;
    for (size_t i = 0; i < graph->step_count; i++) {
        td_placement *placement = &request->placements[i];
        TD_TRY(td_blame_step(place_step(&graph->steps[i], &request->program.steps[i].job, registry,
                                        placement, error),
                             i, graph->step_count, error));
        if (request->homes[request->program.steps[i].first_output].kind != TD_HOME_ALIAS)
            request->seconds += td_plan_seconds(placement->plan);
    }
    return TD_OK;
}
