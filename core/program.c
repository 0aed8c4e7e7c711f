#include "core/program.h"

#include <string.h>

#include "core/error.h"

static bool find_value(const td_program *program, const char *name, size_t *index)
{
    for (*index = 0; name && *name && *index < program->value_count; ++*index)
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): add_value named each one */
        if (strcmp(program->values[*index].name, name) == 0)
            return true;
    return false;
}

static bool is_listed(const td_names *names, const char *name)
{
    for (size_t i = 0; name && *name && i < names->count; i++)
        if (names->at[i] && strcmp(names->at[i], name) == 0)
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
            if (is_listed(&graph->steps[later].outputs, name))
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

static td_code add_step(td_program *program, const td_graph *graph, td_error *error)
{
    const size_t position = program->step_count;
    const td_step *step = &graph->steps[position];
    td_program_step *added = &program->steps[position];

    /* Without names, a step reads a run of values: the graph's inputs, or one earlier output. */
    const size_t implied = position ? 1 : program->value_count;
    const size_t count = step->inputs.count ? step->inputs.count : implied;
    if (count > TD_MAX_OPERANDS)
        return td_invalid(error, "the step has %zu inputs; it can have at most %d", count,
                          TD_MAX_OPERANDS);
    for (size_t i = 0; i < count; i++)
        added->inputs[i] = position ? added[-1].first_output : i;
    TD_TRY(look_up(program, graph, &step->inputs, "inputs", added->inputs, error));

    td_spec specs[TD_MAX_OPERANDS];
    for (size_t i = 0; i < count; i++) {
        td_value *value = &program->values[added->inputs[i]];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): add_value gave each one a spec */
        specs[i] = *value->spec;
        value->needed_until = position;
    }
    TD_TRY(td_op_resolve(&step->op, specs, (int)count, &added->job, error));

    const size_t outputs = (size_t)added->job.output_count;
    if (step->outputs.count > outputs)
        return td_invalid(error, "outputs has %zu names; the op gives only %zu",
                          step->outputs.count, outputs);
    added->first_output = program->value_count;
    for (size_t i = 0; i < outputs; i++)
        TD_TRY(add_value(program, i < step->outputs.count ? step->outputs.at[i] : NULL,
                         &added->job.outputs[i], error));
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

static td_code compile(td_program *program, const td_graph *graph, td_error *error)
{
    if (graph->step_count == 0 && graph->outputs.count == 0)
        return td_invalid(error, "steps is empty; a request needs at least one");
    const size_t most_values = graph->input_count + graph->step_count * TD_MAX_OPERANDS;
    program->steps =
        malloc(graph->step_count * sizeof(td_program_step) + most_values * sizeof(td_value) +
               (graph->outputs.count + TD_MAX_OPERANDS) * sizeof(size_t));
    if (!program->steps)
        return td_out_of_memory(error);
    program->values = (td_value *)(program->steps + graph->step_count);
    program->results = (size_t *)(program->values + most_values);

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

td_code td_blame(td_code code, const char *list, size_t index, td_error *error)
{
    if (code != TD_OK)
        td_error_prefix(error, "%s[%zu]", list, index);
    return code;
}

td_code td_blame_reader(td_code code, const td_graph *graph, size_t input, td_error *error)
{
    for (size_t i = 0; code != TD_OK && i < graph->step_count; i++) {
        const td_names *names = &graph->steps[i].inputs;
        if (names->count ? is_listed(names, graph->inputs[input].name) : i == 0) {
            if (graph->step_count > 1)
                td_error_prefix(error, "steps[%zu] reads a bad input", i);
            break;
        }
    }
    return code;
}

/* A graph without steps stands for a put or a get, whose caller knows of no inputs. */
td_code td_blame_input(td_code code, const td_graph *graph, size_t input, td_error *error)
{
    if (graph->step_count > 0)
        td_blame(code, "inputs", input, error);
    return td_blame_reader(code, graph, input, error);
}

td_code td_blame_value(td_code code, const td_graph *graph, const td_program *program, size_t value,
                       td_error *error)
{
    return value < graph->input_count
               ? td_blame_input(code, graph, value, error)
               : td_blame_step(code, program->values[value].writer, graph->step_count, error);
}
