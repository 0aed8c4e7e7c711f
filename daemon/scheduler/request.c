#include "daemon/scheduler/request.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "daemon/scheduler/binding.h"

static td_code check_counts(const td_graph *graph, int64_t max_steps, td_error *error)
{
    if (graph->step_count > (size_t)max_steps)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "steps has %zu entries; max-steps allows %" PRId64, graph->step_count,
                       max_steps);
    const size_t most_names = td_most_operands(graph) + TD_MAX_OPERANDS;
    if (graph->input_count > most_names || graph->outputs.count > most_names)
        return td_invalid(
            error, "the request lists %zu inputs and %zu outputs, more than its %zu steps can use",
            graph->input_count, graph->outputs.count, graph->step_count);
    return TD_OK;
}

td_code td_request_compile(td_request *request, td_error *error)
{
    const td_graph *graph = &request->graph;
    const td_program *program = &request->program;
    td_arena *arena = &request->arena;
    if (!request->is_lowered)
        TD_TRY(check_counts(graph, request->memory->settings->max_steps, error));
    TD_TRY(td_bind_residents(request, error));
    TD_TRY(td_program_compile(&request->program, graph, error));

    const size_t most_homes = program->value_count + program->result_count;
    td_home *homes = TD_ARENA_NEW(arena, td_home, most_homes);
    request->results = TD_ARENA_NEW(arena, td_home *, program->result_count);
    request->cells = TD_ARENA_NEW(arena, td_cell, most_homes);
    request->placements = TD_ARENA_NEW(arena, td_placement, graph->step_count);
    if (arena->failed)
        return td_out_of_memory(error);
    for (size_t i = 0; i < request->home_count; i++)
        homes[i] = request->homes[i];
    for (size_t i = 0; i < program->value_count; i++)
        homes[i].needed_until = program->values[i].needed_until;
    request->homes = homes;
    request->home_count = program->value_count;
    return TD_OK;
}

int64_t td_request_overhead(const td_request *request)
{
    return (int64_t)(sizeof *request + request->arena.bytes + request->program.bytes);
}

td_code td_request_check_wanted(const td_request *request, td_error *error)
{
    const td_wait wait = td_request_wait(request);
    return td_wait_check(&wait, error);
}

static td_code make_cells(td_request *request, td_error *error)
{
    for (; request->loaded_cell_count < request->cell_count; request->loaded_cell_count++) {
        td_cell *cell = &request->cells[request->loaded_cell_count];
        TD_TRY(td_buffer_create(request->memory->buffers, cell->bytes, &request->funds,
                                &cell->buffer, error));
    }
    for (td_home *home = request->homes; home < request->homes + request->home_count; home++)
        if (home->cell)
            home->data = home->cell->buffer->data;
    return TD_OK;
}

td_code td_request_load(td_request *request, td_error *error)
{
    if (request->is_loaded)
        return TD_OK;
    TD_TRY(make_cells(request, error));
    request->is_loaded = true;
    return request->sink->load_inputs(request, error);
}

td_code td_request_grow(td_request *request, td_error *error)
{
    int64_t bytes = 0;
    for (size_t i = request->loaded_cell_count; i < request->cell_count; i++)
        bytes += td_buffer_cost(request->cells[i].bytes);
    td_charge_release(&request->funds);
    request->funds = (td_charge){request->memory->budget, request->caller, TD_FOR_WORK};
    TD_TRY(td_charge_insist(&request->funds, bytes, error));
    return make_cells(request, error);
}

td_buffer *td_home_buffer(const td_home *home)
{
    return home->cell     ? home->cell->buffer
           : home->region ? td_region_buffer(home->region)
                          : home->resident;
}

void td_home_leave_device(td_home *home)
{
    if (home->on_device)
        td_device_memory_release(home->on_device);
    home->on_device = NULL;
    home->device = NULL;
}

bool td_step_reads(const td_request *request, size_t step, const td_home *home)
{
    const td_program_step *reader = &request->program.steps[step];
    for (size_t i = 0; i < reader->input_count; i++)
        if (td_home_of(request, reader->inputs[i]) == home)
            return true;
    return false;
}

void td_placement_clear(td_placement *placement)
{
    td_unbook(&placement->chosen, placement->booked_ns);
    for (size_t i = 0; i < placement->offer_count; i++)
        td_plan_release(placement->offers[i].plan);
    *placement = (td_placement){0};
}

/* Steps write to their results' homes, so only a result that is an input can be elsewhere. */
static const td_home *source_to_copy(const td_request *request, size_t result)
{
    const td_home *source = &request->homes[request->program.results[result]];
    return request->results[result] && source != request->results[result] ? source : NULL;
}

size_t td_request_bytes_to_copy(const td_request *request)
{
    size_t bytes = 0;
    for (size_t i = 0; !request->is_loaded && i < request->graph.input_count; i++)
        if (request->homes[i].kind == TD_HOME_CELL)
            bytes += request->homes[i].bytes;
    for (size_t i = 0; i < request->program.result_count; i++)
        if (source_to_copy(request, i))
            bytes += source_to_copy(request, i)->bytes;
    return bytes;
}

const char *td_request_stores(const td_request *request, size_t result)
{
    const td_graph *graph = &request->graph;
    return result < graph->destination_count ? graph->destinations[result].resident : NULL;
}

bool td_result_is_in_reply(const td_request *request, size_t result)
{
    return !td_request_stores(request, result) && request->results[result]->kind != TD_HOME_SHARED;
}

td_step_record td_request_step_record(const td_request *request, size_t step)
{
    const td_placement *placement = &request->placements[step];
    const td_backend_device *device = placement->chosen.device;
    return (td_step_record){request->graph.steps[step].op.kind, device->backend->name,
                            device->facts.name, placement->compute_ns};
}

td_code td_request_deliver(td_request *request, td_error *error)
{
    for (size_t i = 0; i < request->program.result_count; i++)
        if (source_to_copy(request, i))
            memmove(request->results[i]->data, source_to_copy(request, i)->data,
                    source_to_copy(request, i)->bytes);
    for (const td_home *home = request->homes; home < request->homes + request->home_count; home++)
        if (home->region)
            TD_TRY(td_region_check_intact(home->region, home->extent, error));
    return td_store_results(request, error);
}

void td_request_clear(td_request *request)
{
    for (size_t i = 0; i < request->home_count; i++) {
        td_home *home = &request->homes[i];
        td_home_leave_device(home);
        td_buffer_release(home->resident);
        if (home->region)
            td_region_leave(home->region, home->extent);
    }
    for (size_t i = 0; i < request->cell_count; i++)
        td_buffer_release(request->cells[i].buffer);
    for (size_t i = 0; request->placements && i < request->program.step_count; i++)
        td_placement_clear(&request->placements[i]);
    td_charge_release(&request->funds);
    td_program_clear(&request->program);
    td_arena_clear(&request->arena);
    request->home_count = request->cell_count = 0;
    request->placements = NULL;
}
