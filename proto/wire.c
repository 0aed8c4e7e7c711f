#include "proto/wire.h"

#include <grpc/slice_buffer.h>
#include <string.h>

#include "core/error.h"
#include "proto/messages.h"

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
enum {
    TENSORS_KEY = 1 << 3 | DELIMITED,
    DATA_KEY = 5 << 3 | DELIMITED,
    CHUNK_KEY = 15 << 3 | DELIMITED,
    LONGEST_VARINT = 10,
    LENGTH_BYTES = 3, /* of a varint that is padded, so that it can be filled in afterwards */
};
_Static_assert(TD_MAX_DESCRIPTION < 1 << 7 * LENGTH_BYTES, "a tensor's length must fit");

static const ProtobufCFieldDescriptor *tensors_field(const ProtobufCMessageDescriptor *type)
{
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(type, 1);
    return field && field->descriptor == &tensord__v1__tensor__descriptor ? field : NULL;
}

void td_span_take(td_span *span, void *target, size_t count)
{
    span->length -= count;
    while (count > 0) {
        const size_t available = GRPC_SLICE_LENGTH(*span->slice) - span->offset;
        const size_t taken = count < available ? count : available;
        if (target && taken > 0)
            target = mempcpy(target, GRPC_SLICE_START_PTR(*span->slice) + span->offset, taken);
        count -= taken;
        span->offset += taken;
        if (taken == available)
            *span = (td_span){span->slice + 1, 0, span->length};
    }
}

void td_span_copy(void *target, td_span span)
{
    td_span_take(&span, target, span.length);
}

static bool read_varint(td_span *span, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 7 * LONGEST_VARINT && span->length > 0; shift += 7) {
        while (span->offset == GRPC_SLICE_LENGTH(*span->slice))
            *span = (td_span){span->slice + 1, 0, span->length};
        const uint8_t byte = GRPC_SLICE_START_PTR(*span->slice)[span->offset++];
        span->length--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static uint8_t *write_varint(uint8_t *next, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    return next;
}

typedef struct field {
    uint64_t key;
    td_span whole, payload;
} field;

static td_code read_field(td_span *span, field *f, td_error *error)
{
    uint64_t length = 0, ignored;
    f->whole = *span;
    bool valid = read_varint(span, &f->key);
    switch (f->key & 7) {
    case VARINT: valid = valid && read_varint(span, &ignored); break;
    case DELIMITED: valid = valid && read_varint(span, &length); break;
    case FIXED64: length = 8; break;
    case FIXED32: length = 4; break;
    default: valid = false;
    }
    if (!valid || length > span->length)
        return td_invalid(error, "the message is truncated, or is not protobuf");
    f->payload = (td_span){span->slice, span->offset, length};
    td_span_take(span, NULL, length);
    f->whole.length -= span->length;
    return TD_OK;
}

/* Runs twice: to measure, with no bytes and no spans, and then to fill them in. */
typedef struct skimmer {
    uint8_t *bytes;
    td_span *data;
    size_t length, tensor_count;
} skimmer;

static td_code keep(skimmer *s, td_span span, td_error *error)
{
    if (s->length + span.length > TD_MAX_DESCRIPTION)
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
    for (field f; tensor.length > 0;) {
        TD_TRY(read_field(&tensor, &f, error));
        if (f.key == DATA_KEY && data.slice)
            return td_invalid(error, "a tensor has its data twice");
        if (f.key == DATA_KEY)
            data = f.payload;
        else
            TD_TRY(keep(s, f.whole, error));
    }
    if (s->bytes) {
        const size_t length = s->length - start;
        const uint8_t prefix[] = {TENSORS_KEY, (uint8_t)(length | 0x80),
                                  (uint8_t)(length >> 7 | 0x80), (uint8_t)(length >> 14)};
        memcpy(s->bytes + header, prefix, sizeof prefix);
        s->data[s->tensor_count] = data;
    }
    s->tensor_count++;
    return TD_OK;
}

static td_code skim(skimmer *s, td_span message, bool has_tensors, td_error *error)
{
    for (field f; message.length > 0;) {
        TD_TRY(read_field(&message, &f, error));
        /* protobuf-c would take a key with stray high bits for the same field. */
        if (f.key > UINT32_MAX)
            return td_invalid(error, "the message has a field number that is out of range");
        TD_TRY(has_tensors && f.key == TENSORS_KEY ? skim_tensor(s, f.payload, error)
                                                   : keep(s, f.whole, error));
    }
    return TD_OK;
}

static td_span span_of(const grpc_byte_buffer *buffer)
{
    const grpc_slice_buffer *slices = &buffer->data.raw.slice_buffer;
    return (td_span){slices->slices, 0, slices->length};
}

td_code td_wire_unpack(td_arena *arena, const grpc_byte_buffer *buffer,
                       const ProtobufCMessageDescriptor *type, ProtobufCMessage **message,
                       td_span **data, td_error *error)
{
    if (buffer->data.raw.compression != GRPC_COMPRESS_NONE)
        return td_fail(error, TD_UNIMPLEMENTED, "the message is compressed; send it plain");
    const td_span whole = span_of(buffer);
    const bool has_tensors = tensors_field(type) != NULL;

    skimmer measured = {0};
    TD_TRY(skim(&measured, whole, has_tensors, error));
    if (measured.tensor_count > 1 && tensors_field(type)->label != PROTOBUF_C_LABEL_REPEATED)
        return td_invalid(error, "the message has its tensor twice");
    skimmer s = {TD_ARENA_NEW(arena, uint8_t, measured.length),
                 TD_ARENA_NEW(arena, td_span, measured.tensor_count + 1)};
    if (!s.bytes || !s.data)
        return td_out_of_memory(error);
    TD_TRY(skim(&s, whole, has_tensors, error));

    ProtobufCAllocator allocator = td_arena_allocator(arena);
    *message = protobuf_c_message_unpack(type, &allocator, s.length, s.bytes);
    if (!*message)
        return arena->failed ? td_out_of_memory(error)
                             : td_invalid(error, "the message is not a valid %s", type->short_name);
    *data = s.data;
    return TD_OK;
}

static void append_tensor(grpc_slice_buffer *slices, const pb_tensor *tensor, grpc_slice data)
{
    const size_t described = protobuf_c_message_get_packed_size(&tensor->base),
                 length = GRPC_SLICE_LENGTH(data);
    uint8_t data_header[1 + LONGEST_VARINT] = {DATA_KEY};
    const size_t data_header_bytes =
        length ? (size_t)(write_varint(data_header + 1, length) - data_header) : 0;

    grpc_slice header = grpc_slice_malloc(1 + LONGEST_VARINT + described + data_header_bytes);
    uint8_t *const start = GRPC_SLICE_START_PTR(header), *next = start;
    *next++ = TENSORS_KEY;
    next = write_varint(next, described + data_header_bytes + length);
    next += protobuf_c_message_pack(&tensor->base, next);
    next = mempcpy(next, data_header, data_header_bytes);
    grpc_slice_buffer_add(slices, grpc_slice_sub_no_ref(header, 0, (size_t)(next - start)));
    if (length > 0)
        grpc_slice_buffer_add(slices, grpc_slice_ref(data));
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
    grpc_slice packed =
        grpc_slice_malloc(protobuf_c_message_get_packed_size((ProtobufCMessage *)(void *)rest));
    protobuf_c_message_pack((ProtobufCMessage *)(void *)rest, GRPC_SLICE_START_PTR(packed));
    grpc_slice_buffer_add(slices, packed);
    return buffer;
}

bool td_wire_find_chunk(const grpc_byte_buffer *buffer, td_span *chunk)
{
    *chunk = span_of(buffer);
    uint64_t key, length;
    return buffer->data.raw.compression == GRPC_COMPRESS_NONE && read_varint(chunk, &key) &&
           key == CHUNK_KEY && read_varint(chunk, &length) && length == chunk->length;
}

grpc_byte_buffer *td_wire_pack_chunk(grpc_byte_buffer *data, size_t length)
{
    uint8_t header[1 + LONGEST_VARINT] = {CHUNK_KEY};
    const uint8_t *end = write_varint(header + 1, length);
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(NULL, 0);
    grpc_slice_buffer *slices = &buffer->data.raw.slice_buffer;
    grpc_slice_buffer_add(slices,
                          grpc_slice_from_copied_buffer((char *)header, (size_t)(end - header)));
    grpc_slice_buffer_move_first(&data->data.raw.slice_buffer, length, slices);
    return buffer;
}

uint64_t td_wire_find_integer(const grpc_byte_buffer *buffer, uint32_t number)
{
    td_span rest = span_of(buffer);
    uint64_t value = 0;
    field f;
    for (int i = 0; i < TD_MAX_DESCRIPTION && read_field(&rest, &f, NULL) == TD_OK; i++)
        if (f.key == (number << 3 | VARINT) && read_varint(&f.whole, &f.key))
            read_varint(&f.whole, &value);
    return value;
}
