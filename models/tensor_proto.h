/* ONNX's TensorProto, as in the .pb files of its test data. */
#pragma once

#include <tensord/tensor.h>

/* Gives memory for the elements, once they are known to be there. */
typedef td_code td_tensor_maker(void *context, const td_spec *spec, void **data, td_error *error);

/* External data is refused. */
td_code td_tensor_proto_parse(const void *bytes, size_t size, td_tensor_maker *make, void *context,
                              td_error *error);
