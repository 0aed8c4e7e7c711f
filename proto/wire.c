#include "proto/wire.h"

#include <grpc/slice_buffer.h>
#include <string.h>

#include "core/error.h"
#include "proto/messages.h"

enum {
    TENSORS_FIELD = 1,
    DATA_FIELD = 5,
    CHUNK_FIELD = 15,
    LONGEST_HEADER = 1 + TD_LONGEST_VARINT,
    LENGTH_BYTES = 3, /* of a varint that is padded, so that it can be filled in afterwards */
};
_Static_assert(TD_MAX_DESCRIPTION < 1 << 7 * LENGTH_BYTES, "a tensor's length must fit");

static const ProtobufCFieldDescriptor *tensors_field(const ProtobufCMessageDescriptor *type)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(type, TENSORS_FIELD);
    return field && field->descriptor == &tensord__v1__tensor__descriptor ? field : NULL;
}

/* Every field that is handled here has a number below 16, so its key is one byte. */
static uint8_t key_of(uint32_t number)
{
    return (uint8_t)(number << 3 | TD_WIRE_DELIMITED);
}

static uint8_t *write_header(uint8_t *next, uint32_t number, uint64_t length)
{
    *next++ = key_of(number);
    for (; length >= 0x80; length >>= 7)
        *next++ = (uint8_t)(length | 0x80);
    *next++ = (uint8_t)length;
    return next;
}

static grpc_slice header_slice(uint32_t number, uint64_t length)
{
    uint8_t header[LONGEST_HEADER];
    const uint8_t *end = write_header(header, number, length);
    return grpc_slice_from_copied_buffer((char *)header, (size_t)(end - header));
}

/* Runs twice: to measure, with no bytes and no spans, and then to fill them in. */
typedef struct skimmer {
    td_bulk_fields fields;
    uint8_t *bytes;
    td_bulk bulk;
    size_t length, tensor_count;
} skimmer;

static td_code keep(skimmer *s, td_span span, td_error *error)
{
    if (s->length + span.length + s->bulk.raw_count > TD_MAX_DESCRIPTION)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "apart from tensor data, a message can have at most %d bytes",
                       TD_MAX_DESCRIPTION);
    if (s->bytes)
        td_span_copy(s->bytes + s->length, span);
    s->length += span.length;
    return TD_OK;
}

static td_code skim_tensor(skimmer *s, td_span tensor, td_error *error)
{
    const size_t header = s->length, start = header + 1 + LENGTH_BYTES;
    td_span data = {0};
    s->length = start;
    TD_TRY(keep(s, data, error));
    for (td_wire_field f; tensor.length > 0;) {
        TD_TRY(td_span_take_field(&tensor, &f, error));
        if (f.key != key_of(DATA_FIELD))
            TD_TRY(keep(s, f.whole, error));
        else if (data.slice)
            return td_invalid(error, "a tensor has its data twice");
        else
            data = f.payload;
    }
    if (s->bytes) {
        const size_t length = s->length - start;
        const uint8_t prefix[] = {key_of(s->fields.tensors), (uint8_t)(length | 0x80),
                                  (uint8_t)(length >> 7 | 0x80), (uint8_t)(length >> 14)};
        memcpy(s->bytes + header, prefix, sizeof prefix);
        s->bulk.data[s->tensor_count] = data;
    }
    s->tensor_count++;
    return TD_OK;
}

static td_code skim_raw(skimmer *s, td_span raw, td_error *error)
{
    if (s->bytes)
        s->bulk.raw[s->bulk.raw_count] = raw;
    s->bulk.raw_count++;
    return keep(s, (td_span){0}, error);
}

static td_code skim(skimmer *s, td_span message, td_error *error)
{
    for (td_wire_field f; message.length > 0;) {
        TD_TRY(td_span_take_field(&message, &f, error));
        if (s->fields.tensors && f.key == key_of(s->fields.tensors))
            TD_TRY(skim_tensor(s, f.payload, error));
        else if (s->fields.raw && f.key == key_of(s->fields.raw))
            TD_TRY(skim_raw(s, f.payload, error));
        else
            TD_TRY(keep(s, f.whole, error));
    }
    return TD_OK;
}

td_code td_wire_unpack_bulk(td_arena *arena, const grpc_byte_buffer *buffer,
                            const ProtobufCMessageDescriptor *type, td_bulk_fields fields,
                            ProtobufCMessage **message, td_bulk *bulk, td_error *error)
{
    if (buffer->data.raw.compression != GRPC_COMPRESS_NONE)
        return td_fail(error, TD_UNIMPLEMENTED, "the message is compressed; send it plain");
    skimmer measured = {fields};
    TD_TRY(skim(&measured, td_span_of(buffer), error));
    if (measured.tensor_count > 1 &&
        protobuf_c_message_descriptor_get_field(type, fields.tensors)->label !=
            PROTOBUF_C_LABEL_REPEATED)
        return td_invalid(error, "the message has its tensor twice");
    skimmer s = {fields,
                 TD_ARENA_NEW(arena, uint8_t, measured.length),
                 {TD_ARENA_NEW(arena, td_span, measured.tensor_count + 1),
                  TD_ARENA_NEW(arena, td_span, measured.bulk.raw_count)}};
    if (!s.bytes || !s.bulk.data || !s.bulk.raw)
        return td_out_of_memory(error);
    TD_TRY(skim(&s, td_span_of(buffer), error));

    ProtobufCAllocator allocator = td_arena_allocator(arena);
    *message = protobuf_c_message_unpack(type, &allocator, s.length, s.bytes);
    if (!*message)
        return arena->failed ? td_out_of_memory(error)
                             : td_invalid(error, "the message is not a valid %s", type->short_name);
    *bulk = s.bulk;
    return TD_OK;
}

td_code td_wire_unpack(td_arena *arena, const grpc_byte_buffer *buffer,
                       const ProtobufCMessageDescriptor *type, ProtobufCMessage **message,
                       td_span **data, td_error *error)
{
    const td_bulk_fields fields = {tensors_field(type) ? TENSORS_FIELD : 0};
    td_bulk bulk;
    TD_TRY(td_wire_unpack_bulk(arena, buffer, type, fields, message, &bulk, error));
    if (data)
        *data = bulk.data;
    return TD_OK;
}

static void append_tensor(grpc_slice_buffer *slices, const pb_tensor *tensor, grpc_slice data)
{
    const size_t described = protobuf_c_message_get_packed_size(&tensor->base),
                 length = GRPC_SLICE_LENGTH(data);
    uint8_t data_header[LONGEST_HEADER];
    const size_t data_header_bytes =
        length ? (size_t)(write_header(data_header, DATA_FIELD, length) - data_header) : 0;

    grpc_slice header = grpc_slice_malloc(LONGEST_HEADER + described + data_header_bytes);
    uint8_t *const start = GRPC_SLICE_START_PTR(header);
    uint8_t *next = write_header(start, TENSORS_FIELD, described + data_header_bytes + length);
    next += protobuf_c_message_pack(&tensor->base, next);
    next = mempcpy(next, data_header, data_header_bytes);
    grpc_slice_buffer_add(slices, grpc_slice_sub_no_ref(header, 0, (size_t)(next - start)));
    if (length > 0)
        grpc_slice_buffer_add(slices, grpc_slice_ref(data));
}

void td_wire_merge(grpc_byte_buffer *buffer, const ProtobufCMessage *message)
{
    grpc_slice packed = grpc_slice_malloc(protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(packed));
    grpc_slice_buffer_add(&buffer->data.raw.slice_buffer, packed);
}

grpc_byte_buffer *td_wire_pack(td_arena *arena, const ProtobufCMessage *message,
                               const grpc_slice *data)
{
    const size_t size = message->descriptor->sizeof_message;
    char *rest = td_arena_take(arena, 1, size);
    if (arena->failed)
        return NULL;
    memcpy(rest, message, size);

    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(NULL, 0);
    grpc_slice_buffer *slices = &buffer->data.raw.slice_buffer;
    const ProtobufCFieldDescriptor *tensors = data ? tensors_field(message->descriptor) : NULL;
    if (tensors) {
        size_t *count = (size_t *)(void *)(rest + tensors->quantifier_offset);
        pb_tensor **each = *(pb_tensor ***)(void *)(rest + tensors->offset);
        for (size_t i = 0; i < *count; i++)
            append_tensor(slices, each[i], data[i]);
        *count = 0;
    }
    td_wire_merge(buffer, (ProtobufCMessage *)(void *)rest);
    return buffer;
}

void td_wire_append(grpc_byte_buffer *message, uint32_t number, grpc_slice bytes)
{
    grpc_slice_buffer *slices = &message->data.raw.slice_buffer;
    grpc_slice_buffer_add(slices, header_slice(number, GRPC_SLICE_LENGTH(bytes)));
    if (GRPC_SLICE_LENGTH(bytes) > 0)
        grpc_slice_buffer_add(slices, bytes);
    else
        grpc_slice_unref(bytes);
}

void td_wire_move(grpc_byte_buffer *message, uint32_t number, grpc_byte_buffer *from, size_t length)
{
    grpc_slice_buffer *slices = &message->data.raw.slice_buffer;
    grpc_slice_buffer_add(slices, header_slice(number, length));
    grpc_slice_buffer_move_first(&from->data.raw.slice_buffer, length, slices);
}

bool td_wire_find_chunk(const grpc_byte_buffer *buffer, td_span *chunk)
{
    *chunk = td_span_of(buffer);
    uint64_t key, length;
    return buffer->data.raw.compression == GRPC_COMPRESS_NONE && td_span_take_varint(chunk, &key) &&
           key == key_of(CHUNK_FIELD) && td_span_take_varint(chunk, &length) &&
           length == chunk->length;
}

grpc_byte_buffer *td_wire_pack_chunk(grpc_byte_buffer *data, size_t length)
{
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(NULL, 0);
    td_wire_move(buffer, CHUNK_FIELD, data, length);
    return buffer;
}

td_span td_wire_find(const grpc_byte_buffer *buffer, uint32_t number, td_wire_type type)
{
    td_span rest = td_span_of(buffer), found = {0};
    td_wire_field f;
    for (int i = 0; i < TD_MAX_DESCRIPTION && td_span_take_field(&rest, &f, NULL) == TD_OK; i++)
        if (f.key == (number << 3 | type))
            found = f.payload;
    return found;
}
