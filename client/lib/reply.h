/* Replies, and what they own. */
#pragma once

#include <tensord/client.h>

#include "client/lib/blocks.h"
#include "proto/messages.h"
#include "proto/wire.h"

typedef struct td_owned_reply {
    td_reply reply; /* `residents` is from malloc, and all else from the arena */
    td_arena arena;
    td_block *room; /* that outputs lie in */
} td_owned_reply;

/* For TD_CLEANUP. */
void td_owned_reply_drop(td_owned_reply **reply);

/* Unpacks a message into a new reply, unless there is one already. The message lives as long. */
td_code td_reply_unpack(td_owned_reply **reply, const grpc_byte_buffer *bytes,
                        const ProtobufCMessageDescriptor *type, void *message, td_span **data,
                        td_error *error);

/* Gives the reply its outputs, without data. */
td_code td_reply_describe(td_owned_reply *reply, size_t count, pb_tensor **tensors,
                          td_error *error);

/* Hands a reply that is complete to the library's caller. */
td_code td_reply_hand_over(td_owned_reply **owned, td_reply **reply, td_error *error);
