#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "graphfile/graph_file.h"
#include "models/ffmpeg/translate.h"
#include "models/form.h"
#include "models/onnx/external.h"
#include "models/onnx/wire.h"

td_model_format td_model_format_of(const char *path)
{
    static const char *const endings[] = {
        [TD_MODEL_ONNX] = ".onnx", [TD_MODEL_FFMPEG] = ".model", [TD_MODEL_PIPELINE] = ".json"};
    const char *ending = strrchr(path, '.');
    for (td_model_format format = TD_MODEL_ONNX; ending && format < TD_COUNT(endings); format++)
        if (strcasecmp(ending, endings[format]) == 0)
            return format;
    return TD_MODEL_NONE;
}

static size_t size_limit(td_model_format format, const td_model_options *options)
{
    const int64_t most = format == TD_MODEL_PIPELINE ? TD_MAX_GRAPH_FILE : TD_MAX_MODEL_BYTES;
    return (size_t)(options->max_bytes > 0 ? td_min(options->max_bytes, most) : most);
}

static void clear_form(td_model *model)
{
    if (model->form)
        model->form->clear(model->content);
    model->form = NULL;
    model->info = (td_model_info){model->info.format};
    td_arena_clear(&model->arena);
}

static td_code load_ffmpeg(td_model *model, td_bytes file, const td_model_options *options,
                           td_error *error)
{
    TD_CLEANUP(td_snapshot_clear) td_snapshot onnx = {TD_MAX_MODEL_BYTES};
    TD_TRY(td_ffmpeg_translate(file, false, &onnx, error));
    const td_code code = td_onnx_load(model, &onnx, NULL, &(td_model_options){0}, error);
    if (code != TD_UNIMPLEMENTED || !options->has_runtime)
        return code;
    clear_form(model);
    td_snapshot_clear(&onnx);
    TD_TRY(td_ffmpeg_translate(file, true, &onnx, error));
    return td_onnx_load(model, &onnx, NULL, options, error);
}

static td_code read_form(td_model *model, td_snapshot *source, const char *path,
                         const td_model_options *options, td_error *error)
{
    if (source->size == 0)
        return td_invalid(error, "the file is empty");
    if (options->name && !(model->name = strdup(options->name)))
        return td_out_of_memory(error);
    switch (model->info.format) {
    case TD_MODEL_ONNX: return td_onnx_load(model, source, path, options, error);
    case TD_MODEL_FFMPEG: return load_ffmpeg(model, td_snapshot_bytes(source), options, error);
    case TD_MODEL_PIPELINE:
        return td_pipeline_load(model, td_snapshot_bytes(source), options, error);
    default: return td_invalid(error, "a model's file must end in .onnx, .model or .json");
    }
}

static td_code make_model(td_model_format format, td_snapshot *source, const char *path,
                          const td_model_options *options, td_model **made, td_error *error)
{
    td_model *model = malloc(sizeof *model);
    if (!model)
        return td_out_of_memory(error);
    *model = (td_model){1, {format}, .cache_mutex = PTHREAD_MUTEX_INITIALIZER};
    const td_code code = read_form(model, source, path, options, error);
    if (code != TD_OK) {
        td_model_release(model);
        return code;
    }
    model->info.bytes += (int64_t)(sizeof *model + model->arena.bytes);
    *made = model;
    return TD_OK;
}

td_code td_model_load(const char *path, const td_model_options *options, td_model **model,
                      td_error *error)
{
    const td_model_format format = td_model_format_of(path);
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC); /* it may be a pipe */
    if (fd < 0)
        return td_fail(error, TD_NOT_FOUND, "cannot open it: %m");
    TD_CLEANUP(td_snapshot_clear) td_snapshot source = {size_limit(format, options)};
    const td_code code = td_snapshot_read(&source, fd, 0, TD_REST_OF_FILE, error);
    close(fd);
    return code != TD_OK ? code : make_model(format, &source, path, options, model, error);
}

td_code td_model_parse(td_model_format format, const void *bytes, size_t size,
                       const td_model_options *options, td_model **model, td_error *error)
{
    TD_CLEANUP(td_snapshot_clear) td_snapshot source = {size_limit(format, options)};
    TD_TRY(td_snapshot_append(&source, (td_bytes){bytes, size}, error));
    return make_model(format, &source, NULL, options, model, error);
}

td_model *td_model_retain(td_model *model)
{
    atomic_fetch_add(&model->references, 1);
    return model;
}

void td_model_release(td_model *model)
{
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    td_model_clear_cache(model);
    clear_form(model);
    pthread_mutex_destroy(&model->cache_mutex);
    td_data_files_free(model->data_files);
    free(model->name);
    free(model);
}

const td_model_info *td_model_describe(const td_model *model)
{
    return &model->info;
}

bool td_model_data_has_changed(const td_model *model)
{
    return td_data_files_have_changed(model->data_files);
}
