/* From core types to messages. protobuf-c's fields are not const, but packing only reads them. */
#include <inttypes.h>

#include "core/error.h"
#include "core/program.h"
#include "proto/messages.h"

static char *encode_text(const char *text)
{
    return (char *)(text ? text : protobuf_c_empty_string);
}

static Tensord__V1__Quantization *encode_quant(td_arena *arena, td_quant quant)
{
    if (quant.scale == 0 && quant.zero_point == 0)
        return NULL;
    Tensord__V1__Quantization *message = TD_ARENA_NEW(arena, Tensord__V1__Quantization, 1);
    if (message) {
        tensord__v1__quantization__init(message);
        message->scale = quant.scale;
        message->zero_point = quant.zero_point;
    }
    return message;
}

void td_encode_spec(td_arena *arena, const char *name, const td_spec *spec, pb_tensor *message)
{
    message->name = encode_text(name);
    message->dtype = (Tensord__V1__DataType)spec->dtype;
    message->n_shape = (size_t)spec->shape.rank;
    message->shape = (int64_t *)spec->shape.dims;
    message->quant = encode_quant(arena, spec->quant);
}

static td_code encode_list(const char *field, int64_t count, const int64_t *values, size_t capacity,
                           size_t *to_count, int64_t **to, td_error *error)
{
    if ((size_t)count > capacity)
        return td_invalid(error, "%s has %" PRId64 " values; it must have at most %zu", field,
                          count, capacity);
    *to_count = (size_t)count;
    *to = (int64_t *)values;
    return TD_OK;
}

/* Points a repeated field at the list of the same name in `op`. */
#define ENCODE_LIST(owner, field)                                                                \
    TD_TRY(encode_list(#owner "." #field, op->field.count, op->field.at, TD_COUNT(op->field.at), \
                       &message->n_##field, &message->field, error))

static td_code encode_pool(td_arena *arena, const td_pool *op, Tensord__V1__Pool *message,
                           td_error *error)
{
    tensord__v1__pool__init(message);
    message->mode = (Tensord__V1__Pool__Mode)op->mode;
    message->layout = (Tensord__V1__Pool__Layout)op->layout;
    message->is_global = op->global;
    message->global_axes = op->global_axes;
    message->padding = (Tensord__V1__Pool__Padding)op->padding;
    message->rounding = (Tensord__V1__Pool__Rounding)op->rounding;
    message->count_pad = op->count_pad;
    message->skip_nan = op->skip_nan;
    message->indices = op->indices;
    message->p = op->p;
    message->out_quant = encode_quant(arena, op->out_quant);
    ENCODE_LIST(pool, kernel);
    ENCODE_LIST(pool, adaptive);
    ENCODE_LIST(pool, stride);
    ENCODE_LIST(pool, dilation);
    ENCODE_LIST(pool, pad_begin);
    ENCODE_LIST(pool, pad_end);
    return TD_OK;
}

static td_code encode_reduce(const td_reduce *op, Tensord__V1__Reduce *message, td_error *error)
{
    tensord__v1__reduce__init(message);
    message->mode = (Tensord__V1__Reduce__Mode)op->mode;
    message->out_dtype = (Tensord__V1__DataType)op->out_dtype;
    message->keep_dims = op->keep_dims;
    message->skip_nan = op->skip_nan;
    message->last = op->last;
    ENCODE_LIST(reduce, axes);
    return TD_OK;
}

static td_code encode_contract(const td_contract *op, Tensord__V1__Contract *message,
                               td_error *error)
{
    tensord__v1__contract__init(message);
    message->mode = (Tensord__V1__Contract__Mode)op->mode;
    message->out_dtype = (Tensord__V1__DataType)op->out_dtype;
    message->skip_nan = op->skip_nan;
    ENCODE_LIST(contract, axes);
    return TD_OK;
}

typedef union any_op {
    Tensord__V1__Pool pool;
    Tensord__V1__Reduce reduce;
    Tensord__V1__Contract contract;
} any_op;

static td_code encode_step(td_arena *arena, const td_step *step, pb_step *message, any_op *room,
                           td_error *error)
{
    message->n_inputs = step->inputs.count;
    message->inputs = (char **)step->inputs.at;
    message->n_outputs = step->outputs.count;
    message->outputs = (char **)step->outputs.at;
    message->backend = encode_text(step->backend);
    switch (step->op.kind) {
    case TD_OP_POOL:
        message->op_case = TENSORD__V1__STEP__OP_POOL;
        return encode_pool(arena, &step->op.pool, message->pool = &room->pool, error);
    case TD_OP_REDUCE:
        message->op_case = TENSORD__V1__STEP__OP_REDUCE;
        return encode_reduce(&step->op.reduce, message->reduce = &room->reduce, error);
    case TD_OP_CONTRACT:
        message->op_case = TENSORD__V1__STEP__OP_CONTRACT;
        return encode_contract(&step->op.contract, message->contract = &room->contract, error);
    default: return TD_OK;
    }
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
    any_op *ops = TD_ARENA_NEW(arena, any_op, graph->step_count);
    if (arena->failed)
        return td_out_of_memory(error);

    for (size_t i = 0; i < graph->input_count; i++) {
        const td_input *input = &graph->inputs[i];
        TD_TRY(td_input_check(&input->tensor.spec, i, error));
        td_encode_spec(arena, input->name, &input->tensor.spec, message->inputs[i]);
    }
    for (size_t i = 0; i < graph->step_count; i++)
        TD_TRY(
            td_blame_step(encode_step(arena, &graph->steps[i], message->steps[i], &ops[i], error),
                          i, graph->step_count, error));
    return arena->failed ? td_out_of_memory(error) : TD_OK;
}
