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
    for (td_cell *cell = request->cells + request->loaded_cell_count;
         cell < request->cells + request->cell_count; cell++)
        if (cell->busy_until < step && !(is_result && cell->bytes > bytes) &&
            suits_better(cell, best, bytes))
            best = cell;
    return best;
}

/* What a rerun would start from is kept to the end. */
static size_t busy_until(const td_request *request, const td_home *home, size_t index)
{
    const bool is_older = index < request->graph.input_count ||
                          request->program.values[index].writer < request->rerun_from;
    return is_older && home->needed_until >= request->rerun_from ? TD_FOR_GOOD : home->needed_until;
}

static td_code house(td_request *request, td_home *home, size_t index, td_error *error)
{
    const td_value *value = &request->program.values[index];
    const int64_t most = td_budget_most_work(request->memory->budget);
    const size_t bytes = request->homes[index].bytes;
    td_cell *cell =
        find_free_cell(request, value->writer, bytes, value->needed_until == TD_FOR_GOOD);
    if (cell)
        request->work_bytes -= td_buffer_cost(cell->bytes);
    else
        cell = &request->cells[request->cell_count++];
    *cell = (td_cell){bytes > cell->bytes ? bytes : cell->bytes, busy_until(request, home, index)};
    home->cell = cell;
    request->work_bytes += td_buffer_cost(cell->bytes);
    if (request->work_bytes <= most)
        return TD_OK;
    return td_fail(error, TD_RESOURCE_EXHAUSTED,
                   "with a tensor of shape %s the request needs %" PRId64 " bytes at once; the "
                   "memory setting leaves %" PRId64 " for one request",
                   td_shape_text(&value->spec->shape).text, request->work_bytes, td_max(most, 0));
}

void td_find_aliases(td_request *request)
{
    for (size_t i = request->next_step; i < request->program.resolved_count; i++) {
        const td_program_step *step = &request->program.steps[i];
        td_home *home = &request->homes[step->first_output];
        if (step->job.op.kind != TD_OP_RESHAPE || home->needed_until == TD_FOR_GOOD)
            continue;
        home->kind = TD_HOME_ALIAS;
        home->original = td_home_of(request, step->inputs[0]);
        if (home->original->needed_until < home->needed_until)
            home->original->needed_until = home->needed_until;
    }
}

static bool is_homeless(const td_home *home)
{
    return home && home->kind == TD_HOME_CELL && !home->cell;
}

static td_code house_all(td_request *request, td_error *error)
{
    const td_program *program = &request->program;
    for (size_t i = 0; i < program->value_count; i++)
        if (is_homeless(&request->homes[i]) && program->values[i].spec)
            TD_TRY(td_blame_value(house(request, &request->homes[i], i, error), &request->graph,
                                  program, i, error));
    for (size_t i = 0; i < program->result_count; i++)
        if (is_homeless(request->results[i]))
            TD_TRY(house(request, request->results[i], program->results[i], error));
    return TD_OK;
}

td_code td_lay_out(td_request *request, td_error *error)
{
    const int64_t work_bytes = request->work_bytes;
    const td_code code = house_all(request, error);
    if (code == TD_OK)
        return TD_OK;
    for (td_home *home = request->homes; home < request->homes + request->home_count; home++)
        if (home->cell && !home->cell->buffer)
            home->cell = NULL;
    while (request->cell_count > request->loaded_cell_count)
        request->cells[--request->cell_count] = (td_cell){0};
    request->work_bytes = work_bytes;
    return code;
}
