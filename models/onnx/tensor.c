#include "models/onnx/tensor.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "models/tensor_proto.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files are little-endian");

td_code td_onnx_dtype(int64_t type, td_dtype *dtype, td_error *error)
{
    static const char *const names[] = {
        "undefined", "float32", "uint8",     "int8",       "uint16",   "int16",
        "int32",     "int64",   "string",    "bool",       "float16",  "float64",
        "uint32",    "uint64",  "complex64", "complex128", "bfloat16",
    };
    const bool is_named = (uint64_t)type < TD_COUNT(names);
    *dtype = is_named ? td_dtype_from_name(names[type]) : TD_DTYPE_NONE;
    if (*dtype)
        return TD_OK;
    return td_fail(error, TD_UNIMPLEMENTED, "its type is %s (%" PRId64 "), which tensord lacks",
                   is_named ? names[type] : "another of ONNX's", type);
}

static uint64_t field_of(td_dtype dtype)
{
    switch (dtype) {
    case TD_FLOAT32: return TD__ONNX__TENSOR__FIELD__FLOAT_DATA;
    case TD_FLOAT64: return TD__ONNX__TENSOR__FIELD__DOUBLE_DATA;
    case TD_INT64: return TD__ONNX__TENSOR__FIELD__INT64_DATA;
    case TD_UINT32:
    case TD_UINT64: return TD__ONNX__TENSOR__FIELD__UINT64_DATA;
    default: return TD__ONNX__TENSOR__FIELD__INT32_DATA; /* 16-bit floats too, as their bits */
    }
}

typedef struct elements {
    td_bytes message;
    td_dtype dtype;
    uint64_t typed_field, raw_field; /* 0 for none */
} elements;

static void put(uint8_t *to, size_t *size, const void *bytes, size_t count)
{
    if (to)
        memcpy(to + *size, bytes, count);
    *size += count;
}

/* Counts the bytes of the elements, and stores them unless `to` is NULL. One element of a list is
 * encoded as a packed list of one is, so the wire type makes no difference. */
static td_code gather(elements from, uint8_t *to, size_t *size, td_error *error)
{
    const td_dtype dtype = from.dtype;
    *size = 0;
    while (from.message.size > 0) {
        td_onnx_field field;
        TD_TRY(td_take_field(&from.message, &field, error));
        const bool is_typed = field.number == from.typed_field;
        if (field.number == from.raw_field ||
            (is_typed && (dtype == TD_FLOAT32 || dtype == TD_FLOAT64))) {
            put(to, size, field.value.at, field.value.size);
            continue;
        }
        for (uint64_t value; is_typed && field.value.size > 0;) {
            if (!td_take_varint(&field.value, &value))
                return td_invalid(error, "its last element is cut short");
            put(to, size, &value, td_dtype_size(dtype));
        }
    }
    return TD_OK;
}

/* Checks that they are all there. */
static td_code find_elements(const Td__Onnx__Tensor *outline, td_bytes source, td_spec *found,
                             elements *where, td_error *error)
{
    td_spec spec = {.shape.rank = (int64_t)outline->n_dims};
    TD_TRY(td_onnx_dtype(outline->data_type, &spec.dtype, error));
    if (outline->n_dims > TD_MAX_RANK)
        return td_fail(error, TD_UNIMPLEMENTED, "its rank is %zu; it must be at most %d",
                       outline->n_dims, TD_MAX_RANK);
    for (size_t i = 0; i < outline->n_dims; i++)
        spec.shape.dims[i] = outline->dims[i];
    TD_TRY(td_spec_check(&spec, "tensor", error));

    const elements from = {{source.at + outline->source_offset, outline->source_size},
                           spec.dtype,
                           field_of(spec.dtype),
                           TD__ONNX__TENSOR__FIELD__RAW_DATA};
    size_t size;
    TD_TRY(gather(from, NULL, &size, error));
    if (size != td_spec_bytes(&spec))
        return td_invalid(error, "it has %zu bytes of elements, but %s %s takes %zu", size,
                          td_dtype_name(spec.dtype), td_shape_text(&spec.shape).text,
                          td_spec_bytes(&spec));
    *found = spec;
    *where = from;
    return TD_OK;
}

td_code td_onnx_tensor_read(const Td__Onnx__Tensor *outline, td_bytes source, td_tensor *tensor,
                            td_error *error)
{
    td_spec spec;
    elements from;
    TD_TRY(find_elements(outline, source, &spec, &from, error));
    TD_TRY(td_tensor_create(&spec, tensor, error));
    return gather(from, tensor->data, &(size_t){0}, error);
}

td_code td_onnx_list_read(const Td__Onnx__Attribute *outline, td_dtype dtype, td_bytes source,
                          td_tensor *tensor, td_error *error)
{
    const elements from = {{source.at + outline->source_offset, outline->source_size},
                           dtype,
                           dtype == TD_FLOAT32 ? TD__ONNX__ATTRIBUTE__FIELD__FLOAT_LIST
                                               : TD__ONNX__ATTRIBUTE__FIELD__INT_LIST};
    size_t size;
    TD_TRY(gather(from, NULL, &size, error));
    if (size % td_dtype_size(dtype) != 0)
        return td_invalid(error, "its last element is cut short");
    const td_spec spec = {dtype, .shape = {1, {(int64_t)(size / td_dtype_size(dtype))}}};
    TD_TRY(td_tensor_create(&spec, tensor, error));
    return gather(from, tensor->data, &size, error);
}

td_code td_tensor_proto_parse(const void *bytes, size_t size, td_tensor_maker *make, void *context,
                              td_error *error)
{
    if (size == 0 || size > TD_MAX_MODEL_BYTES)
        return td_invalid(error, "it has %zu bytes; a TensorProto has from 1 to %zu", size,
                          TD_MAX_MODEL_BYTES);
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    const td_bytes source = {bytes, size};
    td_outline outline;
    TD_TRY(td_outline_read(&td__onnx__tensor__descriptor, source, &arena, &outline, error));
    if (outline.has_external_data)
        return td_invalid(error, "its elements are in an external file; they must be in this one");
    td_spec spec;
    elements from;
    void *data;
    TD_TRY(find_elements((const Td__Onnx__Tensor *)outline.message, source, &spec, &from, error));
    TD_TRY(make(context, &spec, &data, error));
    return gather(from, data, &size, error);
}
