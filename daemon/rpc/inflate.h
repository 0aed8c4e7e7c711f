/* Compressed messages. They are inflated off the poller, within max-message and the budget. */
#pragma once

#include "daemon/rpc/call.h"

static inline bool td_is_compressed(const grpc_byte_buffer *bytes)
{
    return bytes && bytes->data.raw.compression != GRPC_COMPRESS_NONE;
}

/* Replaces the inbox's message with a plain one, and posts `received` again. If that fails, the
 * call is cancelled with the reason, and the message has no bytes. */
void td_inflate_later(td_call *call);
