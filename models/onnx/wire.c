#include "models/onnx/wire.h"

#include <string.h>

#include <tensord/tensor.h>

#include "core/error.h"

enum {
    MAX_DEPTH = 100, /* as in protobuf's C++ library, which allows about 30 levels of subgraphs */
    MAX_DECODED_BYTES = 512 << 20,
    FIELD_COST = 64, /* protobuf-c's notes on one field, in slabs that double */
    LENGTH_BYTES = 5,
};

bool td_take_varint(td_bytes *rest, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        const uint8_t byte = *rest->at++;
        rest->size--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static td_code corrupt(const char *detail, td_error *error)
{
    return td_invalid(error, "it is not ONNX, or is corrupt or truncated: %s", detail);
}

td_code td_take_field(td_bytes *rest, td_onnx_field *field, td_error *error)
{
    const uint8_t *start = rest->at;
    uint64_t tag, size = 0;
    if (!td_take_varint(rest, &tag) || tag < 8 || tag > UINT32_MAX)
        return corrupt("a field has no valid number", error);
    td_bytes ahead = *rest;
    bool is_whole = true;
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        is_whole = td_take_varint(&ahead, &size);
        size = rest->size - ahead.size;
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED: is_whole = td_take_varint(rest, &size); break;
    case PROTOBUF_C_WIRE_TYPE_32BIT: size = 4; break;
    case PROTOBUF_C_WIRE_TYPE_64BIT: size = 8; break;
    default: return corrupt("a field has no valid type", error);
    }
    if (!is_whole || size > rest->size)
        return corrupt("a field runs past the end", error);
    *field = (td_onnx_field){
        tag >> 3, tag & 7, {start, (size_t)(rest->at - start) + size}, {rest->at, size}};
    *rest = (td_bytes){rest->at + size, rest->size - size};
    return TD_OK;
}

/* One pass over a message, which makes its outline or, with `read`, inlines its external data. */
typedef struct rewriter {
    const uint8_t *source;
    td_snapshot *to;
    td_external_reader *read;
    const void *context;
    size_t decoded_bytes;
    bool has_external_data;
    td_error *error;
} rewriter;

static void pad_varint(uint8_t *to, uint64_t value)
{
    for (int i = 0; i < LENGTH_BYTES; i++)
        to[i] = (value >> 7 * i & 0x7f) | (i < LENGTH_BYTES - 1 ? 0x80 : 0);
}

/* Writes a tag, and a varint of fixed width so that end_field can change it. */
static td_code put_field(rewriter *r, uint64_t number, ProtobufCWireType type, uint64_t value)
{
    const uint64_t tag = number << 3 | type; /* of a field in onnx.proto, so below 2^14 */
    const size_t tag_bytes = tag < 0x80 ? 1 : 2;
    uint8_t *added;
    TD_TRY(td_snapshot_extend(r->to, tag_bytes + LENGTH_BYTES, &added, r->error));
    added[tag_bytes - 1] = (uint8_t)(tag >> 7);
    added[0] = (uint8_t)(tag < 0x80 ? tag : tag | 0x80);
    pad_varint(added + tag_bytes, value);
    return TD_OK;
}

static void end_field(rewriter *r, size_t start)
{
    pad_varint(r->to->bytes + start - LENGTH_BYTES, r->to->size - start);
}

static td_code put_external_data(rewriter *r, td_bytes message)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    td_outline tensor;
    TD_TRY(td_outline_read(&td__onnx__tensor__descriptor, message, &arena, &tensor, r->error));
    TD_TRY(
        put_field(r, TD__ONNX__TENSOR__FIELD__RAW_DATA, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, 0));
    const size_t start = r->to->size;
    TD_TRY(r->read(r->context, (const Td__Onnx__Tensor *)tensor.message, r->to, r->error));
    end_field(r, start);
    return TD_OK;
}

static td_code put_source(rewriter *r, td_bytes message)
{
    TD_TRY(put_field(r, TD__ONNX__TENSOR__FIELD__SOURCE_OFFSET, PROTOBUF_C_WIRE_TYPE_VARINT,
                     (uint64_t)(message.at - r->source)));
    return put_field(r, TD__ONNX__TENSOR__FIELD__SOURCE_SIZE, PROTOBUF_C_WIRE_TYPE_VARINT,
                     message.size);
}

static td_code end_tensor(rewriter *r, td_bytes message, bool is_external)
{
    r->has_external_data |= is_external;
    return !r->read ? put_source(r, message) : is_external ? put_external_data(r, message) : TD_OK;
}

/* A forest of decision trees is millions of numbers in attributes. No option needs more of them
 * than shows that it is too long, and they are a field each. */
static bool keeps_attribute_field(uint64_t number, size_t *listed)
{
    if (number == TD__ONNX__ATTRIBUTE__FIELD__INT_LIST)
        return (*listed)++ <= TD_MAX_RANK;
    return number != TD__ONNX__ATTRIBUTE__FIELD__FLOAT_LIST &&
           number < TD__ONNX__TENSOR__FIELD__SOURCE_OFFSET;
}

static bool keeps_tensor_field(const rewriter *r, uint64_t number)
{
    if (r->read)
        return number != TD__ONNX__TENSOR__FIELD__EXTERNAL_DATA &&
               number != TD__ONNX__TENSOR__FIELD__DATA_LOCATION;
    return number != TD__ONNX__TENSOR__FIELD__RAW_DATA &&
           number < TD__ONNX__TENSOR__FIELD__SOURCE_OFFSET;
}

static td_code charge(rewriter *r, const ProtobufCFieldDescriptor *known, td_bytes value)
{
    const ProtobufCMessageDescriptor *type = known->descriptor;
    r->decoded_bytes += FIELD_COST + (known->type == PROTOBUF_C_TYPE_MESSAGE ? type->sizeof_message
                                      : known->type == PROTOBUF_C_TYPE_INT64 ? value.size * 8
                                                                             : value.size);
    if (r->decoded_bytes > MAX_DECODED_BYTES)
        return td_invalid(r->error,
                          "the model is too large: without its weights, it takes more than %d MiB "
                          "to decode",
                          MAX_DECODED_BYTES >> 20);
    return TD_OK;
}

static td_code rewrite(rewriter *r, const ProtobufCMessageDescriptor *type, td_bytes message,
                       int depth);

static td_code rewrite_field(rewriter *r, const ProtobufCFieldDescriptor *known,
                             const td_onnx_field *field, int depth)
{
    if (!r->read)
        TD_TRY(charge(r, known, field->value));
    const bool has_length = field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    if (known->type == PROTOBUF_C_TYPE_STRING && memchr(field->value.at, 0, field->value.size))
        return corrupt("a name holds a zero byte", r->error);
    if (known->type != PROTOBUF_C_TYPE_MESSAGE)
        return td_snapshot_append(r->to, field->whole, r->error);
    if (!has_length)
        return corrupt("a field has the wrong type", r->error);
    TD_TRY(put_field(r, field->number, field->type, 0));
    const size_t start = r->to->size;
    TD_TRY(rewrite(r, known->descriptor, field->value, depth + 1));
    end_field(r, start);
    return TD_OK;
}

static td_code rewrite(rewriter *r, const ProtobufCMessageDescriptor *type, td_bytes message,
                       int depth)
{
    if (depth > MAX_DEPTH)
        return td_invalid(r->error, "it is nested too deeply; the limit is %d messages", MAX_DEPTH);
    const bool is_tensor = type == &td__onnx__tensor__descriptor;
    const bool abridges = type == &td__onnx__attribute__descriptor && !r->read;
    bool is_external = false;
    size_t listed = 0;
    uint64_t seen = 0;
    for (td_bytes rest = message; rest.size > 0;) {
        td_onnx_field field;
        TD_TRY(td_take_field(&rest, &field, r->error));
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(type, (unsigned)field.number);

        /* Protobuf merges the two, so neither alone would show what a tensor refers to. */
        if (known && known->type == PROTOBUF_C_TYPE_MESSAGE &&
            known->label != PROTOBUF_C_LABEL_REPEATED) {
            if (seen >> known->id & 1)
                return corrupt("a field is given twice", r->error);
            seen |= UINT64_C(1) << known->id;
        }
        if (is_tensor && field.number == TD__ONNX__TENSOR__FIELD__DATA_LOCATION)
            is_external |= field.value.size != 1 || field.value.at[0] != 0;

        if ((is_tensor && !keeps_tensor_field(r, field.number)) ||
            (abridges && !keeps_attribute_field(field.number, &listed)))
            continue;
        if (known && !(is_tensor && r->read))
            TD_TRY(rewrite_field(r, known, &field, depth));
        else if (r->read)
            TD_TRY(td_snapshot_append(r->to, field.whole, r->error));
    }
    return is_tensor  ? end_tensor(r, message, is_external)
           : abridges ? put_source(r, message)
                      : TD_OK;
}

td_code td_outline_read(const ProtobufCMessageDescriptor *type, td_bytes source, td_arena *arena,
                        td_outline *outline, td_error *error)
{
    TD_CLEANUP(td_snapshot_clear) td_snapshot bytes = {TD_MAX_MODEL_BYTES};
    rewriter r = {source.at, &bytes, .error = error};
    TD_TRY(rewrite(&r, type, source, 1));
    ProtobufCAllocator allocator = td_arena_allocator(arena);
    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.bytes);
    if (!message)
        return arena->failed ? td_out_of_memory(error)
                             : corrupt("a field has the wrong type", error);
    *outline = (td_outline){message, r.has_external_data};
    return TD_OK;
}

td_code td_inline_external_data(td_bytes model, td_external_reader *read, const void *context,
                                td_snapshot *to, td_error *error)
{
    rewriter r = {model.at, to, read, context, .error = error};
    return rewrite(&r, &td__onnx__model__descriptor, model, 1);
}
