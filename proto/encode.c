/* From core types to messages. protobuf-c's fields are not const, but packing only reads them. */
#include <inttypes.h>

#include "core/error.h"
#include "core/program.h"
#include "proto/messages.h"
#include "proto/ops.h"

static char *encode_text(const char *text)
{
    return (char *)(text ? text : protobuf_c_empty_string);
}

static char **encode_names(td_arena *arena, td_names names)
{
    char **texts = TD_ARENA_NEW(arena, char *, names.count);
    for (size_t i = 0; texts && i < names.count; i++)
        texts[i] = encode_text(names.at[i]);
    return texts;
}

void td_encode_spec(td_arena *arena, const char *name, const td_spec *spec, pb_tensor *message)
{
    message->name = encode_text(name);
    message->dtype = (Tensord__V1__DataType)spec->dtype;
    message->n_shape = (size_t)spec->shape.rank;
    message->shape = (int64_t *)spec->shape.dims;
    message->quant = td_encode_quant(arena, spec->quant);
}

pb_extent *td_encode_extent(td_arena *arena, td_extent extent)
{
    pb_extent *message =
        extent.region ? td_arena_message(arena, &tensord__v1__extent__descriptor) : NULL;
    if (message)
        *message = (pb_extent){message->base, extent.region, extent.offset, extent.length};
    return message;
}

static td_code encode_view(td_arena *arena, const td_view *view, pb_view *message, td_error *error)
{
    switch (view->kind) {
    case TD_VIEW_SUBTENSOR: message->index = view->index; break;
    case TD_VIEW_VECTOR: message->as_vector = true; break;
    case TD_VIEW_MATRIX: message->as_matrix = true; break;
    case TD_VIEW_RANGE:
        message->range = td_arena_message(arena, &tensord__v1__view__range__descriptor);
        if (!message->range)
            return td_out_of_memory(error);
        message->range->begin = view->begin;
        message->range->stop_case = TENSORD__V1__VIEW__RANGE__STOP_END;
        message->range->end = view->end;
        break;
    case TD_VIEW_RESHAPE:
        if (view->shape.rank < 0 || view->shape.rank > TD_MAX_RANK)
            return td_invalid(error, "reshape.shape has rank %" PRId64 "; it must be 0 to %d",
                              view->shape.rank, TD_MAX_RANK);
        message->reshape = td_arena_message(arena, &tensord__v1__view__shape__descriptor);
        if (!message->reshape)
            return td_out_of_memory(error);
        message->reshape->n_dims = (size_t)view->shape.rank;
        message->reshape->dims = (int64_t *)view->shape.dims;
        break;
    default: return TD_OK;
    }
    /* View's fields are numbered as td_view_kind. */
    message->kind_case = (Tensord__V1__View__KindCase)view->kind;
    return TD_OK;
}

static td_code encode_input(td_arena *arena, const td_input *input, size_t index,
                            pb_tensor *message, td_error *error)
{
    if (!input->resident) {
        TD_TRY(td_input_check(&input->tensor.spec, index, error));
        td_encode_spec(arena, input->name, &input->tensor.spec, message);
        return TD_OK;
    }
    TD_TRY(td_resident_name_check(input->resident, error));
    message->name = encode_text(input->name);
    message->resident = encode_text(input->resident);
    message->n_views = input->views.count;
    message->views = td_arena_messages(arena, &tensord__v1__view__descriptor, message->n_views);
    for (size_t i = 0; message->views && i < message->n_views; i++)
        TD_TRY(encode_view(arena, &input->views.at[i], message->views[i], error));
    return TD_OK;
}

static td_code encode_step(td_arena *arena, const td_step *step, pb_step *message, td_error *error)
{
    message->n_inputs = step->inputs.count;
    message->inputs = encode_names(arena, step->inputs);
    message->n_outputs = step->outputs.count;
    message->outputs = encode_names(arena, step->outputs);
    message->backend = encode_text(step->backend);
    return td_encode_op(arena, &step->op, message, error);
}

td_code td_encode_graph(td_arena *arena, const td_graph *graph, pb_execute_request *message,
                        td_error *error)
{
    tensord__v1__execute_request__init(message);
    message->n_inputs = graph->input_count;
    message->inputs =
        td_arena_messages(arena, &tensord__v1__tensor__descriptor, graph->input_count);
    message->n_steps = graph->step_count;
    message->steps = td_arena_messages(arena, &tensord__v1__step__descriptor, graph->step_count);
    message->model = encode_text(graph->model);
    message->n_outputs = graph->outputs.count;
    message->outputs = encode_names(arena, graph->outputs);
    message->n_destinations = graph->destination_count;
    message->destinations =
        td_arena_messages(arena, &tensord__v1__destination__descriptor, graph->destination_count);
    if (arena->failed)
        return td_out_of_memory(error);

    for (size_t i = 0; i < graph->input_count; i++)
        TD_TRY(encode_input(arena, &graph->inputs[i], i, message->inputs[i], error));
    for (size_t i = 0; i < graph->destination_count; i++) {
        const td_destination *destination = &graph->destinations[i];
        if (destination->resident && destination->data)
            return td_invalid(error, "destinations[%zu] has resident and data; it can have one", i);
        if (destination->resident)
            TD_TRY(td_resident_name_check(destination->resident, error));
        message->destinations[i]->resident = encode_text(destination->resident);
        message->destinations[i]->ttl_seconds = destination->ttl_seconds;
        if (destination->data) {
            message->destinations[i]->limit_case = TENSORD__V1__DESTINATION__LIMIT_CAPACITY;
            message->destinations[i]->capacity = destination->capacity;
        }
    }
    for (size_t i = 0; i < graph->step_count; i++)
        TD_TRY(td_blame_step(encode_step(arena, &graph->steps[i], message->steps[i], error), i,
                             graph->step_count, error));
    return arena->failed ? td_out_of_memory(error) : TD_OK;
}
