#include "daemon/scheduler/request.h"

#include <inttypes.h>

#include "core/error.h"

td_code td_request_compile(td_request *request, int64_t max_steps, td_error *error)
{
    const td_graph *graph = &request->graph;
    if (graph->step_count > (size_t)max_steps)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "steps has %zu entries; max-steps allows %" PRId64, graph->step_count,
                       max_steps);
    const size_t most_names = (graph->step_count + 1) * TD_MAX_OPERANDS;
    if (graph->input_count > most_names || graph->outputs.count > most_names)
        return td_invalid(
            error, "the request lists %zu inputs and %zu outputs, more than its %zu steps can use",
            graph->input_count, graph->outputs.count, graph->step_count);

    TD_TRY(td_program_compile(&request->program, graph, error));
    request->values = calloc(request->program.value_count, sizeof(td_buffer *));
    request->placements = calloc(graph->step_count, sizeof(td_placement));
    return request->values && request->placements ? TD_OK : td_out_of_memory(error);
}

static void release_if_spent(td_request *request, size_t value)
{
    if (request->program.values[value].needed_until <= request->next_step) {
        td_buffer_release(request->values[value]);
        request->values[value] = NULL;
    }
}

static td_code run_step(td_request *request, td_memory *memory, td_error *error)
{
    const td_program_step *step = &request->program.steps[request->next_step];
    const size_t input_count = (size_t)step->job.input_count,
                 output_count = (size_t)step->job.output_count;
    td_execution execution = {.cancel = &request->cancelled};
    for (size_t i = 0; i < input_count; i++)
        execution.inputs[i].host = request->values[step->inputs[i]]->data;
    for (size_t i = 0; i < output_count; i++) {
        td_buffer **output = &request->values[step->first_output + i];
        TD_TRY(td_buffer_create(memory, td_spec_bytes(&step->job.outputs[i]), output, error));
        execution.outputs[i].host = (*output)->data;
    }

    td_placement *placement = &request->placements[request->next_step];
    const td_code code = td_plan_run(placement->plan, &execution, &placement->compute_ns, error);
    if (code != TD_OK) {
        td_error_prefix(error, "backend %s", placement->device->module->calls.name);
        return code;
    }
    for (size_t i = 0; i < input_count; i++)
        release_if_spent(request, step->inputs[i]);
    for (size_t i = 0; i < output_count; i++)
        release_if_spent(request, step->first_output + i);
    return TD_OK;
}

td_code td_request_run_step(td_request *request, td_memory *memory, td_error *error)
{
    if (request->next_step == 0)
        TD_TRY(request->sink->load_inputs(request, error));
    TD_TRY(td_blame_step(run_step(request, memory, error), request->next_step,
                         request->graph.step_count, error));
    request->next_step++;
    return TD_OK;
}

void td_request_clear(td_request *request)
{
    for (size_t i = 0; request->values && i < request->program.value_count; i++)
        td_buffer_release(request->values[i]);
    for (size_t i = 0; request->placements && i < request->program.step_count; i++)
        td_plan_release(request->placements[i].plan);
    free(request->values);
    free(request->placements);
    request->values = NULL;
    request->placements = NULL;
    td_program_clear(&request->program);
}
