#include "daemon/scheduler/binding.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/tensor.h"

static td_code bind_resident(td_request *request, td_input *input, td_home *home, td_error *error)
{
    size_t offset = 0;
    TD_TRY(td_residents_find(request->memory->residents, request->caller->identity, input->resident,
                             &input->tensor.spec, &home->resident, error));
    TD_TRY(td_spec_view(&input->tensor.spec, input->views, &offset, error));
    home->kind = TD_HOME_RESIDENT;
    home->data = home->resident->data + offset;
    return TD_OK;
}

td_code td_bind_residents(td_request *request, td_error *error)
{
    td_graph *graph = &request->graph;
    size_t first = 0;
    while (first < graph->input_count && !graph->inputs[first].resident)
        first++;
    if (first == graph->input_count)
        return TD_OK;

    td_input *inputs = TD_ARENA_NEW(&request->arena, td_input, graph->input_count);
    request->homes = TD_ARENA_NEW(&request->arena, td_home, graph->input_count);
    if (!inputs || !request->homes)
        return td_out_of_memory(error);
    request->home_count = graph->input_count;
    graph->inputs = memcpy(inputs, graph->inputs, graph->input_count * sizeof *inputs);
    for (size_t i = first; i < graph->input_count; i++)
        if (inputs[i].resident)
            TD_TRY(td_blame_input(bind_resident(request, &inputs[i], &request->homes[i], error),
                                  graph, i, error));
    return TD_OK;
}

static td_code check_capacity(const td_spec *spec, uint64_t capacity, td_error *error)
{
    if (capacity < td_spec_bytes(spec))
        return td_invalid(error, "the buffer has %" PRIu64 " bytes; %s of shape %s needs %zu",
                          capacity, td_dtype_name(spec->dtype), td_shape_text(&spec->shape).text,
                          td_spec_bytes(spec));
    return TD_OK;
}

static td_code bind_extent(td_request *request, td_extent extent, const td_spec *spec,
                           bool to_write, td_home *home, td_error *error)
{
    TD_TRY(td_region_enter(request->memory->regions, request->caller->identity, extent, to_write,
                           &home->region, error));
    home->kind = TD_HOME_SHARED;
    home->data = td_region_buffer(home->region)->data + extent.offset;
    home->extent = extent;
    TD_TRY(check_capacity(spec, extent.length, error));
    home->extent.length = td_spec_bytes(spec);
    if (extent.offset % td_dtype_size(spec->dtype) != 0)
        return td_invalid(error, "offset is %" PRIu64 "; for %s it must be a multiple of %zu",
                          extent.offset, td_dtype_name(spec->dtype), td_dtype_size(spec->dtype));
    return TD_OK;
}

static td_code check_apart(const td_request *request, const td_home *written, td_error *error)
{
    const td_extent a = written->extent;
    for (const td_home *home = request->homes; home < request->homes + request->home_count;
         home++) {
        const td_extent b = home->extent;
        if (home != written && a.region == b.region && a.length > 0 && b.length > 0 &&
            a.offset < b.offset + b.length && b.offset < a.offset + a.length)
            return td_invalid(error,
                              "the output's shared memory overlaps an input or another output");
    }
    return TD_OK;
}

/* Takes an extent from the start of the room, if the tensor is worth it and fits. */
static td_extent take_room(td_extent *room, size_t bytes)
{
    const uint64_t gap = -room->offset % TD_ROOM_ALIGNMENT;
    if (bytes < TD_ROOM_THRESHOLD || gap + bytes > room->length ||
        room->offset + room->length < room->offset)
        return (td_extent){0};
    const td_extent taken = {room->region, room->offset + gap, bytes};
    *room = (td_extent){room->region, taken.offset + bytes, room->length - gap - bytes};
    return taken;
}

static td_code bind_result(td_request *request, size_t result, td_extent *room, td_error *error)
{
    const td_graph *graph = &request->graph;
    const size_t value = request->program.results[result];
    const td_spec *spec = td_result_spec(request, result);
    const bool stored = td_request_stores(request, result) != NULL;
    td_extent extent = {0};
    if (result < graph->destination_count) {
        TD_TRY(check_capacity(spec, graph->destinations[result].capacity, error));
        extent = request->sharing.destinations[result];
    }
    if (stored && extent.region)
        return td_invalid(error, "resident and shared are both set; it can have only one");
    if (!stored && !extent.region)
        extent = take_room(room, request->homes[value].bytes);

    /* An input is its own result only where its bytes cannot change, nor come to have two names. */
    td_home *home = &request->homes[value];
    if (value < graph->input_count &&
        (extent.region || home->kind == TD_HOME_SHARED || home->kind == TD_HOME_BORROWED ||
         (stored && home->kind == TD_HOME_RESIDENT)))
        home = &request->homes[request->home_count++];
    request->results[result] = home;
    if (!extent.region)
        return TD_OK;
    TD_TRY(bind_extent(request, extent, spec, true, home, error));
    return check_apart(request, home, error);
}

/* The results that are to be stored, with their buffers if they have any yet. */
static td_resident *list_stored(td_request *request, size_t *count)
{
    const td_graph *graph = &request->graph;
    td_resident *tensors = TD_ARENA_NEW(&request->arena, td_resident, graph->destination_count);
    *count = 0;
    for (size_t i = 0; tensors && i < graph->destination_count; i++) {
        if (!td_request_stores(request, i) || !request->results[i])
            continue;
        td_resident *tensor = &tensors[(*count)++];
        snprintf(tensor->name, sizeof tensor->name, "%s", td_request_stores(request, i));
        tensor->spec = *td_result_spec(request, i);
        tensor->ttl_seconds = graph->destinations[i].ttl_seconds;
        tensor->buffer = request->is_loaded ? request->results[i]->cell->buffer : NULL;
    }
    return tensors;
}

typedef td_code store_fn(td_residents *store, td_identity owner, const td_resident *tensors,
                         size_t count, td_error *error);

static td_code offer_to_store(td_request *request, store_fn *offer, td_error *error)
{
    if (request->graph.destination_count == 0)
        return TD_OK;
    size_t count;
    const td_resident *tensors = list_stored(request, &count);
    if (!tensors)
        return td_out_of_memory(error);
    return count
               ? offer(request->memory->residents, request->caller->identity, tensors, count, error)
               : TD_OK;
}

td_code td_check_reply_size(const td_request *request, td_error *error)
{
    const int64_t most = request->memory->settings->max_message;
    int64_t bytes = 0;
    for (size_t i = 0; i < request->program.result_count; i++)
        if (request->results[i] && td_result_is_in_reply(request, i))
            bytes = td_min(bytes + (int64_t)request->homes[request->program.results[i]].bytes,
                           INT64_MAX / 2);
    if (bytes > most && !request->reply_is_chunked)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the outputs would have %" PRId64 " bytes; max-message allows %" PRId64,
                       bytes, most);
    return TD_OK;
}

td_code td_bind_inputs(td_request *request, td_error *error)
{
    const td_graph *graph = &request->graph;
    for (size_t i = 0; i < graph->input_count; i++) {
        const td_extent extent = request->sharing.inputs[i];
        if (extent.region) {
            TD_TRY(td_blame_input(bind_extent(request, extent, request->program.values[i].spec,
                                              false, &request->homes[i], error),
                                  graph, i, error));
        } else if (graph->inputs[i].tensor.data && !graph->inputs[i].resident) {
            request->homes[i].kind = TD_HOME_BORROWED;
            request->homes[i].data = graph->inputs[i].tensor.data;
        }
    }
    return TD_OK;
}

td_code td_bind_results(td_request *request, td_error *error)
{
    const td_graph *graph = &request->graph;
    const td_program *program = &request->program;
    for (size_t i = 0; i < program->value_count; i++)
        if (program->values[i].spec)
            request->homes[i].bytes = td_spec_bytes(program->values[i].spec);
    for (size_t i = 0; i < program->result_count; i++) {
        if (request->results[i] || !td_result_spec(request, i))
            continue;
        const td_code code = bind_result(request, i, &request->sharing.room, error);
        td_blame(code, i < graph->destination_count ? "destinations" : "outputs", i, error);
        TD_TRY(td_blame_value(code, graph, program, program->results[i], error));
    }
    return request->is_loaded ? TD_OK : offer_to_store(request, td_residents_check_room, error);
}

td_code td_store_results(td_request *request, td_error *error)
{
    TD_TRY(offer_to_store(request, td_residents_put, error));
    for (size_t i = 0; i < request->graph.destination_count; i++) {
        const td_home *home = request->results[i];
        if (td_request_stores(request, i) && home->on_device)
            td_copies_keep(request->memory->copies, td_copy_key_of(home, home->device),
                           home->on_device);
    }
    return TD_OK;
}
