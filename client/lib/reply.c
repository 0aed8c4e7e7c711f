#include "client/lib/reply.h"

#include "core/error.h"

void td_reply_free(td_reply *reply)
{
    if (!reply)
        return;
    td_owned_reply *owned = (td_owned_reply *)reply;
    td_block_return(owned->room, true);
    td_arena_clear(&owned->arena);
    free(reply->residents);
    free(owned);
}

void td_owned_reply_drop(td_owned_reply **reply)
{
    td_reply_free((td_reply *)*reply);
    *reply = NULL;
}

td_code td_reply_unpack(td_owned_reply **reply, const grpc_byte_buffer *bytes,
                        const ProtobufCMessageDescriptor *type, void *message, td_span **data,
                        td_error *error)
{
    if (!*reply)
        *reply = calloc(1, sizeof **reply);
    return *reply ? td_wire_unpack(&(*reply)->arena, bytes, type, message, data, error)
                  : td_out_of_memory(error);
}

td_code td_reply_describe(td_owned_reply *reply, size_t count, pb_tensor **tensors, td_error *error)
{
    td_output *outputs = TD_ARENA_NEW(&reply->arena, td_output, count);
    if (!outputs)
        return td_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        outputs[i].name = tensors[i]->name;
        outputs[i].resident = *tensors[i]->resident ? tensors[i]->resident : NULL;
        TD_TRY(td_decode_spec(tensors[i], "outputs", i, &outputs[i].tensor.spec, error));
        TD_TRY(td_spec_check(&outputs[i].tensor.spec, "an output", error));
    }
    reply->reply.outputs = outputs;
    reply->reply.output_count = count;
    return TD_OK;
}

td_code td_reply_hand_over(td_owned_reply **owned, td_reply **reply, td_error *error)
{
    if ((*owned)->arena.failed)
        return td_out_of_memory(error);
    *reply = &(*owned)->reply;
    *owned = NULL;
    return TD_OK;
}
