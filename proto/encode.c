/* From core types to messages. protobuf-c's fields are not const, but packing only reads them. */
#include "core/error.h"
#include "core/program.h"
#include "proto/messages.h"
#include "proto/ops.h"

static char *encode_text(const char *text)
{
    return (char *)(text ? text : protobuf_c_empty_string);
}

void td_encode_spec(td_arena *arena, const char *name, const td_spec *spec, pb_tensor *message)
{
    message->name = encode_text(name);
    message->dtype = (Tensord__V1__DataType)spec->dtype;
    message->n_shape = (size_t)spec->shape.rank;
    message->shape = (int64_t *)spec->shape.dims;
    message->quant = td_encode_quant(arena, spec->quant);
}

static td_code encode_step(td_arena *arena, const td_step *step, pb_step *message, td_error *error)
{
    message->n_inputs = step->inputs.count;
    message->inputs = (char **)step->inputs.at;
    message->n_outputs = step->outputs.count;
    message->outputs = (char **)step->outputs.at;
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
    message->n_outputs = graph->outputs.count;
    message->outputs = (char **)graph->outputs.at;
    if (arena->failed)
        return td_out_of_memory(error);

    for (size_t i = 0; i < graph->input_count; i++) {
        const td_input *input = &graph->inputs[i];
        TD_TRY(td_input_check(&input->tensor.spec, i, error));
        td_encode_spec(arena, input->name, &input->tensor.spec, message->inputs[i]);
    }
    for (size_t i = 0; i < graph->step_count; i++)
        TD_TRY(td_blame_step(encode_step(arena, &graph->steps[i], message->steps[i], error), i,
                             graph->step_count, error));
    return arena->failed ? td_out_of_memory(error) : TD_OK;
}
