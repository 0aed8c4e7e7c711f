#include "host/execute.h"

#include "core/error.h"

typedef struct staging {
    const td_module *module;
    const td_run *given;
    const bool *on_device;
    td_operand *operands; /* as the plugin gets them */
    int count;            /* of those that are set */
} staging;

static bool is_staged(const staging *s, int operand)
{
    return !(s->on_device && s->on_device[operand]) &&
           td_shape_is_known(&td_run_spec(s->given, operand)->shape);
}

static void release_staging(staging *s)
{
    for (int i = 0; i < s->count; i++)
        if (is_staged(s, i))
            s->module->calls.release_buffer(s->module->instance, s->operands[i].device);
    free(s->operands);
}

static td_code stage_next(staging *s, int device, td_error *error)
{
    const td_run *run = s->given;
    const int i = s->count;
    const td_operand given =
        i < run->input_count ? run->inputs[i] : run->outputs[i - run->input_count];
    if (!is_staged(s, i)) {
        s->operands[s->count++] = given;
        return TD_OK;
    }
    const td_module *module = s->module;
    const size_t bytes = td_spec_bytes(td_run_spec(run, i));
    td_device_buffer **buffer = &s->operands[i].device;
    TD_TRY(module->calls.allocate_buffer(module->instance, device, bytes, buffer, error));
    s->count++;
    return i < run->input_count
               ? module->calls.upload(module->instance, *buffer, given.host, bytes, error)
               : TD_OK;
}

/* The plugin gets a copy of the run, but allocate_output needs the original. */
typedef struct staged_run {
    td_run run;
    const td_run *given;
} staged_run;

static void *allocate_output(const td_run *run, int output, const td_spec *spec)
{
    const td_run *given = TD_CONTAINER_OF(run, staged_run, run)->given;
    return given->allocate_output(given, output, spec);
}

td_code td_execute_run(const td_module *module, int device, const td_plan *plan, const td_run *run,
                       const bool *on_device, td_error *error)
{
    if (module->devices[device].host_memory)
        return module->calls.run(module->instance, plan, run, error);

    const int inputs = run->input_count, count = inputs + run->output_count;
    TD_CLEANUP(release_staging)
    staging s = {module, run, on_device, calloc((size_t)count, sizeof(td_operand))};
    if (!s.operands)
        return td_out_of_memory(error);
    while (s.count < count)
        TD_TRY(stage_next(&s, device, error));

    staged_run staged = {*run, run};
    staged.run.inputs = s.operands;
    staged.run.outputs = s.operands + inputs;
    staged.run.allocate_output = allocate_output;
    TD_TRY(module->calls.run(module->instance, plan, &staged.run, error));
    for (int i = inputs; i < count; i++)
        if (is_staged(&s, i))
            TD_TRY(module->calls.download(module->instance, run->outputs[i - inputs].host,
                                          s.operands[i].device, td_spec_bytes(td_run_spec(run, i)),
                                          error));
    return TD_OK;
}

td_code td_execute_plan(const td_execution *execution, td_error *error)
{
    td_run run = td_run_of(execution->job);
    run.inputs = execution->inputs;
    run.outputs = execution->outputs;
    run.cancel = execution->cancel;
    return td_execute_run(execution->module, execution->device, execution->plan, &run, NULL, error);
}
