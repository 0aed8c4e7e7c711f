#include "proto/chunks.h"

#include <grpc/slice_buffer.h>

#include "core/error.h"
#include "proto/messages.h"

bool td_outflow_pack(td_outflow *flow, td_arena *arena, const ProtobufCMessage *message,
                     grpc_slice *data, size_t count, bool may_chunk)
{
    const size_t kept =
        message->descriptor == &tensord__v1__execute_request__descriptor ? TD_UNCHUNKED_BYTES : 0;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += GRPC_SLICE_LENGTH(data[i]) > kept ? GRPC_SLICE_LENGTH(data[i]) : 0;
    const bool chunked = may_chunk && bytes > TD_CHUNK_BYTES;
    *flow = (td_outflow){.data = chunked ? grpc_raw_byte_buffer_create(NULL, 0) : NULL};
    for (size_t i = 0; chunked && i < count; i++) {
        if (GRPC_SLICE_LENGTH(data[i]) > kept) {
            grpc_slice_buffer_add(&flow->data->data.raw.slice_buffer, data[i]);
            data[i] = grpc_empty_slice();
        }
    }
    flow->message = td_wire_pack(arena, message, data);
    if (!flow->message)
        td_outflow_clear(flow);
    for (size_t i = 0; i < count; i++)
        grpc_slice_unref(data[i]);
    return flow->message != NULL;
}

grpc_byte_buffer *td_outflow_next(td_outflow *flow)
{
    grpc_byte_buffer *next = flow->message;
    flow->message = NULL;
    if (next || !flow->data)
        return next;
    const size_t left = grpc_byte_buffer_length(flow->data);
    next = td_wire_pack_chunk(flow->data, left < TD_CHUNK_BYTES ? left : TD_CHUNK_BYTES);
    if (left <= TD_CHUNK_BYTES)
        td_outflow_clear(flow);
    return next;
}

void td_outflow_clear(td_outflow *flow)
{
    grpc_byte_buffer_destroy(flow->message);
    grpc_byte_buffer_destroy(flow->data);
    *flow = (td_outflow){0};
}

void td_inflow_add(td_inflow *flow, void *place, size_t bytes)
{
    flow->parts[flow->count++] = (struct iovec){place, bytes};
    flow->left += bytes;
}

td_code td_inflow_fill(td_inflow *flow, td_span chunk, td_error *error)
{
    if (chunk.length > TD_CHUNK_BYTES)
        return td_invalid(error, "a chunk has %zu bytes; it can have at most %d", chunk.length,
                          TD_CHUNK_BYTES);
    if (chunk.length > flow->left)
        return td_invalid(error, "a chunk has %zu bytes; the tensors lack only %zu", chunk.length,
                          flow->left);
    flow->left -= chunk.length;
    while (chunk.length > 0) {
        struct iovec *part = flow->parts;
        const size_t bytes = part->iov_len < chunk.length ? part->iov_len : chunk.length;
        td_span_take(&chunk, part->iov_base, bytes);
        *part = (struct iovec){(char *)part->iov_base + bytes, part->iov_len - bytes};
        if (part->iov_len == 0) {
            flow->parts++;
            flow->count--;
        }
    }
    return TD_OK;
}
