/* The logarithm of F32 and F64 lanes. */
#pragma once

#include <math.h>

#include "plugins/cpu/simd/vec.h"

/* x = 2^k m with m near 1, and log m = 2 atanh(s) for s = (m - 1) / (m + 1), by its series. */
#define DEFINE_LOG(width, real, fraction_bits, bias, terms)                                      \
    ALWAYS_INLINE vec log_f##width(vec_f##width x)                                               \
    {                                                                                            \
        typedef vec_f##width reals;                                                              \
        typedef vec_u##width bits;                                                               \
        const element lane = F##width;                                                           \
        const real shifter = (real)(1ULL << (fraction_bits));                                    \
        const vec is_small = (vec)(x < 1); /* scaled up, in case it is subnormal */              \
        const reals scaled =                                                                     \
            x * (reals)vec_select(is_small, vec_real(lane, shifter), vec_real(lane, 1));         \
        const bits one = (bits)vec_real(lane, 1);                                                \
        const bits exponent =                                                                    \
            ((bits)scaled + one - (bits)vec_real(lane, M_SQRT1_2)) >> (fraction_bits);           \
        const reals m = (reals)((bits)scaled + one - (exponent << (fraction_bits)));             \
        const reals k = (reals)(exponent | (bits)vec_real(lane, shifter)) - (shifter + (bias)) - \
                        (reals)(is_small & vec_real(lane, fraction_bits));                       \
        const reals s = (m - 1) / (m + 1), square = s * s;                                       \
        reals series = {0};                                                                      \
        _Pragma("GCC unroll 16") for (int term = (terms)-1; term >= 0; term--) series =          \
            series * square + (real)2 / (real)(2 * term + 1);                                    \
        const vec usual = (vec)(k * (real)M_LN2 + s * series);                                   \
        const vec unusual = vec_select((vec)(x == 0), vec_real(lane, -INFINITY),                 \
                                       vec_select((vec)(x < 0), vec_real(lane, NAN), (vec)x));   \
        return vec_select((vec)(x > 0) & (vec)(x < (real)INFINITY), usual, unusual);             \
    }
DEFINE_LOG(32, float, 23, 127, 5)
DEFINE_LOG(64, double, 52, 1023, 10)

/* Within 3 ulp. */
ALWAYS_INLINE vec vec_log(element lane, vec x)
{
    return lane == F32 ? log_f32((vec_f32)x) : log_f64((vec_f64)x);
}
