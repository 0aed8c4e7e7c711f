/* Each op lists its fields once, in a function that copies them either way. */
#include "proto/ops.h"

#include <inttypes.h>

#include "core/error.h"

#define SAME_VALUE(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), "the .proto differs");
#define CHECK_REDUCE_MODE(id, name) SAME_VALUE(TD_REDUCE_##id, TENSORD__V1__REDUCE__MODE__##id)
#define CHECK_BINARY_MODE(id, name) SAME_VALUE(TD_BINARY_##id, TENSORD__V1__BINARY__MODE__##id)
TD_REDUCE_MODES(CHECK_REDUCE_MODE)
TD_BINARY_MODES(CHECK_BINARY_MODE)

td_code td_check_known(const ProtobufCMessage *message, td_error *error)
{
    if (message->n_unknown_fields > 0)
        return td_invalid(error, "%s has field number %u, which this version does not know",
                          message->descriptor->short_name, message->unknown_fields[0].tag);
    return TD_OK;
}

td_quant td_decode_quant(const Tensord__V1__Quantization *message)
{
    return message ? (td_quant){message->scale, message->zero_point} : (td_quant){0};
}

Tensord__V1__Quantization *td_encode_quant(td_arena *arena, td_quant quant)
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

/* The descriptor is only read when encoding, and the message only when decoding. */
typedef struct conversion {
    bool encoding;
    td_op_kind kind;
    td_arena *arena; /* when encoding */
    td_error *error;
} conversion;

static td_code convert_list(const conversion *c, const char *field, int64_t *count, int64_t *values,
                            size_t capacity, size_t *message_count, int64_t **message_values)
{
    const int64_t given = c->encoding ? *count : (int64_t)*message_count;
    if ((size_t)given > capacity)
        return td_invalid(c->error, "%s.%s has %" PRId64 " values; it must have at most %zu",
                          td_op_kind_name(c->kind), field, given, capacity);
    if (c->encoding) {
        *message_count = (size_t)given;
        *message_values = values;
        return TD_OK;
    }
    *count = given;
    for (int64_t i = 0; i < given; i++)
        values[i] = (*message_values)[i];
    return TD_OK;
}

static td_code convert_quant(const conversion *c, td_quant *quant,
                             Tensord__V1__Quantization **message)
{
    if (c->encoding)
        *message = td_encode_quant(c->arena, *quant);
    else
        *quant = td_decode_quant(*message);
    return *message ? td_check_known(&(*message)->base, c->error) : TD_OK;
}

/* These pair a member of `op` with the field of `message` that has its name. */
#define VALUE_AS(member, field)                                                \
    (c->encoding ? (void)(message->field = (typeof(message->field))op->member) \
                 : (void)(op->member = (typeof(op->member))message->field))
#define VALUE(member) VALUE_AS(member, member)
#define LIST(member)                                                                    \
    convert_list(c, #member, &op->member.count, op->member.at, TD_COUNT(op->member.at), \
                 &message->n_##member, &message->member)
#define QUANT(member) convert_quant(c, &op->member, &message->member)

static td_code convert_pool(const conversion *c, td_pool *op, Tensord__V1__Pool *message)
{
    VALUE(mode);
    VALUE(layout);
    VALUE_AS(global, is_global);
    VALUE(global_axes);
    VALUE(padding);
    VALUE(rounding);
    VALUE(count_pad);
    VALUE(skip_nan);
    VALUE(indices);
    VALUE(p);
    TD_TRY(LIST(kernel));
    TD_TRY(LIST(adaptive));
    TD_TRY(LIST(stride));
    TD_TRY(LIST(dilation));
    TD_TRY(LIST(pad_begin));
    TD_TRY(LIST(pad_end));
    return QUANT(out_quant);
}

static td_code convert_reduce(const conversion *c, td_reduce *op, Tensord__V1__Reduce *message)
{
    VALUE(mode);
    VALUE(out_dtype);
    VALUE(keep_dims);
    VALUE(skip_nan);
    VALUE(last);
    return LIST(axes);
}

static td_code convert_contract(const conversion *c, td_contract *op,
                                Tensord__V1__Contract *message)
{
    VALUE(mode);
    VALUE(out_dtype);
    VALUE(skip_nan);
    return LIST(axes);
}

static td_code convert_cast(const conversion *c, td_cast *op, Tensord__V1__Cast *message)
{
    VALUE(dtype);
    VALUE(round);
    VALUE(saturate);
    TD_TRY(QUANT(quant));
    return QUANT(in_quant);
}

static td_code convert_reshape(const conversion *c, td_reshape *op, Tensord__V1__Reshape *message)
{
    VALUE(allow_zero);
    return LIST(shape);
}

static td_code convert_top_k(const conversion *c, td_top_k *op, Tensord__V1__TopK *message)
{
    VALUE(k);
    VALUE(smallest);
    return LIST(axes);
}

static td_code convert_binary(const conversion *c, td_binary *op, Tensord__V1__Binary *message)
{
    VALUE(mode);
    VALUE(dtype);
    VALUE(scalar);
    VALUE(scalar_first);
    if (!c->encoding)
        op->has_scalar = message->constant_case == TENSORD__V1__BINARY__CONSTANT_SCALAR;
    else if (op->has_scalar)
        message->constant_case = TENSORD__V1__BINARY__CONSTANT_SCALAR;
    return TD_OK;
}

/* For an op whose only option is its axes. */
#define AXES_OF(kind)                                                            \
    convert_list(c, "axes", &op->kind.axes.count, op->kind.axes.at, TD_MAX_RANK, \
                 &step->kind->n_axes, &step->kind->axes)

static td_code convert(const conversion *c, td_op *op, const Tensord__V1__Step *step)
{
    switch (c->kind) {
    case TD_OP_POOL: return convert_pool(c, &op->pool, step->pool);
    case TD_OP_REDUCE: return convert_reduce(c, &op->reduce, step->reduce);
    case TD_OP_CONTRACT: return convert_contract(c, &op->contract, step->contract);
    case TD_OP_CAST: return convert_cast(c, &op->cast, step->cast);
    case TD_OP_TRANSPOSE: return AXES_OF(transpose);
    case TD_OP_RESHAPE: return convert_reshape(c, &op->reshape, step->reshape);
    case TD_OP_SQUEEZE: return AXES_OF(squeeze);
    case TD_OP_UNSQUEEZE: return AXES_OF(unsqueeze);
    case TD_OP_BINARY: return convert_binary(c, &op->binary, step->binary);
    case TD_OP_SOFTMAX: return AXES_OF(softmax);
    case TD_OP_TOP_K: return convert_top_k(c, &op->top_k, step->top_k);
    default: return TD_OK;
    }
}

/* Step's ops are numbered in the order of td_op_kind, and their pointers share one union. */
enum { FIELD_MINUS_KIND = TENSORD__V1__STEP__OP_POOL - TD_OP_POOL };
SAME_VALUE(TD_OP_MODEL - 1 + FIELD_MINUS_KIND, TENSORD__V1__STEP__OP_TOP_K)

td_code td_decode_op(const Tensord__V1__Step *step, td_op *op, td_error *error)
{
    *op = (td_op){TD_OP_NONE, .reserved = {0}};
    if (step->op_case == TENSORD__V1__STEP__OP__NOT_SET)
        return TD_OK;
    op->kind = (td_op_kind)(step->op_case - FIELD_MINUS_KIND);
    TD_TRY(td_check_known((const ProtobufCMessage *)step->pool, error));
    return convert(&(conversion){false, op->kind, NULL, error}, op, step);
}

td_code td_encode_op(td_arena *arena, const td_op *op, Tensord__V1__Step *step, td_error *error)
{
    if (op->kind <= TD_OP_NONE || op->kind >= TD_OP_MODEL)
        return TD_OK;
    step->op_case = (Tensord__V1__Step__OpCase)(op->kind + FIELD_MINUS_KIND);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(step->base.descriptor, step->op_case);
    Tensord__V1__Pool **message = td_arena_messages(arena, field->descriptor, 1);
    if (!message)
        return td_out_of_memory(error);
    step->pool = *message;
    return convert(&(conversion){true, op->kind, arena, error}, (td_op *)op, step);
}
