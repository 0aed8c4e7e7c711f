#include "proto/span.h"

#include <string.h>

#include "core/error.h"

td_span td_span_of(const grpc_byte_buffer *buffer)
{
    const grpc_slice_buffer *slices = &buffer->data.raw.slice_buffer;
    return (td_span){slices->slices, 0, slices->length};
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

/* Moves past the payload's length, if the wire type has one. */
static bool measure_payload(td_span *span, uint64_t key, uint64_t *length)
{
    td_span after = *span;
    bool valid = true;
    switch (key & 7) {
    case TD_WIRE_VARINT:
        valid = td_span_take_varint(&after, length);
        *length = span->length - after.length;
        break;
    case TD_WIRE_DELIMITED: valid = td_span_take_varint(span, length); break;
    case TD_WIRE_FIXED64: *length = 8; break;
    case TD_WIRE_FIXED32: *length = 4; break;
    default: valid = false;
    }
    return valid && *length <= span->length;
}

td_code td_span_take_field(td_span *span, td_wire_field *field, td_error *error)
{
    uint64_t length;
    field->whole = *span;
    if (!td_span_take_varint(span, &field->key) || !measure_payload(span, field->key, &length))
        return td_invalid(error, "the message is truncated, or is not protobuf");
    /* protobuf-c would take a key with stray high bits for the same field. */
    if (field->key > UINT32_MAX)
        return td_invalid(error, "the message has a field number that is out of range");
    field->payload = (td_span){span->slice, span->offset, length};
    td_span_take(span, NULL, length);
    field->whole.length -= span->length;
    return TD_OK;
}
