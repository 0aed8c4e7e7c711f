/* Messages to and from gRPC's byte buffers, with tensor data kept out of protobuf-c's hands.
 *
 * Unpacking would copy the data twice and packing once more. Instead, where field 1 of a message is
 * a Tensor or several, each tensor's `data` stays empty and its bytes travel beside the message. */
#pragma once

#include <grpc/byte_buffer.h>
#include <grpc/slice.h>

#include <tensord/status.h>

#include "proto/arena.h"

/* Everything in a message but tensor data. Unpacking can take 50 times as much memory. */
enum { TD_MAX_DESCRIPTION = 256 << 10 };

/* Where some bytes lie in a buffer's slices. Valid while the buffer is. */
typedef struct td_span {
    const grpc_slice *slice;
    size_t offset, length;
} td_span;

void td_span_copy(void *target, td_span span);

/* Moves past `count` bytes, which must be there, copying them unless `target` is NULL. */
void td_span_take(td_span *span, void *target, size_t count);

/* Unpacks into the arena, with a span for each tensor's data and then an empty one. */
td_code td_wire_unpack(td_arena *arena, const grpc_byte_buffer *buffer,
                       const ProtobufCMessageDescriptor *type, ProtobufCMessage **message,
                       td_span **data, td_error *error);

/* `data` has a slice for each tensor of a repeated field, or is NULL for no data. The result takes
 * references of its own. NULL if the arena runs out of memory. */
grpc_byte_buffer *td_wire_pack(td_arena *arena, const ProtobufCMessage *message,
                               const grpc_slice *data);

/* Whether the message is a chunk and nothing else. */
bool td_wire_find_chunk(const grpc_byte_buffer *buffer, td_span *chunk);

/* Moves the first bytes of `data` into a message of their own. */
grpc_byte_buffer *td_wire_pack_chunk(grpc_byte_buffer *data, size_t length);

/* An integer field of a message that may not unpack, or 0. */
uint64_t td_wire_find_integer(const grpc_byte_buffer *buffer, uint32_t number);
