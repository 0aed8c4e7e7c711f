/* The conversion between op descriptors and their messages. It checks only that they fit; core
 * checks what they mean. */
#pragma once

#include <tensord/op.h>

#include "proto/arena.h"
#include "proto/tensord/v1/tensord.pb-c.h"

/* Refuses a message with a field that this version does not know. */
td_code td_check_known(const ProtobufCMessage *message, td_error *error);

/* No message stands for no quantization. Check the arena after encoding. */
td_quant td_decode_quant(const Tensord__V1__Quantization *message);
Tensord__V1__Quantization *td_encode_quant(td_arena *arena, td_quant quant);

/* These touch only the op of the step. The message borrows from `op` and from the arena. */
td_code td_decode_op(const Tensord__V1__Step *step, td_op *op, td_error *error);
td_code td_encode_op(td_arena *arena, const td_op *op, Tensord__V1__Step *step, td_error *error);
