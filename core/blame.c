/* Saying which part of a graph is at fault. */
#include <string.h>

#include "core/error.h"
#include "core/program.h"

bool td_is_listed(const td_names *names, const char *name)
{
    for (size_t i = 0; name && *name && i < names->count; i++)
        if (names->at[i] && strcmp(names->at[i], name) == 0)
            return true;
    return false;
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
        if (names->count ? td_is_listed(names, graph->inputs[input].name) : i == 0) {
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
