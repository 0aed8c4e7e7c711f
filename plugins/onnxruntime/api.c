#include "plugins/onnxruntime/api.h"

#include <string.h>

const OrtApi *ort;
OrtAllocator *ort_allocator;

ORT_RELEASER(TensorTypeAndShapeInfo)

static const ONNXTensorElementDataType types[TD_DTYPE_END] = {
    [TD_FLOAT16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
    [TD_BFLOAT16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16,
    [TD_FLOAT32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
    [TD_FLOAT64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,
    [TD_INT8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,
    [TD_INT16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16,
    [TD_INT32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
    [TD_INT64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
    [TD_UINT8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
    [TD_UINT16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16,
    [TD_UINT32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32,
    [TD_UINT64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64,
    [TD_BOOL] = ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL,
};

td_code ort_open(td_error *error)
{
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (!ort)
        return td_fail(error, TD_FAILED_PRECONDITION,
                       "ONNX Runtime is version %s; this plugin was built for 1.%d or later",
                       OrtGetApiBase()->GetVersionString(), ORT_API_VERSION);
    ORT_TRY(GetAllocatorWithDefaultOptions(&ort_allocator));
    return TD_OK;
}

/* Operators report shapes that do not fit as plain failures, so those blame the request too. Want
 * of memory has no code of its own. */
static td_code code_for(OrtErrorCode code, const char *message)
{
    if (strstr(message, "BFCArena::") || strstr(message, "std::bad_alloc"))
        return TD_RESOURCE_EXHAUSTED;
    switch (code) {
    case ORT_NOT_IMPLEMENTED: return TD_UNIMPLEMENTED;
    case ORT_ENGINE_ERROR:
    case ORT_EP_FAIL: return TD_INTERNAL;
    default: return TD_INVALID_ARGUMENT;
    }
}

td_code ort_check(OrtStatus *status, td_error *error)
{
    if (!status)
        return TD_OK;
    const td_code code = code_for(ort->GetErrorCode(status), ort->GetErrorMessage(status));
    td_error_set(error, code, "%s", ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return code;
}

td_code ort_wrap(void *data, const td_spec *spec, OrtValue **value, td_error *error)
{
    ORT_TRY(CreateTensorWithDataAsOrtValue(ort_allocator->Info(ort_allocator), data,
                                           td_spec_bytes(spec), spec->shape.dims,
                                           (size_t)spec->shape.rank, types[spec->dtype], value));
    return TD_OK;
}

td_code ort_describe(const OrtValue *value, td_spec *spec, td_error *error)
{
    TD_CLEANUP(release_TensorTypeAndShapeInfo) OrtTensorTypeAndShapeInfo *info = NULL;
    ONNXTensorElementDataType type;
    size_t rank;
    ORT_TRY(GetTensorTypeAndShape(value, &info));
    ORT_TRY(GetTensorElementType(info, &type));
    ORT_TRY(GetDimensionsCount(info, &rank));
    if (rank > TD_MAX_RANK)
        return td_fail(error, TD_UNIMPLEMENTED, "it has rank %zu; the most is %d", rank,
                       TD_MAX_RANK);
    *spec = (td_spec){.shape.rank = (int64_t)rank};
    ORT_TRY(GetDimensions(info, spec->shape.dims, rank));
    for (spec->dtype = TD_DTYPE_NONE + 1; spec->dtype < TD_DTYPE_END; spec->dtype++)
        if (types[spec->dtype] == type)
            return TD_OK;
    return td_fail(error, TD_UNIMPLEMENTED, "it has ONNX type %d, which tensord lacks", type);
}
