/* ONNX's TensorProto. */
#include "client/cli/formats/reader.h"
#include "models/tensor_proto.h"

typedef struct ends {
    const reading *in;
    tensor_file *out;
} ends;

static td_code make_tensor(void *context, const td_spec *spec, void **data, td_error *error)
{
    const ends *e = context;
    TD_TRY(allocate_tensor(e->in, spec, e->out, error));
    mapping_reach(&e->out->memory, e->out->memory.capacity);
    *data = e->out->tensor.data;
    return TD_OK;
}

td_code onnx_read(const reading *in, tensor_file *out, td_error *error)
{
    return td_tensor_proto_parse(in->bytes, in->size, make_tensor, &(ends){in, out}, error);
}
