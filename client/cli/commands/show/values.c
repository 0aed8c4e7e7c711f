#include "client/cli/commands/show/values.h"

#include "core/half.h"
#include "core/spec.h"

/* In runs of a fixed length, which are vectorized. */
#define LOAD(type, convert)                                   \
    do {                                                      \
        const type *from = (const type *)data + first;        \
        int i = 0;                                            \
        for (; i + RUN <= count; i += RUN)                    \
            for (int j = 0; j < RUN; j++)                     \
                values[i + j] = (double)convert(from[i + j]); \
        for (; i < count; i++)                                \
            values[i] = (double)convert(from[i]);             \
    } while (0)

static void load_stored(td_dtype dtype, const void *restrict data, int64_t first, int count,
                        double *restrict values)
{
    enum { RUN = 16 };
    switch (dtype) {
    case TD_FLOAT16: LOAD(uint16_t, td_from_float16); break;
    case TD_BFLOAT16: LOAD(uint16_t, td_from_bfloat16); break;
    case TD_FLOAT32: LOAD(float, ); break;
    case TD_FLOAT64: LOAD(double, ); break;
    case TD_INT8: LOAD(int8_t, ); break;
    case TD_INT16: LOAD(int16_t, ); break;
    case TD_INT32: LOAD(int32_t, ); break;
    case TD_INT64: LOAD(int64_t, ); break;
    case TD_UINT8: LOAD(uint8_t, ); break;
    case TD_UINT16: LOAD(uint16_t, ); break;
    case TD_UINT32: LOAD(uint32_t, ); break;
    case TD_UINT64: LOAD(uint64_t, ); break;
    default: LOAD(uint8_t, !!); break;
    }
}

void load_values(const td_tensor *tensor, int64_t first, int count, double *values)
{
    const td_quant quant = tensor->spec.quant;
    load_stored(tensor->spec.dtype, tensor->data, first, count, values);
    if (td_is_quantized(&tensor->spec))
        for (int i = 0; i < count; i++)
            values[i] = (values[i] - quant.zero_point) * quant.scale;
}
