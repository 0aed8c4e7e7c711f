/* InferTensorContents, decoded from gRPC's slices straight into a tensor. */
#pragma once

#include <tensord/tensor.h>

#include "proto/span.h"

/* Fails unless the message has exactly the tensor's elements, each within its type's range. */
td_code td_decode_contents(td_span contents, const td_tensor *tensor, td_error *error);
