#include "core/infer.h"

#include <string.h>

#include <tensord/plugin.h>

#include "core/declared.h"
#include "core/error.h"
#include "core/spec.h"

void td_model_job(const td_whole_model *model, td_job *job)
{
    memset(job, 0, sizeof *job);
    job->op.kind = TD_OP_MODEL;
    job->op.model = model->key;
}

static td_code resolve_model(const td_step *step, td_program_step *resolved, td_error *error)
{
    if (resolved->output_count == 0)
        return td_invalid(error, "the model has no output");
    td_model_job(step->model, &resolved->job);
    for (size_t i = 0; i < resolved->output_count; i++) {
        TD_TRY(td_declared_spec_check(&step->model_outputs[i], "the model's output", error));
        resolved->output_specs[i] = step->model_outputs[i];
    }
    return TD_OK;
}

td_code td_infer_step(td_program *program, const td_step *step, td_error *error)
{
    td_program_step *resolved = &program->steps[program->resolved_count];
    td_spec few[TD_MAX_OPERANDS];
    td_spec *specs = td_model_of(step) ? resolved->input_specs : few;
    for (size_t i = 0; i < resolved->input_count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): td_can_infer saw to that */
        specs[i] = *program->values[resolved->inputs[i]].spec;
    TD_TRY(td_model_of(step) ? resolve_model(step, resolved, error)
                             : td_op_resolve(&step->op, specs, (int)resolved->input_count,
                                             &resolved->job, error));
    for (size_t i = 0; i < resolved->output_count; i++)
        if (td_shape_is_known(&resolved->output_specs[i].shape))
            program->values[resolved->first_output + i].spec = &resolved->output_specs[i];
    program->resolved_count++;
    return TD_OK;
}

bool td_can_infer(const td_program *program)
{
    if (program->resolved_count == 0)
        return true;
    const td_program_step *last = &program->steps[program->resolved_count - 1];
    for (size_t i = 0; i < last->output_count; i++)
        if (!program->values[last->first_output + i].spec)
            return false;
    return true;
}

td_code td_program_reveal(td_program *program, size_t output, const td_spec *spec, td_error *error)
{
    const td_program_step *step = &program->steps[program->resolved_count - 1];
    if (output >= step->output_count || program->values[step->first_output + output].spec)
        return td_fail(error, TD_INTERNAL, "the model has no output %zu of open shape", output);
    td_spec *declared = &step->output_specs[output];
    TD_TRY(td_spec_check(spec, "the model's output", error));
    if (!td_spec_fits(spec, declared))
        return td_fail(error, TD_INTERNAL,
                       "the model's output %zu is %s of shape %s, which is not what it declares",
                       output, td_dtype_name(spec->dtype), td_shape_text(&spec->shape).text);
    td_spec_copy(declared, spec);
    program->values[step->first_output + output].spec = declared;
    return TD_OK;
}

td_code td_program_resume(td_program *program, const td_graph *graph, td_error *error)
{
    if (!td_can_infer(program))
        return td_fail(error, TD_INTERNAL, "the model did not give all of its outputs");
    while (program->resolved_count < program->step_count && td_can_infer(program)) {
        const size_t i = program->resolved_count;
        TD_TRY(td_blame_step(td_infer_step(program, &graph->steps[i], error), i, graph->step_count,
                             error));
    }
    return TD_OK;
}
