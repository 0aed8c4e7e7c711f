/* Model files, as far as a compiled program. The first byte picks the format. */
#include "models/model.h"

#include "core/program.h"
#include "core/util.h"
#include "tests/fuzz/fuzz.h"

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const td_model_format format = (td_model_format)(TD_MODEL_ONNX + data[0] % 3);
    const td_model_options options = {"fuzzed", .has_runtime = data[0] < 128};
    td_error error = {0};
    td_model *model;
    if (accepted(td_model_parse(format, data + 1, size - 1, &options, &model, &error), &error)) {
        lower(model);
        td_model_release(model);
    }
    return 0;
}
