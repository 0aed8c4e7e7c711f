/* Reals of any magnitude that are not negative, in I128 lanes. The high half is an exponent and the
 * low half a mantissa below 2^63, which stands for a fraction below 2. Zero is the lowest I128. */
#pragma once

#include "plugins/cpu/simd/vec.h"

enum { UNBOUNDED_FRACTION_BITS = 62 };

/* Exponents that win every sum, and that no number of carries takes from one to the next. */
static const int64_t infinite_exponent = INT64_C(1) << 50, nan_exponent = INT64_C(1) << 60;

/* Works on vectors with the exponent in both halves of each lane, or the mantissa. */
ALWAYS_INLINE vec vec_add_unbounded(vec a, vec b)
{
    const vec swaps = (vec)((vec_i64)vec_zip(8, true, a, a) < (vec_i64)vec_zip(8, true, b, b));
    const vec high = vec_select(swaps, b, a), low = vec_select(swaps, a, b);
    const vec_u64 exponent = (vec_u64)vec_zip(8, true, high, high);
    const vec_u64 gap = exponent - (vec_u64)vec_zip(8, true, low, low);
    const vec_u64 shift = (gap | (vec_u64)(gap > 63)) & 63;
    const vec_u64 doubled = (vec_u64)low << 1 >> shift;
    const vec_u64 sum = (vec_u64)high + ((doubled + 1) >> 1), carry = sum >> 63;
    return vec_zip(8, false, (vec)(sum >> carry), (vec)(exponent + carry));
}
