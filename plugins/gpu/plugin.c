/* The plugin's table. */
#include "core/error.h"
#include "plugins/gpu/buffer.h"
#include "plugins/gpu/programs.h"
#include "plugins/gpu/run.h"
#include "plugins/gpu/settings.h"

struct td_instance {
    char *cache_folder;
    int count;
    td_device listed[GPU_MOST_DEVICES];
    gpu_device devices[GPU_MOST_DEVICES];
};

static void release_scratch(const gpu_scratch *scratch, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (scratch[i].block)
            gpu_release_block(scratch[i].block);
}

/* A device that never compiled has nothing to release, and need not be woken. */
static void empty_device(gpu_device *device)
{
    GPU_TURN turn = {0};
    if (!device->programs || gpu_begin_turn(&turn, device, GPU_WORKER, NULL) != TD_OK)
        return;
    gpu_release_programs(device);
    release_scratch(device->states, TD_COUNT(device->states));
    release_scratch(device->staging, TD_COUNT(device->staging));
}

static void close_instance(td_instance *instance)
{
    for (int i = 0; i < instance->count; i++) {
        empty_device(&instance->devices[i]);
        gpu_close(instance->devices[i].driver);
    }
    free(instance->cache_folder);
    free(instance);
}

static td_code add_devices(const td_host *host, td_instance *instance, td_error *error)
{
    gpu_found found[GPU_MOST_DEVICES];
    int count = 0;
    TD_TRY(gpu_find_devices(found, &count, error));
    /* Real GPUs come first. */
    for (td_device_kind kind = TD_DEVICE_GPU; kind <= TD_DEVICE_EMULATED; kind++)
        for (int i = 0; i < count; i++)
            if (found[i].traits.listed.kind == kind)
                instance->devices[instance->count++] = (gpu_device){
                    host, found[i].driver, found[i].traits, .cache_folder = instance->cache_folder,
                    .locks = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER}};
    for (int i = 0; i < instance->count; i++) {
        gpu_device *device = &instance->devices[i];
        td_device *listed = &device->traits.listed;
        snprintf(listed->name, sizeof listed->name, "%s%d",
                 listed->kind == TD_DEVICE_GPU ? "gpu" : "software", i);
        listed->concurrency = 1;
        TD_TRY(gpu_apply_settings(device, error));
        instance->listed[i] = *listed;
    }
    return TD_OK;
}

static td_code open_instance(const td_host *host, td_instance **instance, td_error *error)
{
    td_instance *made = calloc(1, sizeof *made);
    if (!made)
        return td_out_of_memory(error);
    made->cache_folder = gpu_cache_folder(host);
    const td_code code = add_devices(host, made, error);
    if (code == TD_OK)
        *instance = made;
    else
        close_instance(made);
    return code;
}

static int list_devices(td_instance *instance, const td_device **devices)
{
    *devices = instance->listed;
    return instance->count;
}

static td_code validate(td_instance *instance, int device, const td_work *work, double *seconds,
                        td_error *error)
{
    return gpu_estimate(&instance->devices[device], work->job, seconds, error);
}

static void release_plan(td_instance *instance, td_plan *plan)
{
    (void)instance;
    GPU_TURN turn = {0};
    if (gpu_begin_turn(&turn, plan->device, GPU_WORKER, NULL) == TD_OK)
        for (int64_t i = 0; i < plan->count && plan->launches[i].arguments; i++)
            gpu_release_block(plan->launches[i].arguments);
    free(plan->launches);
    free(plan);
}

static td_code fill_plan(td_plan *plan, const td_job *job, td_error *error)
{
    TD_TRY(gpu_plan_launches(plan, job, error));
    TD_TRY(gpu_programs_for(plan->device, &plan->recipe, plan->programs, error));
    GPU_TURN turn = {0};
    TD_TRY(gpu_begin_turn(&turn, plan->device, GPU_WORKER, error));
    td_code code = TD_OK;
    for (int64_t i = 0; i < plan->count && code == TD_OK; i++)
        code = gpu_upload_arguments(plan->device, &plan->launches[i].spread.arguments,
                                    &plan->launches[i].arguments, error);
    return gpu_settle(plan->device, code, error);
}

static td_code prepare(td_instance *instance, int device, const td_work *work, td_plan **plan,
                       td_error *error)
{
    td_plan *made = calloc(1, sizeof *made);
    if (!made)
        return td_out_of_memory(error);
    made->device = &instance->devices[device];
    const td_code code = fill_plan(made, work->job, error);
    if (code == TD_OK)
        *plan = made;
    else
        release_plan(instance, made);
    return code;
}

static td_code run_plan(td_instance *instance, const td_plan *plan, const td_run *run,
                        td_error *error)
{
    (void)instance;
    GPU_TURN turn = {0};
    TD_TRY(gpu_begin_turn(&turn, plan->device, GPU_WORKER, error));
    return gpu_run(plan, run, error);
}

static td_code allocate_buffer(td_instance *instance, int device, size_t bytes,
                               td_device_buffer **buffer, td_error *error)
{
    GPU_TURN turn = {0};
    TD_TRY(gpu_begin_turn(&turn, &instance->devices[device], GPU_WORKER, error));
    const td_code code = gpu_buffer_create(turn.device, (int64_t)bytes, buffer, error);
    return code == TD_OK ? TD_OK : gpu_settle(turn.device, code, error);
}

static void release_buffer(td_instance *instance, td_device_buffer *buffer)
{
    (void)instance;
    GPU_TURN turn = {0};
    if (gpu_begin_turn(&turn, buffer->device, GPU_WORKER, NULL) != TD_OK)
        buffer->count = 0; /* its blocks went with the context */
    gpu_buffer_destroy(buffer);
}

/* Exactly one of `from` and `to` is given. */
static td_code transfer(const td_device_buffer *buffer, const char *from, char *to, int64_t bytes,
                        td_error *error)
{
    GPU_TURN turn = {0};
    TD_TRY(gpu_begin_turn(&turn, buffer->device, GPU_WORKER, error));
    td_code code = TD_OK;
    for (int64_t done = 0; done < bytes && code == TD_OK;) {
        const gpu_range range = gpu_buffer_range(buffer, done, bytes - done);
        code = to ? gpu_read(buffer->device->driver, to + done, range, error)
                  : gpu_write(buffer->device->driver, range, from + done, error);
        done += range.bytes;
    }
    return gpu_settle(buffer->device, code, error);
}

static td_code upload(td_instance *instance, td_device_buffer *to, const void *from, size_t bytes,
                      td_error *error)
{
    (void)instance;
    return transfer(to, from, NULL, (int64_t)bytes, error);
}

static td_code download(td_instance *instance, void *to, const td_device_buffer *from, size_t bytes,
                        td_error *error)
{
    (void)instance;
    return transfer(from, NULL, to, (int64_t)bytes, error);
}

const td_plugin *td_plugin_entry(void)
{
    static const td_plugin table = {
        .size = sizeof table,
        .abi = TD_PLUGIN_ABI,
        .name = gpu_backend_name,
        .open = open_instance,
        .close = close_instance,
        .list_devices = list_devices,
        .validate = validate,
        .prepare = prepare,
        .release_plan = release_plan,
        .run = run_plan,
        .allocate_buffer = allocate_buffer,
        .release_buffer = release_buffer,
        .upload = upload,
        .download = download,
    };
    return &table;
}
