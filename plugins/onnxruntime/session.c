#include "plugins/onnxruntime/session.h"

#include <malloc.h>
#include <string.h>

#include "plugins/onnxruntime/turns.h"

ORT_RELEASER(SessionOptions)
ORT_RELEASER(RunOptions)

struct td_plan {
    OrtSession *session;
    turns turns; /* the one part that runs change */
    size_t input_count, output_count;
    char *names[]; /* of the inputs, and then of the outputs */
};

static const char *const configuration[][2] = {
    /* Helper threads spin between the operators of a run, and never between runs. */
    {"session.force_spinning_stop", "1"},

    /* The daemon has checked the bytes as ONNX, so they must not be taken for anything else. */
    {"session.load_model_format", "ONNX"},

    /* It has also inlined external data. Should it have missed any, no file lies below this. */
    {"session.model_external_initializers_file_folder_path", "/dev/null"},
};

static td_code load(const td_instance *instance, const td_work *work, td_plan *plan,
                    td_error *error)
{
    TD_CLEANUP(release_SessionOptions) OrtSessionOptions *options = NULL;
    ORT_TRY(CreateSessionOptions(&options));
    ORT_TRY(SetIntraOpNumThreads(options, instance->host->threads));
    ORT_TRY(DisableMemPattern(options)); /* it would keep one for every shape that it ever saw */
    for (size_t i = 0; i < TD_COUNT(configuration); i++)
        ORT_TRY(AddSessionConfigEntry(options, configuration[i][0], configuration[i][1]));
    ORT_TRY(CreateSessionFromArray(instance->env, work->model, work->model_bytes, options,
                                   &plan->session));

    size_t inputs, outputs;
    ORT_TRY(SessionGetInputCount(plan->session, &inputs));
    ORT_TRY(SessionGetOutputCount(plan->session, &outputs));
    if (inputs != plan->input_count || outputs != plan->output_count)
        return td_invalid(error, "ONNX Runtime finds %zu inputs and %zu outputs, not %zu and %zu",
                          inputs, outputs, plan->input_count, plan->output_count);
    for (size_t i = 0; i < inputs; i++)
        ORT_TRY(SessionGetInputName(plan->session, i, instance->allocator, &plan->names[i]));
    for (size_t i = 0; i < outputs; i++)
        ORT_TRY(
            SessionGetOutputName(plan->session, i, instance->allocator, &plan->names[inputs + i]));
    return TD_OK;
}

td_code session_prepare(td_instance *instance, int device, const td_work *work, td_plan **prepared,
                        td_error *error)
{
    (void)device;
    const size_t inputs = (size_t)work->job->op.model.input_count,
                 outputs = (size_t)work->job->op.model.output_count;
    td_plan *plan = calloc(1, sizeof *plan + (inputs + outputs) * sizeof(char *));
    if (!plan)
        return td_out_of_memory(error);
    turns_init(&plan->turns, instance->host->threads);
    plan->input_count = inputs;
    plan->output_count = outputs;
    const td_code code = load(instance, work, plan, error);
    if (code != TD_OK) {
        session_release(instance, plan);
        return code;
    }
    malloc_trim(0); /* loading takes a few times the model's size */
    *prepared = plan;
    return TD_OK;
}

void session_release(td_instance *instance, td_plan *plan)
{
    for (size_t i = 0; i < plan->input_count + plan->output_count && plan->names[i]; i++)
        instance->allocator->Free(instance->allocator, plan->names[i]);
    if (plan->session)
        ort->ReleaseSession(plan->session);
    free(plan);
    malloc_trim(0);
}

static td_code wrap(const td_instance *instance, void *data, const td_spec *spec, OrtValue **value,
                    td_error *error)
{
    ORT_TRY(CreateTensorWithDataAsOrtValue(instance->host_memory, data, td_spec_bytes(spec),
                                           spec->shape.dims, (size_t)spec->shape.rank,
                                           ort_type_of(spec->dtype), value));
    return TD_OK;
}

/* For an output that ONNX Runtime had to allocate itself. */
static td_code hand_over(const td_run *run, int output, OrtValue *value, td_error *error)
{
    td_spec spec;
    void *from;
    TD_TRY(ort_describe(value, &spec, error));
    ORT_TRY(GetTensorMutableData(value, &from));
    void *to = run->allocate_output(run, output, &spec);
    if (!to)
        return td_out_of_memory(error);
    if (td_spec_bytes(&spec) > 0)
        memcpy(to, from, td_spec_bytes(&spec));
    return TD_OK;
}

static td_code infer(td_instance *instance, const td_plan *plan, const td_run *run,
                     OrtValue **inputs, OrtValue **outputs, td_error *error)
{
    for (int i = 0; i < run->input_count; i++)
        TD_TRY(wrap(instance, run->inputs[i].host, &run->input_specs[i], &inputs[i], error));
    for (int i = 0; i < run->output_count; i++)
        if (td_shape_is_known(&run->output_specs[i].shape))
            TD_TRY(wrap(instance, run->outputs[i].host, &run->output_specs[i], &outputs[i], error));

    TD_CLEANUP(release_RunOptions) OrtRunOptions *options = NULL;
    ORT_TRY(CreateRunOptions(&options));
    const char *const *names = (const char *const *)plan->names;
    watched_run watched = {run, options};
    const turn mine = turn_begin((turns *)&plan->turns, run);
    canceller_watch(&instance->canceller, &watched);
    const td_code code = ort_check(ort->Run(plan->session, options, names,
                                            (const OrtValue *const *)inputs, plan->input_count,
                                            names + plan->input_count, plan->output_count, outputs),
                                   error);
    canceller_forget(&instance->canceller, &watched);
    turn_end((turns *)&plan->turns, mine);
    if (code != TD_OK)
        return td_run_cancelled(run) ? td_fail(error, TD_CANCELLED, "the run was cancelled") : code;

    for (int i = 0; i < run->output_count; i++) {
        const td_code given = td_shape_is_known(&run->output_specs[i].shape)
                                  ? TD_OK
                                  : hand_over(run, i, outputs[i], error);
        if (given != TD_OK) {
            td_error_prefix(error, "output %s", td_quote(names[run->input_count + i]).text);
            return given;
        }
    }
    return TD_OK;
}

td_code session_run(td_instance *instance, const td_plan *plan, const td_run *run, td_error *error)
{
    const size_t count = plan->input_count + plan->output_count;
    TD_AUTO_FREE OrtValue **values = calloc(count + 1, sizeof(OrtValue *));
    if (!values)
        return td_out_of_memory(error);
    const td_code code = infer(instance, plan, run, values, values + plan->input_count, error);
    for (size_t i = 0; i < count; i++)
        if (values[i])
            ort->ReleaseValue(values[i]);
    return code;
}
