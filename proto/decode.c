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
    if (!inputs || !steps)
        return td_out_of_memory(error);
    for (size_t i = 0; i < message->n_inputs; i++) {
        inputs[i].name = message->inputs[i]->name;
        TD_TRY(td_decode_spec(message->inputs[i], "inputs", i, &inputs[i].tensor.spec, error));
    }
    for (size_t i = 0; i < message->n_steps; i++)
        TD_TRY(td_blame_step(decode_step(message->steps[i], &steps[i], error), i, message->n_steps,
                             error));
    *graph = (td_graph){inputs, message->n_inputs, steps, message->n_steps,
                        decode_names(message->n_outputs, message->outputs)};
    return TD_OK;
}
