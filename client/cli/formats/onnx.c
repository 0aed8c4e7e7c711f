/* ONNX's TensorProto. */
#include "client/cli/formats/reader.h"
#include "models/tensor_proto.h"

td_code onnx_read(const reading *in, tensor_file *out, td_error *error)
{
    TD_TRY(td_tensor_proto_parse(in->bytes, in->size, &out->tensor, error));
    out->memory = (mapping){out->tensor.data, .on_heap = true}; /* as td_tensor_create made it */
    return TD_OK;
}
