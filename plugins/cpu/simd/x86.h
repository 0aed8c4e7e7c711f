/* AVX2 and AVX-512. See vec.h. */
#pragma once

#include <immintrin.h>

#if VEC_BYTES == 64
#define MM(name) _mm512_##name
#define HALF(name) _mm256_##name
#define LOAD_HALF(source) _mm256_loadu_si256(source)
#define LOAD_HALF_PS(source) _mm256_loadu_ps(source)
#define LOAD_QUARTER(source) _mm_loadu_si128(source)
#define STORE_HALF(target, v) _mm256_storeu_si256(target, v)
#else
#define MM(name) _mm256_##name
#define HALF(name) _mm_##name
#define LOAD_HALF(source) _mm_loadu_si128(source)
#define LOAD_HALF_PS(source) _mm_loadu_ps(source)
#define LOAD_QUARTER(source) _mm_loadl_epi64(source)
#define STORE_HALF(target, v) _mm_storeu_si128(target, v)
#endif

typedef float half_f32 __attribute__((vector_size(VEC_BYTES / 2)));

ALWAYS_INLINE vec vec_widen(const void *source, element from, element to)
{
    const bool twice = size_of(to) == 2 * size_of(from);
    switch (from) {
    case I8:
        return twice ? MM(cvtepi8_epi16)(LOAD_HALF(source))
                     : MM(cvtepi8_epi32)(LOAD_QUARTER(source));
    case U8:
        return twice ? MM(cvtepu8_epi16)(LOAD_HALF(source))
                     : MM(cvtepu8_epi32)(LOAD_QUARTER(source));
    case I16:
        return twice ? MM(cvtepi16_epi32)(LOAD_HALF(source))
                     : MM(cvtepi16_epi64)(LOAD_QUARTER(source));
    case U16:
        return twice ? MM(cvtepu16_epi32)(LOAD_HALF(source))
                     : MM(cvtepu16_epi64)(LOAD_QUARTER(source));
    case I32: return MM(cvtepi32_epi64)(LOAD_HALF(source));
    case U32: return MM(cvtepu32_epi64)(LOAD_HALF(source));
    case F16:
        return twice ? (vec)MM(cvtph_ps)(LOAD_HALF(source))
                     : (vec)MM(cvtps_pd)(HALF(cvtph_ps)(LOAD_QUARTER(source)));
    case BF16:
        if (twice)
            return MM(slli_epi32)(MM(cvtepu16_epi32)(LOAD_HALF(source)), 16);
        return (vec)MM(cvtps_pd)(
            (half_f32)HALF(slli_epi32)(HALF(cvtepu16_epi32)(LOAD_QUARTER(source)), 16));
    default: return (vec)MM(cvtps_pd)(LOAD_HALF_PS(source));
    }
}

ALWAYS_INLINE void vec_store_f16(void *target, vec v)
{
    STORE_HALF(target, MM(cvtps_ph)((vec_f32)v, _MM_FROUND_TO_NEAREST_INT));
}

/* maxps and its kin return b if either is NaN, and raise FE_INVALID even for a quiet one. */
ALWAYS_INLINE vec vec_extreme(element lane, bool max, vec a, vec b)
{
#define EXTREME(suffix, type) \
    (vec)(max ? MM(max_##suffix)((type)a, (type)b) : MM(min_##suffix)((type)a, (type)b))
    switch (lane) {
    case I8: return EXTREME(epi8, vec);
    case U8: return EXTREME(epu8, vec);
    case I16: return EXTREME(epi16, vec);
    case U16: return EXTREME(epu16, vec);
    case I32: return EXTREME(epi32, vec);
    case U32: return EXTREME(epu32, vec);
#if VEC_BYTES == 64
    case I64: return EXTREME(epi64, vec);
    case U64: return EXTREME(epu64, vec);
#endif
    case F32: return EXTREME(ps, vec_f32);
    default: return EXTREME(pd, vec_f64);
    }
#undef EXTREME
}

ALWAYS_INLINE vec vec_sqrt(element lane, vec v)
{
    return lane == F32 ? (vec)MM(sqrt_ps)((vec_f32)v) : (vec)MM(sqrt_pd)((vec_f64)v);
}

ALWAYS_INLINE vec vec_zip(int unit, bool high, vec a, vec b)
{
#define ZIP(suffix) (high ? MM(unpackhi_##suffix)(a, b) : MM(unpacklo_##suffix)(a, b))
    switch (unit) {
    case 1: return ZIP(epi8);
    case 2: return ZIP(epi16);
    case 4: return ZIP(epi32);
    case 8: return ZIP(epi64);
#if VEC_BYTES == 64
    case 16: return MM(permutex2var_epi64)(a, (vec){0, 1, 8, 9, 4, 5, 12, 13} + (high ? 2 : 0), b);
    default: return high ? MM(shuffle_i64x2)(a, b, 0xee) : MM(shuffle_i64x2)(a, b, 0x44);
#else
    default: return high ? MM(permute2x128_si256)(a, b, 0x31) : MM(permute2x128_si256)(a, b, 0x20);
#endif
    }
#undef ZIP
}

/* Packing works within 16 bytes, and leaves 8 bytes from a, then 8 from b, and so on. */
ALWAYS_INLINE vec gather_packed(vec v)
{
#if VEC_BYTES == 64
    return MM(permutexvar_epi64)((vec){0, 2, 4, 6, 1, 3, 5, 7}, v);
#else
    return MM(permute4x64_epi64)(v, 0xd8);
#endif
}

ALWAYS_INLINE vec vec_alternate(int unit, bool odd, vec a, vec b)
{
    const vec low_bytes = MM(set1_epi16)(0xff), low_words = MM(set1_epi32)(0xffff);
    switch (unit) {
    case 1:
        return gather_packed(odd ? MM(packus_epi16)(MM(srli_epi16)(a, 8), MM(srli_epi16)(b, 8))
                                 : MM(packus_epi16)(a & low_bytes, b & low_bytes));
    case 2:
        return gather_packed(odd ? MM(packus_epi32)(MM(srli_epi32)(a, 16), MM(srli_epi32)(b, 16))
                                 : MM(packus_epi32)(a & low_words, b & low_words));
#if VEC_BYTES == 64
    case 4:
        return MM(permutex2var_epi32)(
            a,
            (vec)((vec_i32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 2 + (int)odd),
            b);
    default: return MM(permutex2var_epi64)(a, (vec){0, 2, 4, 6, 8, 10, 12, 14} + (int)odd, b);
#else
    case 4:
        return gather_packed((vec)(odd ? MM(shuffle_ps)((vec_f32)a, (vec_f32)b, 0xdd)
                                       : MM(shuffle_ps)((vec_f32)a, (vec_f32)b, 0x88)));
    default: return gather_packed(vec_zip(8, odd, a, b));
#endif
    }
}

/* What depends on `bytes` alone is the same all through a loop, and so is computed before it. */
#if VEC_BYTES == 64
#define PICK_COST 3, 3, 1, 1, 1, 1

ALWAYS_INLINE vec vec_pick(int unit, vec bytes, vec a, vec b)
{
    if (unit >= 4)
        return MM(permutex2var_epi32)(a, MM(srli_epi32)(bytes, 2), b);
    const vec for_evens = MM(permutex2var_epi16)(a, MM(srli_epi16)(bytes, 1), b);
    if (unit == 2)
        return for_evens;
    /* Each byte's word comes to its place, and then the byte is chosen from it. */
    const vec for_odds = MM(permutex2var_epi16)(a, MM(srli_epi16)(bytes, 9), b);
    const vec words = MM(set4_epi32)(0x0e0e0c0c, 0x0a0a0808, 0x06060404, 0x02020000);
    const vec within = words | (bytes & MM(set1_epi8)(1));
    return MM(mask_shuffle_epi8)(MM(shuffle_epi8)(for_evens, within), 0xaaaaaaaaaaaaaaaa, for_odds,
                                 within);
}

ALWAYS_INLINE vec vec_shuffle(int unit, vec bytes, vec a)
{
    if (unit == 1)
        return vec_pick(unit, bytes, a, a);
    return unit == 2 ? MM(permutexvar_epi16)(MM(srli_epi16)(bytes, 1), a)
                     : MM(permutexvar_epi32)(MM(srli_epi32)(bytes, 2), a);
}

#define HAS_MASKED_MOVES

ALWAYS_INLINE void vec_store_masked(void *target, vec v, uint64_t bytes)
{
    MM(mask_storeu_epi8)(target, bytes, v);
}

ALWAYS_INLINE vec vec_load_first(const void *source, ptrdiff_t bytes)
{
    return MM(maskz_loadu_epi8)((UINT64_C(1) << bytes) - 1, source);
}

ALWAYS_INLINE void vec_store_first(void *target, vec v, ptrdiff_t bytes)
{
    vec_store_masked(target, v, (UINT64_C(1) << bytes) - 1);
}
#else
#define PICK_COST 2, 4, 2, 4, 1, 2

/* Byte shuffles stay within 16 bytes, and give 0 for an index with its top bit set. */
ALWAYS_INLINE vec pick_from(vec v, vec bytes, long long low_half, long long high_half)
{
    const long long each = 0x1010101010101010;
    const vec halves = (vec){low_half, low_half, high_half, high_half} * each;
    return MM(shuffle_epi8)(v, MM(adds_epu8)(bytes ^ halves, MM(set1_epi8)(0x70)));
}

ALWAYS_INLINE vec vec_shuffle(int unit, vec bytes, vec a)
{
    if (unit >= 4)
        return MM(permutevar8x32_epi32)(a, MM(srli_epi32)(bytes, 2));
    return pick_from(a, bytes, 0, 1) | pick_from(MM(permute4x64_epi64)(a, 0x4e), bytes, 1, 0);
}

ALWAYS_INLINE vec vec_pick(int unit, vec bytes, vec a, vec b)
{
    if (unit >= 4) {
        const vec index = MM(srli_epi32)(bytes, 2), from_b = MM(slli_epi32)(bytes, 26);
        return (vec)MM(blendv_ps)((vec_f32)MM(permutevar8x32_epi32)(a, index),
                                  (vec_f32)MM(permutevar8x32_epi32)(b, index), (vec_f32)from_b);
    }
    return vec_shuffle(unit, bytes, a) | vec_shuffle(unit, bytes ^ MM(set1_epi8)(32), b);
}
#endif

ALWAYS_INLINE vec vec_add_adjacent(element from, vec v)
{
    const vec one_byte = MM(set1_epi8)(1), one_word = MM(set1_epi16)(1);
    switch (from) {
    case I8: return MM(madd_epi16)(MM(maddubs_epi16)(one_byte, v), one_word);
    case U8: return MM(madd_epi16)(MM(maddubs_epi16)(v, one_byte), one_word);
    case I16: return MM(madd_epi16)(v, one_word);
    default: return (vec)(((vec_u32)v & 0xffff) + ((vec_u32)v >> 16));
    }
}
