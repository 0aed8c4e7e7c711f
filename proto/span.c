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

static uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* A bit for each of 64 bytes, set if a varint ends there. */
static uint64_t find_ends(const uint8_t *bytes)
{
    uint64_t ends = 0;
    for (int at = 0; at < TD_VARINT_BATCH; at += 8)
        ends |= ((~word_at(bytes + at) & 0x8080808080808080) * 0x0002040810204081 >> 56) << at;
    return ends;
}

/* The low seven bits of each of the first 1, 2, 4 or 10 bytes, side by side. */
static inline uint64_t squeeze(const uint8_t *bytes, size_t count)
{
    uint64_t bits = word_at(bytes);
    if (count < 8)
        bits &= ~(UINT64_MAX << 8 * count);
    bits = (bits & 0x007f007f007f007f) | (bits >> 1 & 0x3f803f803f803f80);
    bits = (bits & 0x00003fff00003fff) | (bits >> 2 & 0x0fffc0000fffc000);
    bits = (bits & 0x000000000fffffff) | (bits >> 4 & 0x00fffffff0000000);
    return count < 8 ? bits : bits | (uint64_t)(bytes[8] & 0x7f) << 56 | (uint64_t)bytes[9] << 63;
}

/* Stops at one of more than `longest` bytes. Inlined for each such length. */
static inline __attribute__((always_inline)) size_t
take_batch(td_span *span, const uint8_t *bytes, uint64_t ends, size_t longest, uint64_t *values)
{
#define KEEP(length) ((UINT64_C(1) << 7 * (length)) - 1)
    static const uint64_t kept[TD_LONGEST_VARINT] = {KEEP(1), KEEP(2),   KEEP(3), KEEP(4),
                                                     KEEP(5), KEEP(6),   KEEP(7), KEEP(8),
                                                     KEEP(9), UINT64_MAX};
    size_t count = 0, start = 0;
    for (; ends != 0; ends &= ends - 1) {
        const size_t last = (size_t)__builtin_ctzll(ends);
        if (last - start >= longest)
            break;
        values[count++] = squeeze(bytes + start, longest) & kept[last - start];
        start = last + 1;
    }
    span->offset += start;
    span->length -= start;
    return count;
}

/* A branch on each byte would be mispredicted for most numbers, so all ends are found first. */
size_t td_span_take_varints(td_span *span, uint64_t values[static TD_VARINT_BATCH])
{
    enum { REACH = TD_VARINT_BATCH + TD_LONGEST_VARINT };
    if (span->length < REACH || GRPC_SLICE_LENGTH(*span->slice) - span->offset < REACH)
        return td_span_take_varint(span, values);
    const uint8_t *bytes = GRPC_SLICE_START_PTR(*span->slice) + span->offset;
    const uint64_t ends = find_ends(bytes), over_two = ~ends & ~ends >> 1;
    return ends == UINT64_MAX            ? take_batch(span, bytes, ends, 1, values)
           : over_two == 0               ? take_batch(span, bytes, ends, 2, values)
           : !(over_two & over_two >> 2) ? take_batch(span, bytes, ends, 4, values)
                                         : take_batch(span, bytes, ends, TD_LONGEST_VARINT, values);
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
