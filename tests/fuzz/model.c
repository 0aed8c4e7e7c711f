/* Model files, as far as a compiled program.
 *
 * The first byte picks the format, and whether the rest is loaded from a folder that also holds a
 * file of weights. A pipeline ends at a zero byte, and what follows is any model that it names. */
#include "models/model.h"

#include <string.h>
#include <unistd.h>

#include "core/program.h"
#include "core/util.h"
#include "tests/fuzz/fuzz.h"

enum { FROM_FOLDER = 64, WITHOUT_RUNTIME = 128 };

static char folder[] = "/tmp/tensord-fuzz-XXXXXX", model_path[64], weights_path[64];

typedef struct content {
    const uint8_t *data;
    size_t size;
} content;

static void save(const char *name, content file)
{
    FILE *stream = fopen(name, "wb");
    REQUIRE(stream && fwrite(file.data, 1, file.size, stream) == file.size && fclose(stream) == 0);
}

static void remove_folder(void)
{
    unlink(model_path);
    unlink(weights_path);
    rmdir(folder);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    static const uint8_t weights[256] = {1};
    REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    snprintf(model_path, sizeof model_path, "%s/model.onnx", folder);
    snprintf(weights_path, sizeof weights_path, "%s/weights", folder);
    save(weights_path, (content){weights, sizeof weights});
    return 0;
}

static void lower(td_model *model)
{
    static int64_t zeros[TD_MAX_STEERING_BYTES / sizeof(int64_t)];
    const td_ports ports = td_model_describe(model)->inputs;
    td_input inputs[8];
    if (ports.count > TD_COUNT(inputs))
        return;
    for (size_t i = 0; i < ports.count; i++) {
        const td_port *port = &ports.at[i];
        td_spec spec = {port->dtype ? port->dtype : TD_FLOAT32, .shape = port->shape};
        if (spec.shape.rank == TD_DYNAMIC)
            spec.shape = (td_shape){4, {1, 3, 8, 8}};
        for (int64_t axis = 0; axis < spec.shape.rank; axis++)
            if (spec.shape.dims[axis] == TD_DYNAMIC)
                spec.shape.dims[axis] = port->steers ? 1 : 8;
        inputs[i] = (td_input){port->name, {spec, zeros}};
    }

    td_error error = {0};
    const td_lowering *lowering;
    if (!accepted(td_model_lower(model, inputs, ports.count, (td_names){0}, &lowering, &error),
                  &error))
        return;
    td_program program;
    if (accepted(td_program_compile(&program, &lowering->graph, &error), &error))
        td_program_clear(&program);
    td_lowering_release(lowering);
}

static td_code find(void *context, const char *name, int64_t version, td_model **model,
                    td_error *error)
{
    const content *file = context;
    const td_model_options options = {name, .has_runtime = version % 2 == 0};
    return td_model_parse(TD_MODEL_ONNX, file->data, file->size, &options, model, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const td_model_format format = (td_model_format)(TD_MODEL_ONNX + data[0] % FROM_FOLDER % 3);
    const uint8_t *end = format == TD_MODEL_PIPELINE ? memchr(data + 1, 0, size - 1) : NULL;
    content named = {end ? end + 1 : data + size, end ? (size_t)(data + size - end - 1) : 0};
    const content file = {data + 1, end ? (size_t)(end - data - 1) : size - 1};
    const td_model_options options = {"fuzzed", !(data[0] & WITHOUT_RUNTIME), 0, find, &named};
    td_error error = {0};
    td_model *model;
    td_code code;
    if (format == TD_MODEL_ONNX && data[0] & FROM_FOLDER) {
        save(model_path, file);
        code = td_model_load(model_path, &options, &model, &error);
    } else {
        code = td_model_parse(format, file.data, file.size, &options, &model, &error);
    }
    if (accepted(code, &error)) {
        REQUIRE(!td_model_data_has_changed(model));
        lower(model);
        td_model_release(model);
    }
    return 0;
}
