#include "daemon/scheduler/layout.h"

#include <inttypes.h>

#include "core/error.h"

/* The smallest that is large enough, or else the largest, which has the least to grow. */
static bool suits_better(const td_cell *cell, const td_cell *other, size_t bytes)
{
    if (!other)
        return true;
    return other->bytes >= bytes ? cell->bytes >= bytes && cell->bytes < other->bytes
                                 : cell->bytes > other->bytes;
}

/* A result takes no cell that is larger than itself, since it keeps the cell beyond the request. */
static td_cell *find_free_cell(td_request *request, size_t step, size_t bytes, bool is_result)
{
    td_cell *best = NULL;
    for (td_cell *cell = request->cells; cell < request->cells + request->cell_count; cell++)
        if (cell->busy_until < step && !(is_result && cell->bytes > bytes) &&
            suits_better(cell, best, bytes))
            best = cell;
    return best;
}

static td_code house(td_request *request, td_home *home, const td_value *value, int64_t most,
                     td_error *error)
{
    const size_t bytes = td_spec_bytes(value->spec);
    td_cell *cell =
        find_free_cell(request, value->writer, bytes, value->needed_until == TD_FOR_GOOD);
    if (cell)
        request->work_bytes -= td_buffer_cost(cell->bytes);
    else
        cell = &request->cells[request->cell_count++];
    *cell = (td_cell){bytes > cell->bytes ? bytes : cell->bytes, value->needed_until};
    home->cell = cell;
    request->work_bytes += td_buffer_cost(cell->bytes);
    if (request->work_bytes <= most)
        return TD_OK;
    return td_fail(error, TD_RESOURCE_EXHAUSTED,
                   "with a tensor of shape %s the request needs %" PRId64 " bytes at once; the "
                   "memory setting leaves %" PRId64 " for one request",
                   td_shape_text(&value->spec->shape).text, request->work_bytes, td_max(most, 0));
}

/* A reshape changes no byte, so unless it gives a result there is nothing to run. */
static bool share_input(td_request *request, size_t index)
{
    const td_value *value = &request->program.values[index];
    if (index < request->graph.input_count || value->needed_until == TD_FOR_GOOD)
        return false;
    const td_program_step *step = &request->program.steps[value->writer];
    if (step->job.op.kind != TD_OP_RESHAPE)
        return false;
    const td_home *original = &request->homes[step->inputs[0]];
    request->homes[index] = (td_home){TD_HOME_ALIAS, .cell = original->cell, .original = original};
    if (original->cell && original->cell->busy_until < value->needed_until)
        original->cell->busy_until = value->needed_until;
    return true;
}

td_code td_lay_out(td_request *request, int64_t most, td_error *error)
{
    const td_graph *graph = &request->graph;
    const td_program *program = &request->program;
    for (size_t i = 0; i < program->value_count; i++)
        if (request->homes[i].kind == TD_HOME_CELL && !share_input(request, i))
            TD_TRY(
                td_blame_value(house(request, &request->homes[i], &program->values[i], most, error),
                               graph, program, i, error));
    for (size_t i = 0; i < program->result_count; i++) {
        td_home *home = request->results[i];
        if (home->kind == TD_HOME_CELL && !home->cell)
            TD_TRY(house(request, home, &program->values[program->results[i]], most, error));
    }
    return TD_OK;
}
