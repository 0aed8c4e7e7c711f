/* A plugin that runs in the daemon's process. It has one life. */
#include <string.h>

#include "core/error.h"
#include "daemon/backends/port.h"
#include "host/execute.h"

typedef struct local {
    td_backend backend;
    td_module module;
    td_error problem;
} local;

static local *local_of(td_backend *backend)
{
    return TD_CONTAINER_OF(backend, local, backend);
}

static td_backend_status status(td_backend *backend)
{
    return (td_backend_status){backend->state, .problem = local_of(backend)->problem};
}

static void do_nothing(td_backend *backend)
{
    (void)backend;
}

static td_code await(td_backend *backend, const td_wait *wait, td_error *error)
{
    (void)wait;
    return td_fail(error, TD_UNAVAILABLE, "%s", local_of(backend)->problem.message);
}

static td_code validate(const td_backend_device *device, const td_job *job, const td_wait *wait,
                        double *seconds, td_error *error)
{
    (void)wait;
    const td_module *module = &local_of(device->backend)->module;
    return module->calls.validate(module->instance, device->index, &(td_work){sizeof(td_work), job},
                                  seconds, error);
}

static td_code prepare(const td_backend_device *device, const td_job *job,
                       const td_whole_model *model, const td_wait *wait, td_handle *plan,
                       td_error *error)
{
    (void)wait;
    const td_module *module = &local_of(device->backend)->module;
    const td_work work = {sizeof work, job, model ? model->bytes : NULL, model ? model->size : 0};
    td_plan *made;
    TD_TRY(module->calls.prepare(module->instance, device->index, &work, &made, error));
    *plan = (td_handle){made, 1};
    return TD_OK;
}

static void release_plan(td_backend *backend, td_handle plan)
{
    const td_module *module = &local_of(backend)->module;
    module->calls.release_plan(module->instance, plan.pointer);
}

typedef struct local_run {
    td_run run;
    td_launch *launch;
    int unplaced;
    td_error refusal; /* of a place for an output */
} local_run;

static void *allocate_output(const td_run *run, int output, const td_spec *spec)
{
    local_run *r = TD_CONTAINER_OF(run, local_run, run);
    td_place place;
    const td_code code = td_launch_place(r->launch, run, output, spec, &place, &r->refusal);
    r->unplaced--;
    return code == TD_OK ? place.data : NULL;
}

static td_code run(const td_backend_device *device, td_handle plan, double estimate,
                   const td_run *shapes, td_launch *launch, td_error *error)
{
    (void)estimate;
    static const int never;
    td_operand few[2 * TD_MAX_OPERANDS];
    bool on_device[TD_MOST_OPERANDS];
    const int inputs = shapes->input_count, count = inputs + shapes->output_count;
    TD_AUTO_FREE td_operand *many =
        count > (int)TD_COUNT(few) ? calloc((size_t)count, sizeof *many) : NULL;
    td_operand *operands = count > (int)TD_COUNT(few) ? many : few;
    if (!operands)
        return td_out_of_memory(error);

    local_run r;
    r.run = *shapes;
    r.run.inputs = operands;
    r.run.outputs = operands + inputs;
    r.run.cancel = launch->wait.cancel ? launch->wait.cancel : &never;
    r.run.allocate_output = allocate_output;
    r.launch = launch;
    r.unplaced = 0;
    r.refusal.code = TD_OK;
    for (int i = 0; i < count; i++) {
        const bool is_known = i < inputs || td_shape_is_known(&td_run_spec(shapes, i)->shape);
        const td_place place = !is_known    ? (td_place){0}
                               : i < inputs ? launch->inputs[i]
                                            : launch->outputs[i - inputs];
        on_device[i] = place.on_device != NULL;
        operands[i].host = on_device[i] ? place.on_device->handle.pointer : place.data;
        r.unplaced += !is_known;
    }

    const int64_t start = td_now_ns();
    const td_code code = td_execute_run(&local_of(device->backend)->module, device->index,
                                        plan.pointer, &r.run, on_device, error);
    launch->compute_ns = td_now_ns() - start;
    if (r.refusal.code != TD_OK)
        return td_fail(error, r.refusal.code, "%s", r.refusal.message);
    if (code == TD_OK && r.unplaced != 0)
        return td_fail(error, TD_INTERNAL, "the plugin did not give each output once");
    return code;
}

static td_code allocate(const td_backend_device *device, size_t bytes, const td_wait *wait,
                        td_handle *buffer, td_error *error)
{
    (void)wait;
    const td_module *module = &local_of(device->backend)->module;
    td_device_buffer *made;
    TD_TRY(module->calls.allocate_buffer(module->instance, device->index, bytes, &made, error));
    *buffer = (td_handle){made, 1};
    return TD_OK;
}

static void release_buffer(td_backend *backend, td_handle buffer)
{
    const td_module *module = &local_of(backend)->module;
    module->calls.release_buffer(module->instance, buffer.pointer);
}

static td_code copy(td_device_memory *memory, td_place host, size_t bytes, bool to_device,
                    const td_wait *wait, td_error *error)
{
    (void)wait;
    const td_module *module = &local_of(memory->backend)->module;
    td_device_buffer *buffer = memory->handle.pointer;
    return to_device ? module->calls.upload(module->instance, buffer, host.data, bytes, error)
                     : module->calls.download(module->instance, host.data, buffer, bytes, error);
}

static void destroy(td_backend *backend)
{
    td_module_close(&local_of(backend)->module);
    free(local_of(backend));
}

static td_code load(local *l, const char *path, const td_host *host, td_backend *const *loaded,
                    size_t loaded_count, td_error *error)
{
    TD_TRY(td_module_open(&l->module, path, host, error));
    const char *name = l->module.calls.name;
    for (size_t i = 0; i < loaded_count; i++)
        if (td_backend_is_ready(loaded[i]) && strcmp(loaded[i]->name, name) == 0)
            return td_fail(error, TD_ALREADY_EXISTS, "%s already provides the backend %s",
                           loaded[i]->file, name);
    char *own_name = strdup(name);
    if (!own_name)
        return td_out_of_memory(error);
    free(l->backend.name);
    l->backend.name = own_name;
    for (int i = 0; i < l->module.device_count; i++)
        TD_TRY(td_backend_add_device(&l->backend, &l->module.devices[i], error));
    return TD_OK;
}

td_backend *td_local_backend_create(const char *path, const td_host *host,
                                    td_backend *const *loaded, size_t loaded_count)
{
    static const td_port port = {status,         do_nothing,   await,      validate,
                                 prepare,        release_plan, run,        allocate,
                                 release_buffer, copy,         do_nothing, destroy};
    local *l = calloc(1, sizeof *l);
    if (!l)
        return NULL;
    if (!td_backend_init(&l->backend, &port, path)) {
        td_backend_destroy(&l->backend);
        return NULL;
    }
    const bool works = load(l, path, host, loaded, loaded_count, &l->problem) == TD_OK;
    l->backend.life = works;
    l->backend.state = works ? TD_BACKEND_READY : TD_BACKEND_FAILED;
    if (!works && l->backend.device_count == 0)
        td_module_close(&l->module);
    return &l->backend;
}
