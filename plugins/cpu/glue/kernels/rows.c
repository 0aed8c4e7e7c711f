/* The steps of cast and sigmoid, as plain loops that the compiler vectorises. */
#include <tgmath.h>

#include "core/half.h"
#include "plugins/cpu/glue/kernels/local.h"

/* Stores an expression of x, for each x in `source`. */
#define MAP(to, target, from, source, expression)            \
    _Pragma("GCC ivdep") for (int64_t i = 0; i < count; i++) \
    {                                                        \
        const from x = ((const from *)(source))[i];          \
        ((to *)(target))[i] = (to)(expression);              \
    }

void GLUE(wrap)(int size, void *target, int source_size, const void *source, int64_t count)
{
#define WRAP_CASE(to, from) \
    case sizeof(to) + sizeof(from): MAP(to, target, from, source, x) break;
    switch (size + source_size) {
        WRAP_CASE(uint8_t, uint16_t)
        WRAP_CASE(uint8_t, uint32_t)
        WRAP_CASE(uint8_t, uint64_t)
        WRAP_CASE(uint16_t, uint32_t)
        WRAP_CASE(uint16_t, uint64_t)
        WRAP_CASE(uint32_t, uint64_t)
    default: break;
    }
}

void GLUE(make_whole)(element type, bool nearest, void *target, const void *source, int64_t count)
{
    if (type == F32) {
        MAP(float, target, float, source, nearest ? rint(x) : trunc(x))
    } else {
        MAP(double, target, double, source, nearest ? rint(x) : trunc(x))
    }
}

void GLUE(to_odd_float)(float *target, const double *source,
                        int64_t count){MAP(float, target, double, source, td_to_odd_float(x))}

/* Adding 1.5 * 2^23 rounds to nearest even, and leaves the integer in the low bits. */
ALWAYS_INLINE uint32_t nearest_within(float x, float low, float high)
{
    x = isnan(x) ? 0 : x;
    x = x > low ? x : low;
    x = x < high ? x : high;
    return td_float_bits(x + 0x1.8p23F);
}

void GLUE(quantize)(element type, td_quant quant, void *codes, const float *values, int64_t count)
{
    const float low = (float)((type == I8 ? INT8_MIN : 0) - quant.zero_point),
                high = low + UINT8_MAX;
    MAP(uint8_t, codes, float, values,
        nearest_within(x / quant.scale, low, high) + (uint32_t)quant.zero_point)
}

void GLUE(dequantize)(element type, td_quant quant, float *values, const void *codes, int64_t count)
{
    /* Flipping the top bit adds 128 to a signed code. */
    const int flip = type == I8 ? 0x80 : 0, zero_point = quant.zero_point + flip;
    MAP(float, values, uint8_t, codes, (float)((x ^ flip) - zero_point) * quant.scale)
}

void GLUE(finish_sigmoid)(element type, void *target, const void *source, int64_t count)
{
    if (type == F32) {
        MAP(float, target, float, source, 1 / (1 + x))
    } else {
        MAP(double, target, double, source, 1 / (1 + x))
    }
}
