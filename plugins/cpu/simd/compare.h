/* Comparing lanes of integers. */
#pragma once

#include "plugins/cpu/simd/vec.h"

/* All 1s where the comparison holds, as signed integers. */
#define VEC_COMPARISON(name, sign)                         \
    ALWAYS_INLINE vec name(int size, vec a, vec b)         \
    {                                                      \
        switch (size) {                                    \
        case 1: return (vec)((vec_i8)a sign(vec_i8) b);    \
        case 2: return (vec)((vec_i16)a sign(vec_i16) b);  \
        case 4: return (vec)((vec_i32)a sign(vec_i32) b);  \
        default: return (vec)((vec_i64)a sign(vec_i64) b); \
        }                                                  \
    }
VEC_COMPARISON(vec_less, <)
VEC_COMPARISON(vec_equal, ==)

/* The same as a bit for each lane, of 4 or 8 bytes. */
ALWAYS_INLINE unsigned vec_less_bits(int size, vec a, vec b)
{
#if defined(ISA_avx512)
    return size == 4 ? _mm512_cmplt_epi32_mask(a, b) : _mm512_cmplt_epi64_mask(a, b);
#elif defined(ISA_avx2)
    const vec less = vec_less(size, a, b);
    return (unsigned)(size == 4 ? _mm256_movemask_ps((vec_f32)less)
                                : _mm256_movemask_pd((vec_f64)less));
#else
    const vec weights = size == 4 ? (vec)(vec_u32){1, 2, 4, 8} : (vec){1, 2};
    const vec_u64 bits = (vec_u64)(vec_less(size, a, b) & weights);
    const uint64_t halves = bits[0] | bits[1];
    return (unsigned)(halves | halves >> 32);
#endif
}

/* Has bits_per_lane() bits for each lane, which is whatever comes cheapest. */
ALWAYS_INLINE uint64_t vec_equal_bits(int size, vec a, vec b)
{
#if defined(ISA_avx512)
    switch (size) {
    case 1: return _mm512_cmpeq_epi8_mask(a, b);
    case 2: return _mm512_cmpeq_epi16_mask(a, b);
    case 4: return _mm512_cmpeq_epi32_mask(a, b);
    default: return _mm512_cmpeq_epi64_mask(a, b);
    }
#elif defined(ISA_avx2)
    return (uint32_t)_mm256_movemask_epi8(vec_equal(size, a, b));
#else
    const vec nibbles = (vec)((vec_u16)vec_equal(size, a, b) >> 4);
    return (uint64_t)vec_alternate(1, false, nibbles, nibbles)[0];
#endif
}

ALWAYS_INLINE int bits_per_lane(int size)
{
    return VEC_BYTES == 64 ? 1 : VEC_BYTES == 32 ? size : 4 * size;
}

/* Where a < b, lanes of `if_less`, and elsewhere of `otherwise`. */
ALWAYS_INLINE vec vec_where_less(int size, vec a, vec b, vec if_less, vec otherwise)
{
#if defined(ISA_avx512)
#define BLEND(suffix) \
    MM(mask_blend_##suffix)(_mm512_cmplt_##suffix##_mask(a, b), otherwise, if_less)
    switch (size) {
    case 1: return BLEND(epi8);
    case 2: return BLEND(epi16);
    case 4: return BLEND(epi32);
    default: return BLEND(epi64);
    }
#undef BLEND
#elif defined(ISA_avx2)
    return MM(blendv_epi8)(otherwise, if_less, vec_less(size, a, b));
#else
    return vec_select(vec_less(size, a, b), if_less, otherwise);
#endif
}
