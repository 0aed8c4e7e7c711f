/* Bare elements, little-endian and row-major. */
#include "client/cli/formats/reader.h"
#include "core/tensor.h"

td_code raw_read(const reading *in, tensor_file *out, td_error *error)
{
    const td_dtype dtype = in->hints.dtype;
    if (!dtype)
        return td_invalid(error, "raw bytes need --dtype, and --shape unless they are a vector");
    const size_t size = td_dtype_size(dtype);
    stored_array array = {{dtype, .shape = {1, {(int64_t)(in->size / size)}}}};
    const td_view reshape = {TD_VIEW_RESHAPE,
                             .shape = in->hints.shape.rank ? in->hints.shape : array.spec.shape};
    if (in->size % size != 0 ||
        td_spec_view(&array.spec, (td_views){1, &reshape}, &array.data_offset, NULL) != TD_OK)
        return td_invalid(error,
                          "its %zu bytes do not make %s of shape %s; check --shape and "
                          "--dtype, or give --frames if it holds many such tensors",
                          in->size, td_dtype_name(dtype), td_shape_text(&reshape.shape).text);
    return take_array(in, &array, out, error);
}

td_code raw_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    (void)error;
    for (const td_output *output = outputs; output < outputs + count; output++)
        if (td_spec_bytes(&output->tensor.spec) > 0)
            fwrite(output->tensor.data, 1, td_spec_bytes(&output->tensor.spec), stream);
    return TD_OK;
}
