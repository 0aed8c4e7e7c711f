/* The onnxruntime plugin's entry points. It runs whole ONNX models on the processor. */
#include "plugins/onnxruntime/session.h"

/* A run's failure goes to its client, who must not be able to fill the log with it. */
static void pass_to_log(void *context, OrtLoggingLevel level, const char *category, const char *id,
                        const char *where, const char *message)
{
    (void)category;
    (void)id;
    (void)where;
    const td_host *host = ((const td_instance *)context)->host;
    host->log(host, level == ORT_LOGGING_LEVEL_FATAL ? TD_LOG_ERROR : TD_LOG_DEBUG, message);
}

static void close_runtime(td_instance *instance)
{
    if (instance->is_watched)
        watcher_stop(&instance->watcher);
    arena_clear(&instance->arena);
    if (instance->env)
        ort->ReleaseEnv(instance->env);
    free(instance);
}

static td_code start(td_instance *instance, td_error *error)
{
    ORT_TRY(CreateEnvWithCustomLogger(pass_to_log, instance, ORT_LOGGING_LEVEL_WARNING, "tensord",
                                      &instance->env));
    ORT_TRY(DisableTelemetryEvents(instance->env));
    TD_TRY(arena_init(&instance->arena, instance->env, instance->host, error));
    instance->is_watched = watcher_start(&instance->watcher, &instance->arena);
    return instance->is_watched ? TD_OK
                                : td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot start a thread");
}

static td_code open_runtime(const td_host *host, td_instance **opened, td_error *error)
{
    setenv("ORT_DISABLE_TELEMETRY", "1", true);
    TD_TRY(ort_open(error));
    td_instance *instance = calloc(1, sizeof *instance);
    if (!instance)
        return td_out_of_memory(error);
    instance->host = host;
    instance->device = (td_device){TD_DEVICE_CPU, .host_memory = true, .name = "cpu"};
    snprintf(instance->device.description, sizeof instance->device.description,
             "ONNX Runtime %s, %d thread%s", OrtGetApiBase()->GetVersionString(), host->threads,
             host->threads == 1 ? "" : "s");
    const td_code code = start(instance, error);
    if (code == TD_OK)
        *opened = instance;
    else
        close_runtime(instance);
    return code;
}

static int list_devices(td_instance *instance, const td_device **devices)
{
    *devices = &instance->device;
    return 1;
}

static td_code validate(td_instance *instance, int device, const td_work *work, double *seconds,
                        td_error *error)
{
    (void)instance;
    (void)device;
    if (work->job->op.kind != TD_OP_MODEL)
        return td_fail(error, TD_UNIMPLEMENTED, "it runs only whole models");
    *seconds = 1e-3; /* only a run can tell */
    return TD_OK;
}

const td_plugin *td_plugin_entry(void)
{
    static const td_plugin table = {
        .size = sizeof table,
        .abi = TD_PLUGIN_ABI,
        .name = "onnxruntime",
        .open = open_runtime,
        .close = close_runtime,
        .list_devices = list_devices,
        .validate = validate,
        .prepare = session_prepare,
        .release_plan = session_release,
        .run = session_run,
    };
    return &table;
}
