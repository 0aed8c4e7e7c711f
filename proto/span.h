/* Protobuf's encoding, read where it lies in the slices of a gRPC message. */
#pragma once

#include <grpc/byte_buffer.h>
#include <grpc/slice.h>
#include <stdbool.h>

#include <tensord/status.h>

enum { TD_LONGEST_VARINT = 10, TD_VARINT_BATCH = 64 };

/* The low three bits of a field's key. */
typedef enum td_wire_type {
    TD_WIRE_VARINT = 0,
    TD_WIRE_FIXED64 = 1,
    TD_WIRE_DELIMITED = 2,
    TD_WIRE_FIXED32 = 5
} td_wire_type;

/* Where some bytes lie in a buffer's slices. Valid while the buffer is. */
typedef struct td_span {
    const grpc_slice *slice;
    size_t offset, length;
} td_span;

typedef struct td_wire_field {
    uint64_t key;
    td_span whole, payload;
} td_wire_field;

td_span td_span_of(const grpc_byte_buffer *buffer);

void td_span_copy(void *target, td_span span);

/* Moves past `count` bytes, which must be there, copying them unless `target` is NULL. */
void td_span_take(td_span *span, void *target, size_t count);

td_code td_span_take_field(td_span *span, td_wire_field *field, td_error *error);

/* Takes one or more of a packed run, and gives their count: 0 if the first is not valid. */
size_t td_span_take_varints(td_span *span, uint64_t values[static TD_VARINT_BATCH]);

/* False if it is cut short or too long. */
static inline bool td_span_take_varint(td_span *span, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 7 * TD_LONGEST_VARINT && span->length > 0; shift += 7) {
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
