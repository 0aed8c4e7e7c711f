/* ONNX files as protobuf's wire format: checked and rewritten before protobuf-c or ONNX Runtime
 * sees them. */
#pragma once

#include "models/onnx/onnx.pb-c.h"
#include "models/snapshot.h"
#include "proto/arena.h"

/* Protobuf's own limit. */
#define TD_MAX_MODEL_BYTES ((size_t)INT32_MAX)

typedef struct td_onnx_field {
    uint64_t number;
    ProtobufCWireType type;
    td_bytes whole;
    td_bytes value; /* without the tag and any length */
} td_onnx_field;

/* These take from the front of `rest`. */
bool td_take_varint(td_bytes *rest, uint64_t *value);
td_code td_take_field(td_bytes *rest, td_onnx_field *field, td_error *error);

typedef struct td_outline {
    ProtobufCMessage *message;
    bool has_external_data;
} td_outline;

/* Decodes a message of this type into the arena, without the elements of its tensors. Depth and
 * decoded size are bounded first. */
td_code td_outline_read(const ProtobufCMessageDescriptor *type, td_bytes source, td_arena *arena,
                        td_outline *outline, td_error *error);

/* Appends the bytes that an external tensor refers to. */
typedef td_code td_external_reader(const void *context, const Td__Onnx__Tensor *tensor,
                                   td_snapshot *to, td_error *error);

/* Copies a model, with the data of every external tensor in place of the reference to it. */
td_code td_inline_external_data(td_bytes model, td_external_reader *read, const void *context,
                                td_snapshot *to, td_error *error);
