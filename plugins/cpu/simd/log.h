/* The logarithm of F32 and F64 lanes. */
#pragma once

#include <math.h>

#include "plugins/cpu/simd/vec.h"

/* x = 2^k m with m near 1, and log m = 2 atanh(s) for s = (m - 1) / (m + 1), by its series. */
#define DEFINE_LOG(width, real, fraction_bits, bias, terms)                                    \
    ALWAYS_INLINE vec_f##width split_f##width(vec_f##width x, vec_f##width *k)                 \
    {                                                                                          \
        typedef vec_f##width reals;                                                            \
        typedef vec_u##width bits;                                                             \
        const element lane = F##width;                                                         \
        const real shifter = (real)(1ULL << (fraction_bits));                                  \
        const vec is_small = (vec)(x < 1); /* scaled up, in case it is subnormal */            \
        const reals scaled =                                                                   \
            x * (reals)vec_select(is_small, vec_real(lane, shifter), vec_real(lane, 1));       \
        const bits one = (bits)vec_real(lane, 1);                                              \
        const bits exponent =                                                                  \
            ((bits)scaled + one - (bits)vec_real(lane, M_SQRT1_2)) >> (fraction_bits);         \
        *k = (reals)(exponent | (bits)vec_real(lane, shifter)) - (shifter + (bias)) -          \
             (reals)(is_small & vec_real(lane, fraction_bits));                                \
        return (reals)((bits)scaled + one - (exponent << (fraction_bits)));                    \
    }                                                                                          \
    ALWAYS_INLINE vec_f##width log_near_one_f##width(vec_f##width m)                           \
    {                                                                                          \
        const vec_f##width s = (m - 1) / (m + 1), square = s * s;                              \
        vec_f##width series = (vec_f##width){0} + (real)2 / (real)(2 * (terms)-1);             \
        _Pragma("GCC unroll 16") for (int term = (terms)-2; term >= 0; term--) series =        \
            series * square + (real)2 / (real)(2 * term + 1);                                  \
        return s * series;                                                                     \
    }                                                                                          \
    ALWAYS_INLINE vec log_f##width(vec_f##width x)                                             \
    {                                                                                          \
        const element lane = F##width;                                                         \
        vec_f##width k;                                                                        \
        const vec_f##width m = split_f##width(x, &k);                                          \
        const vec usual = (vec)(k * (real)M_LN2 + log_near_one_f##width(m));                   \
        const vec unusual = vec_select((vec)(x == 0), vec_real(lane, -INFINITY),               \
                                       vec_select((vec)(x < 0), vec_real(lane, NAN), (vec)x)); \
        return vec_select((vec)(x > 0) & (vec)(x < (real)INFINITY), usual, unusual);           \
    }
DEFINE_LOG(32, float, 23, 127, 5)
DEFINE_LOG(64, double, 52, 1023, 10)

/* Within 3 ulp. */
ALWAYS_INLINE vec vec_log(element lane, vec x)
{
    return lane == F32 ? log_f32((vec_f32)x) : log_f64((vec_f64)x);
}
