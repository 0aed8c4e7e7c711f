/* The methods that describe the server and its models. */
#include <string.h>

#include "core/error.h"
#include "daemon/inference/methods.h"
#include "daemon/models/catalog.h"

static td_code server_live(td_inquiry *q, td_error *error)
{
    (void)error;
    ((Inference__ServerLiveResponse *)q->answer)->live = true;
    return TD_OK;
}

/* No call arrives before the folder has been loaded, and one bad file must not stop the rest. */
static td_code server_ready(td_inquiry *q, td_error *error)
{
    (void)error;
    ((Inference__ServerReadyResponse *)q->answer)->ready = true;
    return TD_OK;
}

static td_code server_metadata(td_inquiry *q, td_error *error)
{
    (void)error;
    static char *extensions[] = {"classification", "model_configuration", "model_repository",
                                 "statistics", "system_shared_memory"};
    Inference__ServerMetadataResponse *answer = q->answer;
    answer->name = "tensord";
    answer->version = TD_VERSION;
    answer->extensions = extensions;
    answer->n_extensions = TD_COUNT(extensions);
    return TD_OK;
}

static td_code model_ready(td_inquiry *q, td_error *error)
{
    const Inference__ModelReadyRequest *asked = q->asked;
    TD_CLEANUP(td_served_drop) td_served *served = NULL;
    const td_code code =
        td_catalog_look_up(q->engine->catalog, asked->name, asked->version, &served, error);
    ((Inference__ModelReadyResponse *)q->answer)->ready = code == TD_OK;
    return code == TD_INVALID_ARGUMENT ? code : TD_OK;
}

static char *platform_of(const td_model_info *info)
{
    if (info->format == TD_MODEL_PIPELINE)
        return "tensord_pipeline";
    return info->needs_runtime ? "onnxruntime_onnx" : "tensord_onnx";
}

/* The protocol cannot say that a rank is open. Such a port shows one open dimension. */
static int64_t *copy_dims(td_arena *arena, const td_shape *shape, size_t *rank)
{
    static const td_shape open = {1, {TD_DYNAMIC}};
    shape = shape->rank == TD_DYNAMIC ? &open : shape;
    *rank = (size_t)shape->rank;
    int64_t *dims = TD_ARENA_NEW(arena, int64_t, *rank);
    return dims ? memcpy(dims, shape->dims, *rank * sizeof *dims) : NULL;
}

static pb_tensor_metadata **describe_ports(td_arena *arena, td_ports ports, size_t *count)
{
    pb_tensor_metadata **list = td_arena_messages(
        arena, &inference__model_metadata_response__tensor_metadata__descriptor, ports.count);
    for (size_t i = 0; list && i < ports.count; i++) {
        list[i]->name = td_arena_copy(arena, ports.at[i].name);
        list[i]->datatype = (char *)td_datatype_of(ports.at[i].dtype)->name;
        list[i]->shape = copy_dims(arena, &ports.at[i].shape, &list[i]->n_shape);
    }
    *count = ports.count;
    return list;
}

static td_code model_metadata(td_inquiry *q, td_error *error)
{
    const Inference__ModelMetadataRequest *asked = q->asked;
    pb_model_metadata *answer = q->answer;
    TD_CLEANUP(td_served_drop) td_served *served = NULL;
    TD_TRY(td_catalog_look_up(q->engine->catalog, asked->name, asked->version, &served, error));
    const td_model_info *info = td_model_describe(served->model);
    answer->name = asked->name;
    answer->platform = platform_of(info);
    answer->inputs = describe_ports(&q->arena, info->inputs, &answer->n_inputs);
    answer->outputs = describe_ports(&q->arena, info->outputs, &answer->n_outputs);

    size_t count;
    const td_catalog_entry *entries = td_catalog_lock(q->engine->catalog, asked->name, &count);
    answer->versions = TD_ARENA_NEW(&q->arena, char *, count);
    while (answer->versions && count-- > 0)
        if (entries[count].served)
            answer->versions[answer->n_versions++] =
                td_arena_copy(&q->arena, entries[count].served->version);
    td_catalog_unlock(q->engine->catalog);
    return TD_OK;
}

/* For ModelInput and ModelOutput, which differ only in their field numbers. */
#define CONFIGURE(arena, message, port)                                        \
    do {                                                                       \
        (message)->name = td_arena_copy(arena, (port).name);                   \
        (message)->data_type = td_datatype_of((port).dtype)->in_config;        \
        (message)->dims = copy_dims(arena, &(port).shape, &(message)->n_dims); \
    } while (0)

/* It has no `parameters`: some clients evaluate the text of those as code. */
static td_code model_config(td_inquiry *q, td_error *error)
{
    const Inference__ModelConfigRequest *asked = q->asked;
    td_arena *arena = &q->arena;
    TD_CLEANUP(td_served_drop) td_served *served = NULL;
    TD_TRY(td_catalog_look_up(q->engine->catalog, asked->name, asked->version, &served, error));
    const td_model_info *info = td_model_describe(served->model);
    Inference__ModelConfig *config = td_arena_message(arena, &inference__model_config__descriptor);
    if (!config)
        return td_out_of_memory(error);
    config->name = asked->name;
    config->platform = platform_of(info);
    config->backend = info->needs_runtime ? "onnxruntime" : "tensord";
    config->input =
        td_arena_messages(arena, &inference__model_input__descriptor, info->inputs.count);
    for (; config->input && config->n_input < info->inputs.count; config->n_input++)
        CONFIGURE(arena, config->input[config->n_input], info->inputs.at[config->n_input]);
    config->output =
        td_arena_messages(arena, &inference__model_output__descriptor, info->outputs.count);
    for (; config->output && config->n_output < info->outputs.count; config->n_output++)
        CONFIGURE(arena, config->output[config->n_output], info->outputs.at[config->n_output]);
    ((Inference__ModelConfigResponse *)q->answer)->config = config;
    return TD_OK;
}

static Inference__StatisticDuration *duration(td_arena *arena, int64_t count, int64_t ns)
{
    Inference__StatisticDuration *made =
        td_arena_message(arena, &inference__statistic_duration__descriptor);
    if (made) {
        made->count = (uint64_t)count;
        made->ns = (uint64_t)ns;
    }
    return made;
}

static uint64_t milliseconds_since_1970(int64_t ns)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)(now.tv_sec * 1000 + (now.tv_nsec - (td_now_ns() - ns)) / 1000000);
}

static void describe_statistics(td_arena *arena, const td_served *served,
                                Inference__ModelStatistics *to)
{
    const td_model_statistics *sums = &served->statistics;
    const int64_t count = sums->successes;
    Inference__InferStatistics *times = to->inference_stats =
        td_arena_message(arena, &inference__infer_statistics__descriptor);
    to->memory_usage = td_arena_messages(arena, &inference__memory_usage__descriptor, 1);
    if (arena->failed)
        return;
    to->name = td_arena_copy(arena, served->id.name);
    to->version = td_arena_copy(arena, served->version);
    to->last_inference = sums->last_call_ns ? milliseconds_since_1970(sums->last_call_ns) : 0;
    to->inference_count = to->execution_count = (uint64_t)count;
    to->n_memory_usage = 1;
    to->memory_usage[0]->type = "CPU";
    to->memory_usage[0]->byte_size = (uint64_t)served->charge.bytes;
    times->success = duration(arena, count, sums->success_ns);
    times->fail = duration(arena, sums->failures, sums->failure_ns);
    times->queue = duration(arena, count, sums->queue_ns);
    times->compute_input = duration(arena, count, sums->input_ns);
    times->compute_infer = duration(arena, count, sums->compute_ns);
    times->compute_output = duration(arena, count, sums->output_ns);
}

static td_code model_statistics(td_inquiry *q, td_error *error)
{
    const Inference__ModelStatisticsRequest *asked = q->asked;
    Inference__ModelStatisticsResponse *answer = q->answer;
    TD_CLEANUP(td_served_drop) td_served *named = NULL;
    if (*asked->name || *asked->version)
        TD_TRY(td_catalog_look_up(q->engine->catalog, asked->name, asked->version, &named, error));

    size_t count;
    const td_catalog_entry *entry = td_catalog_lock(q->engine->catalog, asked->name, &count);
    answer->model_stats =
        td_arena_messages(&q->arena, &inference__model_statistics__descriptor, count);
    for (; answer->model_stats && count > 0; count--, entry++)
        if (entry->served &&
            (!*asked->version || strcmp(asked->version, entry->served->version) == 0))
            describe_statistics(&q->arena, entry->served,
                                answer->model_stats[answer->n_model_stats++]);
    td_catalog_unlock(q->engine->catalog);
    return TD_OK;
}

TD_INQUIRY(server_live, "ServerLive", server_live, server_live);
TD_INQUIRY(server_ready, "ServerReady", server_ready, server_ready);
TD_INQUIRY(server_metadata, "ServerMetadata", server_metadata, server_metadata);
TD_INQUIRY(model_ready, "ModelReady", model_ready, model_ready);
TD_INQUIRY(model_metadata, "ModelMetadata", model_metadata, model_metadata);
TD_INQUIRY(model_config, "ModelConfig", model_config, model_config);
TD_INQUIRY(model_statistics, "ModelStatistics", model_statistics, model_statistics);
