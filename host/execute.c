#include "host/execute.h"

#include "core/error.h"

static td_code run_on(const td_execution *execution, const td_operand *inputs,
                      const td_operand *outputs, td_error *error)
{
    const td_run run = {sizeof run, inputs, outputs, .cancel = execution->cancel};
    return execution->module->calls.run(execution->module->instance, execution->plan, &run, error);
}

/* The caller releases whatever buffers this leaves in `inputs` and `outputs`. */
static td_code run_staged(const td_execution *execution, td_operand *inputs, td_operand *outputs,
                          td_error *error)
{
    const td_plugin *calls = &execution->module->calls;
    td_instance *instance = execution->module->instance;
    const td_job *job = execution->job;
    for (int i = 0; i < job->input_count; i++) {
        const size_t bytes = td_spec_bytes(&job->inputs[i]);
        TD_TRY(
            calls->allocate_buffer(instance, execution->device, bytes, &inputs[i].device, error));
        TD_TRY(calls->upload(instance, inputs[i].device, execution->inputs[i].host, bytes, error));
    }
    for (int i = 0; i < job->output_count; i++)
        TD_TRY(calls->allocate_buffer(instance, execution->device, td_spec_bytes(&job->outputs[i]),
                                      &outputs[i].device, error));
    TD_TRY(run_on(execution, inputs, outputs, error));
    for (int i = 0; i < job->output_count; i++)
        TD_TRY(calls->download(instance, execution->outputs[i].host, outputs[i].device,
                               td_spec_bytes(&job->outputs[i]), error));
    return TD_OK;
}

td_code td_execute_plan(const td_execution *execution, td_error *error)
{
    const td_module *module = execution->module;
    if (module->devices[execution->device].host_memory)
        return run_on(execution, execution->inputs, execution->outputs, error);

    td_operand staged[2 * TD_MAX_OPERANDS] = {0};
    const td_code code = run_staged(execution, staged, staged + TD_MAX_OPERANDS, error);
    for (size_t i = 0; i < TD_COUNT(staged); i++)
        if (staged[i].device)
            module->calls.release_buffer(module->instance, staged[i].device);
    return code;
}
