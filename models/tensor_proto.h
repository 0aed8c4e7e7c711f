/* ONNX's TensorProto, as in the .pb files of its test data. */
#pragma once

#include <tensord/tensor.h>

/* Free the tensor with td_tensor_destroy. It never refers to `bytes`. External data is refused. */
td_code td_tensor_proto_parse(const void *bytes, size_t size, td_tensor *tensor, td_error *error);
