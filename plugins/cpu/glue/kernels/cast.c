/* The steps of a cast, as plain loops that the compiler vectorises. */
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

void GLUE(round_even)(element type, void *target, const void *source, int64_t count)
{
    if (type == F32) {
        MAP(float, target, float, source, rint(x));
    } else {
        MAP(double, target, double, source, rint(x));
    }
}

/* NaN gives 0. Limits that are not constants keep each of these one max or min instruction. */
#define DEFINE_CLAMP(real)                                       \
    ALWAYS_INLINE real at_least_##real(real x, real low)         \
    {                                                            \
        x = isnan(x) ? 0 : x;                                    \
        return x > low ? x : low;                                \
    }                                                            \
    ALWAYS_INLINE real clamp_##real(real x, real low, real high) \
    {                                                            \
        x = at_least_##real(x, low);                             \
        return x < high ? x : high;                              \
    }
DEFINE_CLAMP(float)
DEFINE_CLAMP(double)

/* The highest value of a wide type rounds up as a real, to just beyond the type. */
#define TRUNCATE_WIDE(id, whole, real)                                        \
    case id:                                                                  \
        MAP(whole, target, real, source,                                      \
            x >= high ? (whole)highest(id) : (whole)at_least_##real(x, low)); \
        break;

#define DEFINE_TRUNCATE(real)                                                                \
    static void truncate_##real(element to, void *target, const void *source, int64_t count) \
    {                                                                                        \
        const real low = (real)(int64_t)lowest(to), high = (real)(uint64_t)highest(to);      \
        switch (to) {                                                                        \
            TRUNCATE_WIDE(I32, int32_t, real)                                                \
            TRUNCATE_WIDE(U32, uint32_t, real)                                               \
            TRUNCATE_WIDE(I64, int64_t, real)                                                \
            TRUNCATE_WIDE(U64, uint64_t, real)                                               \
        default:                                                                             \
            if (size_of(to) == 1) {                                                          \
                MAP(uint8_t, target, real, source, (int32_t)clamp_##real(x, low, high));     \
            } else {                                                                         \
                MAP(uint16_t, target, real, source, (int32_t)clamp_##real(x, low, high));    \
            }                                                                                \
        }                                                                                    \
    }
DEFINE_TRUNCATE(float)
DEFINE_TRUNCATE(double)

void GLUE(truncate)(element to, void *target, element from, const void *source, int64_t count)
{
    (from == F32 ? truncate_float : truncate_double)(to, target, source, count);
}

void GLUE(to_odd_float)(float *target, const double *source, int64_t count)
{
    MAP(float, target, double, source, td_to_odd_float(x));
}

/* Adding 1.5 * 2^23 rounds to nearest even, and leaves the integer in the low bits. */
void GLUE(quantize)(element type, td_quant quant, void *codes, const float *values, int64_t count)
{
    const float low = (float)((type == I8 ? INT8_MIN : 0) - quant.zero_point),
                high = low + UINT8_MAX;
    MAP(uint8_t, codes, float, values,
        td_float_bits(clamp_float(x / quant.scale, low, high) + 0x1.8p23F) +
            (uint32_t)quant.zero_point);
}

void GLUE(dequantize)(element type, td_quant quant, float *values, const void *codes, int64_t count)
{
    /* Flipping the top bit adds 128 to a signed code. */
    const int flip = type == I8 ? 0x80 : 0, zero_point = quant.zero_point + flip;
    MAP(float, values, uint8_t, codes, (float)((x ^ flip) - zero_point) * quant.scale);
}
