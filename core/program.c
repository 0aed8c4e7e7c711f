#include "core/program.h"

#include <string.h>

#include "core/error.h"
#include "core/infer.h"
#include "core/resolve.h"

static bool find_value(const td_program *program, const char *name, size_t *index)
{
    for (*index = 0; name && *name && *index < program->value_count; ++*index)
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): add_value named each one */
        if (strcmp(program->values[*index].name, name) == 0)
            return true;
    return false;
}

static td_code look_up(const td_program *program, const td_graph *graph, const td_names *names,
                       const char *field, size_t *indices, td_error *error)
{
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->at[i] ? names->at[i] : "";
        if (find_value(program, name, &indices[i]))
            continue;
        for (size_t later = program->step_count; later < graph->step_count; later++)
            if (td_is_listed(&graph->steps[later].outputs, name))
                return td_invalid(error,
                                  "%s[%zu] is %s; no input or earlier output has that name: "
                                  "steps[%zu] writes it, and steps run in order, without cycles",
                                  field, i, td_quote(name).text, later);
        return td_invalid(error, "%s[%zu] is %s; no input or earlier output has that name", field,
                          i, td_quote(name).text);
    }
    return TD_OK;
}

static td_code add_value(td_program *program, const char *name, const td_spec *spec,
                         td_error *error)
{
    name = name ? name : "";
    size_t earlier;
    if (strlen(name) > TD_MAX_NAME)
        return td_invalid(error, "the name %s is too long; it must be at most %d bytes",
                          td_quote(name).text, TD_MAX_NAME);
    if (find_value(program, name, &earlier))
        return td_invalid(error, "the name %s is given twice; names must be unique",
                          td_quote(name).text);
    program->values[program->value_count++] =
        (td_value){name, spec, program->step_count, program->step_count};
    return TD_OK;
}

td_code td_input_check(const td_spec *spec, size_t index, td_error *error)
{
    /* Formatting the name would cost more than the check. */
    if (td_spec_check(spec, "", NULL) == TD_OK)
        return TD_OK;
    char field[32];
    snprintf(field, sizeof field, "inputs[%zu]", index);
    return td_spec_check(spec, field, error);
}

static td_code add_inputs(td_program *program, const td_graph *graph, td_error *error)
{
    for (size_t i = 0; i < graph->input_count; i++) {
        const td_spec *spec = &graph->inputs[i].tensor.spec;
        TD_TRY(td_input_check(spec, i, error));
        TD_TRY(add_value(program, graph->inputs[i].name, spec, error));
    }
    return TD_OK;
}

static size_t most_inputs(const td_step *step)
{
    const td_whole_model *model = td_model_of(step);
    return model ? (size_t)model->key.input_count : TD_MAX_OPERANDS;
}

static size_t count_outputs(const td_step *step)
{
    const td_whole_model *model = td_model_of(step);
    return model ? (size_t)model->key.output_count : (size_t)td_op_output_count(&step->op);
}

static size_t count_model_specs(const td_step *step)
{
    return td_model_of(step) ? most_inputs(step) + count_outputs(step) : 0;
}

size_t td_most_operands(const td_graph *graph)
{
    size_t count = graph->step_count * TD_MAX_OPERANDS;
    for (size_t i = 0; i < graph->step_count; i++)
        count += count_model_specs(&graph->steps[i]);
    return count;
}

static td_code connect_inputs(td_program *program, const td_graph *graph, td_error *error)
{
    const size_t position = program->step_count;
    const td_step *step = &graph->steps[position];
    td_program_step *added = &program->steps[position];

    /* Without names, a step reads a run of values: the graph's inputs, or one earlier output. */
    const size_t implied = most_inputs(step) == 0 ? 0 : position ? 1 : program->value_count;
    const size_t count = added->input_count = step->inputs.count ? step->inputs.count : implied;
    if (td_model_of(step) && count != most_inputs(step))
        return td_invalid(error, "the step has %zu inputs; its model takes %zu", count,
                          most_inputs(step));
    if (count > most_inputs(step))
        return td_invalid(error, "the step has %zu inputs; it can have at most %d", count,
                          TD_MAX_OPERANDS);
    for (size_t i = 0; i < count; i++)
        added->inputs[i] = position ? added[-1].first_output : i;
    TD_TRY(look_up(program, graph, &step->inputs, "inputs", added->inputs, error));
    for (size_t i = 0; i < count; i++)
        program->values[added->inputs[i]].needed_until = position;
    return TD_OK;
}

static td_code add_step(td_program *program, const td_graph *graph, td_error *error)
{
    const td_step *step = &graph->steps[program->step_count];
    td_program_step *added = &program->steps[program->step_count];
    TD_TRY(connect_inputs(program, graph, error));
    added->first_output = program->value_count;
    for (size_t i = 0; i < added->output_count; i++)
        program->values[added->first_output + i].spec = NULL;
    if (td_can_infer(program))
        TD_TRY(td_infer_step(program, step, error));

    if (step->outputs.count > added->output_count)
        return td_invalid(error, "outputs has %zu names; the op gives only %zu",
                          step->outputs.count, added->output_count);
    for (size_t i = 0; i < added->output_count; i++)
        TD_TRY(add_value(program, i < step->outputs.count ? step->outputs.at[i] : NULL,
                         program->values[added->first_output + i].spec, error));
    program->step_count++;
    return TD_OK;
}

static td_code add_results(td_program *program, const td_graph *graph, td_error *error)
{
    program->result_count = graph->outputs.count;
    TD_TRY(look_up(program, graph, &graph->outputs, "outputs", program->results, error));
    if (graph->outputs.count == 0)
        for (size_t i = program->steps[program->step_count - 1].first_output;
             i < program->value_count; i++)
            program->results[program->result_count++] = i;

    for (size_t i = 0; i < program->result_count; i++) {
        td_value *value = &program->values[program->results[i]];
        if (value->needed_until == TD_FOR_GOOD)
            return td_invalid(error, "outputs[%zu] is %s; it is already listed", i,
                              td_quote(value->name).text);
        value->needed_until = TD_FOR_GOOD;
    }
    return TD_OK;
}

td_code td_resident_name_check(const char *name, td_error *error)
{
    const size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:");
    if (length == 0 || length > TD_MAX_NAME || name[length])
        return td_invalid(error,
                          "the resident name is %s; it must have 1 to %d letters, digits and "
                          "characters of _-./:",
                          td_quote(name).text, TD_MAX_NAME);
    return TD_OK;
}

static td_code check_destination(const td_graph *graph, size_t index, td_error *error)
{
    const td_destination *destination = &graph->destinations[index];
    if (!(destination->ttl_seconds >= 0 && destination->ttl_seconds <= 1e9))
        return td_invalid(error, "ttl_seconds is %g; it must be 0 to 1e9",
                          destination->ttl_seconds);
    if (!destination->resident)
        return destination->ttl_seconds == 0
                   ? TD_OK
                   : td_invalid(error, "ttl_seconds is set; only a resident tensor can have one");
    for (const td_destination *other = graph->destinations; other < destination; other++)
        if (other->resident && strcmp(other->resident, destination->resident) == 0)
            return td_invalid(error, "resident is %s; an earlier destination has that name",
                              td_quote(destination->resident).text);
    return td_resident_name_check(destination->resident, error);
}

static td_code check_destinations(const td_program *program, const td_graph *graph, td_error *error)
{
    if (graph->destination_count > program->result_count)
        return td_invalid(error, "destinations has %zu entries; there are only %zu outputs",
                          graph->destination_count, program->result_count);
    for (size_t i = 0; i < graph->destination_count; i++) {
        const td_code code = check_destination(graph, i, error);
        TD_TRY(graph->step_count > 0 ? td_blame(code, "destinations", i, error) : code);
    }
    return TD_OK;
}

static td_code allocate(td_program *program, const td_graph *graph, td_error *error)
{
    size_t reads = 0, writes = 0, specs = 0;
    for (const td_step *step = graph->steps; step < graph->steps + graph->step_count; step++) {
        reads += most_inputs(step);
        writes += count_outputs(step);
        specs += count_model_specs(step);
    }
    const size_t values = graph->input_count + writes;
    program->bytes = graph->step_count * sizeof(td_program_step) + values * sizeof(td_value) +
                     specs * sizeof(td_spec) +
                     (reads + graph->outputs.count + writes) * sizeof(size_t);
    program->steps = malloc(program->bytes);
    if (!program->steps)
        return td_out_of_memory(error);
    program->values = (td_value *)(program->steps + graph->step_count);
    td_spec *spec = (td_spec *)(program->values + values);
    size_t *index = (size_t *)(spec + specs);
    for (size_t i = 0; i < graph->step_count; i++) {
        const td_step *given = &graph->steps[i];
        td_program_step *step = &program->steps[i];
        step->output_count = count_outputs(given);
        step->inputs = index;
        step->input_specs = td_model_of(given) ? spec : step->job.inputs;
        step->output_specs = td_model_of(given) ? spec + most_inputs(given) : step->job.outputs;
        index += most_inputs(given);
        spec += count_model_specs(given);
    }
    program->results = index;
    return TD_OK;
}

static td_code compile(td_program *program, const td_graph *graph, td_error *error)
{
    if (graph->step_count == 0 && graph->outputs.count == 0)
        return td_invalid(error, "steps is empty; a request needs at least one");
    TD_TRY(allocate(program, graph, error));
    TD_TRY(add_inputs(program, graph, error));
    for (size_t i = 0; i < graph->step_count; i++)
        TD_TRY(td_blame_step(add_step(program, graph, error), i, graph->step_count, error));
    TD_TRY(add_results(program, graph, error));
    return check_destinations(program, graph, error);
}

td_code td_program_compile(td_program *program, const td_graph *graph, td_error *error)
{
    *program = (td_program){0};
    const td_code code = compile(program, graph, error);
    if (code != TD_OK)
        td_program_clear(program);
    return code;
}

void td_program_clear(td_program *program)
{
    free(program->steps);
    *program = (td_program){0};
}
