/* Messages to and from gRPC's byte buffers, with tensor data kept out of protobuf-c's hands.
 *
 * Unpacking would copy the data twice and packing once more. Instead, where field 1 of a message is
 * a Tensor or several, each tensor's `data` stays empty and its bytes travel beside the message. */
#pragma once

#include "proto/arena.h"
#include "proto/span.h"

/* Everything in a message but tensor data. Unpacking can take 50 times as much memory. */
enum { TD_MAX_DESCRIPTION = 256 << 10 };

/* Unpacks into the arena. Unless it is NULL, `data` gets a span for each tensor's, and then an
 * empty one. */
td_code td_wire_unpack(td_arena *arena, const grpc_byte_buffer *buffer,
                       const ProtobufCMessageDescriptor *type, ProtobufCMessage **message,
                       td_span **data, td_error *error);

/* Where a message of another protocol has its tensor data. The numbers are below 16; 0 for none. */
typedef struct td_bulk_fields {
    uint32_t tensors; /* messages whose field 5 is data */
    uint32_t raw;     /* repeated bytes */
} td_bulk_fields;

typedef struct td_bulk {
    td_span *data; /* for each tensor, and then an empty one */
    td_span *raw;
    size_t raw_count;
} td_bulk;

td_code td_wire_unpack_bulk(td_arena *arena, const grpc_byte_buffer *buffer,
                            const ProtobufCMessageDescriptor *type, td_bulk_fields fields,
                            ProtobufCMessage **message, td_bulk *bulk, td_error *error);

/* `data` has a slice for each tensor of a repeated field, or is NULL for no data. The result takes
 * references of its own. NULL if the arena runs out of memory. */
grpc_byte_buffer *td_wire_pack(td_arena *arena, const ProtobufCMessage *message,
                               const grpc_slice *data);

/* Adds the fields of a message to a packed one of its type. */
void td_wire_merge(grpc_byte_buffer *buffer, const ProtobufCMessage *message);

/* These add a field to a packed message, without a copy. The first takes the slice, and the second
 * the first bytes of `from`. */
void td_wire_append(grpc_byte_buffer *message, uint32_t number, grpc_slice bytes);
void td_wire_move(grpc_byte_buffer *message, uint32_t number, grpc_byte_buffer *from,
                  size_t length);

/* Whether the message is a chunk and nothing else. */
bool td_wire_find_chunk(const grpc_byte_buffer *buffer, td_span *chunk);

/* Moves the first bytes of `data` into a message of their own. */
grpc_byte_buffer *td_wire_pack_chunk(grpc_byte_buffer *data, size_t length);

/* A field's payload in a message that may not unpack, or an empty span. */
td_span td_wire_find(const grpc_byte_buffer *buffer, uint32_t number, td_wire_type type);
