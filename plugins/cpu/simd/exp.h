/* The exponential of F32 and F64 lanes. libm's is not inlined, so loops over it stay scalar. */
#pragma once

#include <math.h>

#include "plugins/cpu/simd/vec.h"

static const double inverse_factorials[] = {
    1,
    1,
    1.0 / 2,
    1.0 / 6,
    1.0 / 24,
    1.0 / 120,
    1.0 / 720,
    1.0 / 5040,
    1.0 / 40320,
    1.0 / 362880,
    1.0 / 3628800,
    1.0 / 39916800,
    1.0 / 479001600,
};

/* exp(x) = 2^k exp(r), with k the nearest integer to x / ln 2 and a Taylor series for the small r.
 */
#define DEFINE_EXP(width, real, fraction_bits, bias, terms)                               \
    ALWAYS_INLINE vec_f##width exp_near_zero_f##width(vec_f##width r)                     \
    {                                                                                     \
        vec_f##width series = (vec_f##width){0} + (real)inverse_factorials[(terms)-1];    \
        _Pragma("GCC unroll 16") for (int term = (terms)-2; term >= 0; term--) series =   \
            series * r + (real)inverse_factorials[term];                                  \
        return series;                                                                    \
    }                                                                                     \
    ALWAYS_INLINE vec exp_f##width(vec_f##width x, bool may_be_positive)                  \
    {                                                                                     \
        typedef vec_f##width reals;                                                       \
        const real limit = (real)(((bias)-2) * M_LN2);                                    \
        /* Adding this leaves the rounded integer, plus the bias, in the lowest bits. */  \
        const real shifter = (real)(3ULL << ((fraction_bits)-1)) + (bias);                \
        const real ln2_high = (real)0x1.63p-1, ln2_low = (real)(M_LN2l - 0x1.63p-1L);     \
        const reals shifted = x * (real)M_LOG2E + shifter, k = shifted - shifter;         \
        const reals r = x - k * ln2_high - k * ln2_low;                                   \
        const reals series = exp_near_zero_f##width(r);                                   \
        const reals power = (reals)((vec_u##width)shifted << (fraction_bits));            \
        const vec result = (vec)((vec_i##width)(series * power) & ~(x < -limit));         \
        const vec infinity = (vec)((reals){0} + (real)INFINITY);                          \
        return may_be_positive ? vec_select((vec)(x > limit), infinity, result) : result; \
    }
DEFINE_EXP(32, float, 23, 127, 7)
DEFINE_EXP(64, double, 52, 1023, 13)

/* Within 3 ulp, except that results beyond 2^±(bias - 2) become 0 and inf. */
ALWAYS_INLINE vec vec_exp(element lane, bool may_be_positive, vec x)
{
    return lane == F32 ? exp_f32((vec_f32)x, may_be_positive)
                       : exp_f64((vec_f64)x, may_be_positive);
}
