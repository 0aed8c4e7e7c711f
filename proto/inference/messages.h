/* The Open Inference Protocol's messages, and its names for element types. */
#pragma once

#include <string.h>

#include <tensord/tensor.h>

#include "proto/inference/inference.pb-c.h"

#define TD_INFERENCE_METHOD(name) "/inference.GRPCInferenceService/" name

typedef Inference__ModelInferRequest pb_infer_request;
typedef Inference__ModelInferRequest__InferInputTensor pb_infer_input;
typedef Inference__ModelInferRequest__InferRequestedOutputTensor pb_infer_wish;
typedef Inference__ModelInferResponse pb_infer_response;
typedef Inference__ModelInferResponse__InferOutputTensor pb_infer_output;
typedef Inference__ModelMetadataResponse pb_model_metadata;
typedef Inference__ModelMetadataResponse__TensorMetadata pb_tensor_metadata;
typedef Inference__RepositoryIndexResponse pb_index;
typedef Inference__RepositoryIndexResponse__ModelIndex pb_index_entry;

typedef struct td_datatype {
    const char *name; /* such as "FP32" */
    Inference__DataType in_config;
    uint32_t contents_field; /* of InferTensorContents; 0 if only raw bytes can carry it */
} td_datatype;

/* TD_DTYPE_NONE has an empty name. */
const td_datatype *td_datatype_of(td_dtype dtype);

/* TD_DTYPE_NONE for a name that is not known. */
td_dtype td_dtype_of_datatype(const char *name);

/* Cuts NAME:VERSION down to the name, and gives the version, which is empty if there is none. */
static inline char *td_split_model_version(char *reference)
{
    char *version = strchrnul(reference, ':');
    if (*version)
        *version++ = '\0';
    return version;
}
