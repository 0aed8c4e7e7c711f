#include "daemon/scheduler/models.h"

#include "core/error.h"
#include "core/program.h"
#include "daemon/scheduler/fleet.h"

bool td_can_hold_models(const td_registry *registry)
{
    return td_find_runtime(registry) != NULL;
}

static td_code hold_on(td_backend *backend, const td_whole_model *model, td_cached_plan **held,
                       td_error *error)
{
    td_job job;
    td_model_job(model, &job);
    TD_TRY(td_backend_await(backend, NULL, error));
    td_code code = TD_UNIMPLEMENTED;
    for (int i = 0; code == TD_UNIMPLEMENTED && i < backend->device_count; i++) {
        td_cached_plan *plan;
        TD_TRY(td_plan_acquire(&backend->devices[i], &job, &plan, error));
        code = td_plan_prepare(plan, model, NULL, error);
        if (code == TD_OK)
            *held = plan;
        else
            td_plan_release(plan);
    }
    return code;
}

td_code td_hold_model(const td_registry *registry, const td_whole_model *model,
                      td_held_model **held, td_error *error)
{
    const td_backend *runtime = td_find_runtime(registry);
    for (size_t i = 0; i < registry->backend_count; i++) {
        td_backend *backend = registry->backends[i];
        if (runtime && backend != runtime)
            continue;
        const td_code code = hold_on(backend, model, held, error);
        if (code == TD_OK)
            return TD_OK;
        td_error_prefix(error, "backend %s", backend->name);
        if (runtime)
            return code;
    }
    return td_fail(error, TD_UNIMPLEMENTED,
                   "no backend takes the model; install the onnxruntime plugin");
}

void td_let_go_of_model(td_held_model *held)
{
    td_plan_release(held);
}
