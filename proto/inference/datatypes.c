#include <string.h>

#include "proto/inference/messages.h"

#define DATATYPE(name, contents_field)                           \
    {                                                            \
#name, INFERENCE__DATA_TYPE__TYPE_##name, contents_field \
    }

static const td_datatype datatypes[TD_DTYPE_END] = {
    [TD_DTYPE_NONE] = {""},
    [TD_BOOL] = DATATYPE(BOOL, 1),
    [TD_INT8] = DATATYPE(INT8, 2),
    [TD_INT16] = DATATYPE(INT16, 2),
    [TD_INT32] = DATATYPE(INT32, 2),
    [TD_INT64] = DATATYPE(INT64, 3),
    [TD_UINT8] = DATATYPE(UINT8, 4),
    [TD_UINT16] = DATATYPE(UINT16, 4),
    [TD_UINT32] = DATATYPE(UINT32, 4),
    [TD_UINT64] = DATATYPE(UINT64, 5),
    [TD_FLOAT16] = DATATYPE(FP16, 0),
    [TD_BFLOAT16] = DATATYPE(BF16, 0),
    [TD_FLOAT32] = DATATYPE(FP32, 6),
    [TD_FLOAT64] = DATATYPE(FP64, 7),
};

const td_datatype *td_datatype_of(td_dtype dtype)
{
    return &datatypes[dtype];
}

td_dtype td_dtype_of_datatype(const char *name)
{
    for (td_dtype dtype = 0; dtype < TD_DTYPE_END; dtype++)
        if (strcmp(datatypes[dtype].name, name) == 0)
            return dtype;
    return TD_DTYPE_NONE;
}
