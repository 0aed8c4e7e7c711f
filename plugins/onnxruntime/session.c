#include "plugins/onnxruntime/session.h"

#include <string.h>

#include "core/declared.h"
#include "plugins/onnxruntime/turns.h"

ORT_RELEASER(SessionOptions)
ORT_RELEASER(RunOptions)

struct td_plan {
    OrtSession *session;
    turns turns; /* the one part that runs change */
    size_t input_count, output_count;
    bool *is_input; /* for each output */
    char *names[];  /* of the inputs, and then of the outputs */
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
    TD_TRY(arena_configure(options, error));
    ORT_TRY(CreateSessionFromArray(instance->env, work->model, work->model_bytes, options,
                                   &plan->session));

    /* New helpers spin until a run ends, even one that is refused. */
    ort_check(ort->Run(plan->session, NULL, NULL, NULL, 0, NULL, 0, NULL), NULL);

    size_t inputs, outputs;
    ORT_TRY(SessionGetInputCount(plan->session, &inputs));
    ORT_TRY(SessionGetOutputCount(plan->session, &outputs));
    if (inputs != plan->input_count || outputs != plan->output_count)
        return td_invalid(error, "ONNX Runtime finds %zu inputs and %zu outputs, not %zu and %zu",
                          inputs, outputs, plan->input_count, plan->output_count);
    for (size_t i = 0; i < inputs; i++)
        ORT_TRY(SessionGetInputName(plan->session, i, ort_allocator, &plan->names[i]));
    for (size_t i = 0; i < outputs; i++)
        ORT_TRY(SessionGetOutputName(plan->session, i, ort_allocator, &plan->names[inputs + i]));
    if (!(plan->is_input = calloc(outputs + 1, sizeof *plan->is_input)))
        return td_out_of_memory(error);
    for (size_t i = 0; i < outputs; i++)
        for (size_t k = 0; k < inputs; k++)
            plan->is_input[i] |= strcmp(plan->names[inputs + i], plan->names[k]) == 0;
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

    /* Loading takes a few times the model's size. And weights are added to the arena unchecked,
     * which has no bound at all for as long as it is beyond it. */
    arena_sweep(&instance->arena);
    *prepared = plan;
    return TD_OK;
}

void session_release(td_instance *instance, td_plan *plan)
{
    for (size_t i = 0; i < plan->input_count + plan->output_count && plan->names[i]; i++)
        ort_allocator->Free(ort_allocator, plan->names[i]);
    if (plan->session)
        ort->ReleaseSession(plan->session);
    free(plan->is_input);
    free(plan);
    arena_sweep(&instance->arena);
}

/* For an output that is also an input, ONNX Runtime leaves the memory that it is given untouched.
 */
static bool is_written_in_place(const td_plan *plan, const td_run *run, int output)
{
    return !plan->is_input[output] && td_shape_is_known(&run->output_specs[output].shape);
}

/* For any other output. */
static td_code hand_over(const td_run *run, int output, OrtValue *value, td_error *error)
{
    td_spec spec;
    void *from;
    TD_TRY(ort_describe(value, &spec, error));
    ORT_TRY(GetTensorMutableData(value, &from));
    const td_spec *declared = &run->output_specs[output];
    const bool is_known = td_shape_is_known(&declared->shape);
    if (is_known && !td_spec_fits(&spec, declared))
        return td_invalid(error, "it is not of the type and shape that the model declares");
    void *to = is_known ? run->outputs[output].host : run->allocate_output(run, output, &spec);
    if (!to)
        return td_out_of_memory(error);
    if (td_spec_bytes(&spec) > 0)
        memcpy(to, from, td_spec_bytes(&spec));
    return TD_OK;
}

static td_code run_once(td_instance *instance, const td_plan *plan, const td_run *run,
                        OrtValue **values, td_error *error)
{
    TD_CLEANUP(release_RunOptions) OrtRunOptions *options = NULL;
    ORT_TRY(CreateRunOptions(&options));
    const char *const *names = (const char *const *)plan->names;
    const size_t inputs = plan->input_count;
    watched_run watched = {run, options};
    const turn mine = turn_begin((turns *)&plan->turns, run);
    watcher_add(&instance->watcher, &watched);
    const td_code code =
        ort_check(ort->Run(plan->session, options, names, (const OrtValue *const *)values, inputs,
                           names + inputs, plan->output_count, values + inputs),
                  error);
    watcher_remove(&instance->watcher, &watched);
    turn_end((turns *)&plan->turns, mine);
    return code != TD_OK && td_run_cancelled(run)
               ? td_fail(error, TD_CANCELLED, "the run was cancelled")
               : code;
}

/* The arena may be full only of regions that are free, but too small. */
static td_code run_within_bound(td_instance *instance, const td_plan *plan, const td_run *run,
                                OrtValue **values, td_error *error)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        const td_code code = run_once(instance, plan, run, values, error);
        if (code != TD_RESOURCE_EXHAUSTED)
            return code;
        arena_sweep(&instance->arena);
    }
    return td_fail(error, TD_RESOURCE_EXHAUSTED,
                   "the run needs more than is free of the %zu bytes that the memory setting "
                   "allows ONNX Runtime",
                   instance->arena.most_bytes);
}

/* `values` has room for the inputs, and then the outputs. */
static td_code infer(td_instance *instance, const td_plan *plan, const td_run *run,
                     OrtValue **values, td_error *error)
{
    OrtValue **outputs = values + run->input_count;
    for (int i = 0; i < run->input_count; i++)
        TD_TRY(ort_wrap(run->inputs[i].host, &run->input_specs[i], &values[i], error));
    for (int i = 0; i < run->output_count; i++)
        if (is_written_in_place(plan, run, i))
            TD_TRY(ort_wrap(run->outputs[i].host, &run->output_specs[i], &outputs[i], error));
    TD_TRY(run_within_bound(instance, plan, run, values, error));
    for (int i = 0; i < run->output_count; i++) {
        const td_code code =
            is_written_in_place(plan, run, i) ? TD_OK : hand_over(run, i, outputs[i], error);
        if (code != TD_OK) {
            td_error_prefix(error, "output %s", td_quote(plan->names[run->input_count + i]).text);
            return code;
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
    const td_code code = infer(instance, plan, run, values, error);
    for (size_t i = 0; i < count; i++)
        if (values[i])
            ort->ReleaseValue(values[i]);
    return code;
}
