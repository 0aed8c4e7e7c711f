/* From messages to core types. This checks only that they fit; core checks what they mean. */
#include "core/error.h"
#include "proto/messages.h"

#define CHECK_DTYPE(id, name, size, kind) \
    _Static_assert((int)TD_##id == (int)TENSORD__V1__DATA_TYPE__##id, "tensord.proto differs");
TD_DTYPES(CHECK_DTYPE)
#define CHECK_MODE(id, name)                                                    \
    _Static_assert((int)TD_REDUCE_##id == (int)TENSORD__V1__REDUCE__MODE__##id, \
                   "tensord.proto differs");
TD_REDUCE_MODES(CHECK_MODE)

static td_code check_known(const ProtobufCMessage *message, td_error *error)
{
    if (message->n_unknown_fields > 0)
        return td_invalid(error, "%s has field number %u, which this version does not know",
                          message->descriptor->short_name, message->unknown_fields[0].tag);
    return TD_OK;
}

static td_code decode_list(const char *field, size_t count, const int64_t *values, size_t capacity,
                           int64_t *to_count, int64_t *to, td_error *error)
{
    if (count > capacity)
        return td_invalid(error, "%s has %zu values; it must have at most %zu", field, count,
                          capacity);
    *to_count = (int64_t)count;
    for (size_t i = 0; i < count; i++)
        to[i] = values[i];
    return TD_OK;
}

/* Copies a repeated field to the list of the same name in `to`. */
#define DECODE_LIST(owner, field)                                             \
    TD_TRY(decode_list(#owner "." #field, message->n_##field, message->field, \
                       TD_COUNT(to->field.at), &to->field.count, to->field.at, error))

static td_quant decode_quant(const Tensord__V1__Quantization *message)
{
    return message ? (td_quant){message->scale, message->zero_point} : (td_quant){0};
}

td_code td_decode_spec(const pb_tensor *message, const char *field, size_t index, td_spec *spec,
                       td_error *error)
{
    TD_TRY(check_known(&message->base, error));
    if (message->n_shape > TD_MAX_RANK)
        return td_invalid(error, "%s[%zu].shape has rank %zu; it must be 0 to %d", field, index,
                          message->n_shape, TD_MAX_RANK);
    *spec = (td_spec){(td_dtype)message->dtype, decode_quant(message->quant)};
    return decode_list(field, message->n_shape, message->shape, TD_MAX_RANK, &spec->shape.rank,
                       spec->shape.dims, error);
}

static td_code decode_pool(const Tensord__V1__Pool *message, td_pool *to, td_error *error)
{
    *to = (td_pool){
        .mode = (td_pool_mode)message->mode,
        .layout = (td_layout)message->layout,
        .global = message->is_global,
        .global_axes = message->global_axes,
        .padding = (td_padding)message->padding,
        .rounding = (td_rounding)message->rounding,
        .count_pad = message->count_pad,
        .skip_nan = message->skip_nan,
        .indices = message->indices,
        .p = message->p,
        .out_quant = decode_quant(message->out_quant),
    };
    DECODE_LIST(pool, kernel);
    DECODE_LIST(pool, adaptive);
    DECODE_LIST(pool, stride);
    DECODE_LIST(pool, dilation);
    DECODE_LIST(pool, pad_begin);
    DECODE_LIST(pool, pad_end);
    return check_known(&message->base, error);
}

static td_code decode_reduce(const Tensord__V1__Reduce *message, td_reduce *to, td_error *error)
{
    *to = (td_reduce){
        .mode = (td_reduce_mode)message->mode,
        .out_dtype = (td_dtype)message->out_dtype,
        .keep_dims = message->keep_dims,
        .skip_nan = message->skip_nan,
        .last = message->last,
    };
    DECODE_LIST(reduce, axes);
    return check_known(&message->base, error);
}

static td_code decode_contract(const Tensord__V1__Contract *message, td_contract *to,
                               td_error *error)
{
    *to = (td_contract){(td_reduce_mode)message->mode, (td_dtype)message->out_dtype,
                        .skip_nan = message->skip_nan};
    DECODE_LIST(contract, axes);
    return check_known(&message->base, error);
}

static td_names decode_names(size_t count, char **names)
{
    return (td_names){count, (const char *const *)names};
}

static td_code decode_step(const pb_step *message, td_step *step, td_error *error)
{
    TD_TRY(check_known(&message->base, error));
    step->inputs = decode_names(message->n_inputs, message->inputs);
    step->outputs = decode_names(message->n_outputs, message->outputs);
    step->backend = message->backend;
    td_op *op = &step->op;
    switch (message->op_case) {
    case TENSORD__V1__STEP__OP_POOL:
        op->kind = TD_OP_POOL;
        return decode_pool(message->pool, &op->pool, error);
    case TENSORD__V1__STEP__OP_REDUCE:
        op->kind = TD_OP_REDUCE;
        return decode_reduce(message->reduce, &op->reduce, error);
    case TENSORD__V1__STEP__OP_CONTRACT:
        op->kind = TD_OP_CONTRACT;
        return decode_contract(message->contract, &op->contract, error);
    default: return TD_OK;
    }
}

td_code td_decode_graph(td_arena *arena, const pb_execute_request *message, td_graph *graph,
                        td_error *error)
{
    TD_TRY(check_known(&message->base, error));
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
