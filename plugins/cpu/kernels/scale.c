/* The last step of an average, as plain loops that the compiler vectorises. */
#include <math.h>

#include "core/half.h"
#include "plugins/cpu/kernels/local.h"

ALWAYS_INLINE float scaled(element from, const void *source, const float *factors, bool root,
                           int64_t i)
{
    const float x = from == I16   ? (float)((const int16_t *)source)[i]
                    : from == I32 ? (float)((const int32_t *)source)[i]
                                  : ((const float *)source)[i];
    return root ? sqrtf(x * factors[i]) : x * factors[i];
}

/* Adding `shifter` rounds, and leaves the integer in the lowest bits. */
ALWAYS_INLINE uint32_t code_of(element to, float x, int zero_point)
{
    const float shifter = 0x1.8p23F;
    const int32_t bits = (int32_t)td_float_bits(x + (shifter + (float)zero_point));
    const int32_t low = (int32_t)td_float_bits(shifter) + (int32_t)lowest(to);
    const int32_t high = (int32_t)td_float_bits(shifter) + (int32_t)highest(to);
    const int32_t at_least = bits > low ? bits : low;
    return (uint32_t)(at_least < high ? at_least : high);
}

ALWAYS_INLINE void scale_row(element to, void *target, element from, const void *source,
                             scaling how, int64_t count)
{
#pragma GCC ivdep
    for (int64_t i = 0; i < count; i++) {
        if (to == F64) {
            const double x = ((const double *)source)[i] * ((const double *)how.factors)[i];
            ((double *)target)[i] = how.root ? sqrt(x) : x;
            continue;
        }
        const float x = scaled(from, source, how.factors, how.root, i);
        if (to == F32)
            ((float *)target)[i] = x;
        else if (to == BF16)
            ((uint16_t *)target)[i] = td_to_bfloat16(x);
        else if (size_of(to) == 1)
            ((uint8_t *)target)[i] = (uint8_t)code_of(to, x, how.zero_point);
        else
            ((uint16_t *)target)[i] = (uint16_t)code_of(to, x, how.zero_point);
    }
}

ALWAYS_INLINE void scale_into(element to, void *target, element from, const void *source,
                              scaling how, int64_t count)
{
    if (is_float(to))
        scale_row(to, target, to == F64 ? F64 : F32, source, how, count);
    else if (from == I16)
        scale_row(to, target, I16, source,
                  (scaling){.factors = how.factors, .zero_point = how.zero_point}, count);
    else if (from == I32)
        scale_row(to, target, I32, source, how, count);
    else
        scale_row(to, target, F32, source, how, count);
}

/* Beside `shifter` a double's lowest bits are an integer's, which converts both ways. */
ALWAYS_INLINE void average_row(int size, void *target, element from, const void *source,
                               const double *factors, int64_t count)
{
    const double shifter = 0x1.8p52;
#pragma GCC ivdep
    for (int64_t i = 0; i < count; i++) {
        union {
            double real;
            int64_t integer;
        } x = {shifter};
        x.integer += from == I32 ? ((const int32_t *)source)[i] : ((const int64_t *)source)[i];
        x.real = (x.real - shifter) * factors[i] + shifter;
        if (size == 1)
            ((uint8_t *)target)[i] = (uint8_t)x.integer;
        else if (size == 2)
            ((uint16_t *)target)[i] = (uint16_t)x.integer;
        else
            ((uint32_t *)target)[i] = (uint32_t)x.integer;
    }
}

static void scale_period(element to, void *target, element from, const void *source, scaling how,
                         int64_t count)
{
    if (how.real == F64 && to != F64) {
        if (size_of(to) == 1)
            average_row(1, target, I32, source, how.factors, count);
        else if (size_of(to) == 2)
            average_row(2, target, I32, source, how.factors, count);
        else
            average_row(4, target, I64, source, how.factors, count);
        return;
    }
    switch (to) {
    case I8: scale_into(I8, target, from, source, how, count); break;
    case U8: scale_into(U8, target, from, source, how, count); break;
    case I16: scale_into(I16, target, from, source, how, count); break;
    case U16: scale_into(U16, target, from, source, how, count); break;
    case BF16: scale_into(BF16, target, from, source, how, count); break;
    case F64: scale_into(F64, target, from, source, how, count); break;
    default: scale_into(F32, target, from, source, how, count);
    }
}

void LOCAL(scale)(element to, void *target, element from, void *source, const scaling *how,
                  int64_t count)
{
    for (int64_t done = 0; done < count; done += how->period) {
        const int64_t length = count - done < how->period ? count - done : how->period;
        char *results = (char *)target + done * size_of(to);
        char *lanes = (char *)source + done * size_of(from);
        scale_period(to, to == F16 ? lanes : results, from, lanes, *how, length);
        if (to == F16)
            LOCAL(convert)(F16, results, F32, lanes, length);
    }
}
