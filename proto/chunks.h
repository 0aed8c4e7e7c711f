/* Tensor data that follows its message in chunks, for the sender and for the receiver. */
#pragma once

#include <sys/uio.h>

#include "proto/wire.h"

/* Small enough to stay in the cache from the socket to its place. */
enum { TD_CHUNK_BYTES = 1 << 20 };

/* An input this small stays in its message, since its values may decide what a model does. */
enum { TD_UNCHUNKED_BYTES = 256 };

/* A message to send, and the data that is to follow it. A zeroed one is empty. */
typedef struct td_outflow {
    grpc_byte_buffer *message, *data;
} td_outflow;

/* Packs as td_wire_pack does, and takes the slices. If `may_chunk`, and there is more than one
 * chunk of data, it follows the message. False if out of memory. */
bool td_outflow_pack(td_outflow *flow, td_arena *arena, const ProtobufCMessage *message,
                     grpc_slice *data, size_t count, bool may_chunk);

/* The next message, which the caller owns, or NULL after the last. */
grpc_byte_buffer *td_outflow_next(td_outflow *flow);

static inline bool td_outflow_is_empty(const td_outflow *flow)
{
    return !flow->message && !flow->data;
}

void td_outflow_clear(td_outflow *flow);

/* The places that chunks are yet to fill, in order. */
typedef struct td_inflow {
    struct iovec *parts; /* borrowed, with room for all that are added */
    size_t count;
    size_t left; /* bytes */
} td_inflow;

void td_inflow_add(td_inflow *flow, void *place, size_t bytes);

/* Fails, and copies nothing, if the chunk is longer than what is left, or than any may be. */
td_code td_inflow_fill(td_inflow *flow, td_span chunk, td_error *error);
