/* ONNX's element types and tensors. */
#pragma once

#include <tensord/tensor.h>

#include "models/onnx/wire.h"

enum { TD_ONNX_FLOAT = 1, TD_ONNX_INT64 = 7 };

/* Fails with TD_UNIMPLEMENTED for a type that tensord lacks. */
td_code td_onnx_dtype(int64_t type, td_dtype *dtype, td_error *error);

/* Reads a tensor of an outline, from the bytes that the outline was made of. Free it with
 * td_tensor_destroy. */
td_code td_onnx_tensor_read(const Td__Onnx__Tensor *outline, td_bytes source, td_tensor *tensor,
                            td_error *error);

/* Likewise an attribute's whole list of float32 or int64. */
td_code td_onnx_list_read(const Td__Onnx__Attribute *outline, td_dtype dtype, td_bytes source,
                          td_tensor *tensor, td_error *error);
