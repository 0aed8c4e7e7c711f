/* From messages to core types. This checks only that they fit; core checks what they mean. */
#include "core/error.h"
#include "proto/messages.h"
#include "proto/ops.h"

#define CHECK_DTYPE(id, name, size, kind) \
    _Static_assert((int)TD_##id == (int)TENSORD__V1__DATA_TYPE__##id, "tensord.proto differs");
TD_DTYPES(CHECK_DTYPE)

td_code td_decode_spec(const pb_tensor *message, const char *field, size_t index, td_spec *spec,
                       td_error *error)
{
    TD_TRY(td_check_known(&message->base, error));
    if (message->n_shape > TD_MAX_RANK)
        return td_invalid(error, "%s[%zu].shape has rank %zu; it must be 0 to %d", field, index,
                          message->n_shape, TD_MAX_RANK);
    *spec = (td_spec){
        (td_dtype)message->dtype, td_decode_quant(message->quant), {(int64_t)message->n_shape}};
    for (size_t axis = 0; axis < message->n_shape; axis++)
        spec->shape.dims[axis] = message->shape[axis];
    return TD_OK;
}

static td_code decode_view(const pb_view *message, td_view *view, td_error *error)
{
    switch (message->kind_case) {
    case TENSORD__V1__VIEW__KIND_INDEX: *view = (td_view){TD_VIEW_SUBTENSOR, message->index}; break;
    case TENSORD__V1__VIEW__KIND_RANGE:
        TD_TRY(td_check_known(&message->range->base, error));
        *view = (td_view){TD_VIEW_RANGE, .begin = message->range->begin,
                          .end = message->range->stop_case ? message->range->end : TD_TO_END};
        break;
    case TENSORD__V1__VIEW__KIND_AS_VECTOR:
        view->kind = message->as_vector ? TD_VIEW_VECTOR : TD_VIEW_NONE;
        break;
    case TENSORD__V1__VIEW__KIND_AS_MATRIX:
        view->kind = message->as_matrix ? TD_VIEW_MATRIX : TD_VIEW_NONE;
        break;
    case TENSORD__V1__VIEW__KIND_RESHAPE:
        TD_TRY(td_check_known(&message->reshape->base, error));
        *view = (td_view){TD_VIEW_RESHAPE, .shape = {(int64_t)message->reshape->n_dims}};
        for (int axis = 0; axis < td_min(view->shape.rank, TD_MAX_RANK); axis++)
            view->shape.dims[axis] = message->reshape->dims[axis];
        break;
    default: break;
    }
    return td_check_known(&message->base, error);
}

static td_code decode_views(td_arena *arena, size_t count, pb_view **messages, td_views *views,
                            td_error *error)
{
    if (count > TD_MAX_VIEWS)
        return td_invalid(error, "views has %zu entries; it must have at most %d", count,
                          TD_MAX_VIEWS);
    td_view *each = TD_ARENA_NEW(arena, td_view, count);
    if (!each)
        return td_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        TD_TRY(decode_view(messages[i], &each[i], error));
    *views = (td_views){count, each};
    return TD_OK;
}

static td_code decode_input(td_arena *arena, const pb_tensor *message, size_t index,
                            td_input *input, td_error *error)
{
    input->name = message->name;
    TD_TRY(td_decode_spec(message, "inputs", index, &input->tensor.spec, error));
    if (!*message->resident)
        return message->n_views == 0
                   ? TD_OK
                   : td_invalid(error, "inputs[%zu].views is set; only a resident input has views",
                                index);
    if (message->dtype || message->n_shape || message->quant || message->shared)
        return td_invalid(error,
                          "inputs[%zu].resident is set; it must have no dtype, shape, quant or "
                          "shared beside it",
                          index);
    input->resident = message->resident;
    return decode_views(arena, message->n_views, message->views, &input->views, error);
}

static td_names decode_names(size_t count, char **names)
{
    return (td_names){count, (const char *const *)names};
}

static td_code decode_step(const pb_step *message, td_step *step, td_error *error)
{
    TD_TRY(td_check_known(&message->base, error));
    step->inputs = decode_names(message->n_inputs, message->inputs);
    step->outputs = decode_names(message->n_outputs, message->outputs);
    step->backend = message->backend;
    return td_decode_op(message, &step->op, error);
}

td_code td_decode_graph(td_arena *arena, const pb_execute_request *message, td_graph *graph,
                        td_error *error)
{
    TD_TRY(td_check_known(&message->base, error));
    td_input *inputs = TD_ARENA_NEW(arena, td_input, message->n_inputs);
    td_step *steps = TD_ARENA_NEW(arena, td_step, message->n_steps);
    td_destination *destinations = TD_ARENA_NEW(arena, td_destination, message->n_destinations);
    if (arena->failed)
        return td_out_of_memory(error);
    for (size_t i = 0; i < message->n_inputs; i++)
        TD_TRY(decode_input(arena, message->inputs[i], i, &inputs[i], error));
    for (size_t i = 0; i < message->n_destinations; i++) {
        const pb_destination *each = message->destinations[i];
        TD_TRY(td_check_known(&each->base, error));
        destinations[i] =
            (td_destination){*each->resident ? each->resident : NULL, each->ttl_seconds,
                             .capacity = each->limit_case ? each->capacity : SIZE_MAX};
    }
    for (size_t i = 0; i < message->n_steps; i++)
        TD_TRY(td_blame_step(decode_step(message->steps[i], &steps[i], error), i, message->n_steps,
                             error));
    *graph = (td_graph){inputs,
                        message->n_inputs,
                        steps,
                        message->n_steps,
                        decode_names(message->n_outputs, message->outputs),
                        destinations,
                        message->n_destinations,
                        *message->model ? message->model : NULL};
    return TD_OK;
}

td_extent td_decode_extent(const pb_extent *message)
{
    return message ? (td_extent){message->region, message->offset, message->length}
                   : (td_extent){0};
}

static td_code decode_given_extent(const pb_extent *message, td_extent *extent, td_error *error)
{
    *extent = td_decode_extent(message);
    if (message && message->region == 0)
        return td_invalid(error, "an Extent's region is 0; it must be a registered region");
    return message ? td_check_known(&message->base, error) : TD_OK;
}

td_code td_decode_sharing(td_arena *arena, const pb_execute_request *message, td_sharing *sharing,
                          td_error *error)
{
    sharing->inputs = TD_ARENA_NEW(arena, td_extent, message->n_inputs);
    sharing->destinations = TD_ARENA_NEW(arena, td_extent, message->n_destinations);
    if (arena->failed)
        return td_out_of_memory(error);
    for (size_t i = 0; i < message->n_inputs; i++)
        TD_TRY(decode_given_extent(message->inputs[i]->shared, &sharing->inputs[i], error));
    for (size_t i = 0; i < message->n_destinations; i++)
        TD_TRY(decode_given_extent(message->destinations[i]->shared, &sharing->destinations[i],
                                   error));
    return decode_given_extent(message->room, &sharing->room, error);
}
