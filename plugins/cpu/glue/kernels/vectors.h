/* The vector operations that only the glue kernels need. */
#pragma once

#include "plugins/cpu/simd/compare.h"

#define UNROLLED _Pragma("GCC unroll 16")

/* A bit for each byte, which is 0 or 1. */
ALWAYS_INLINE uint64_t vec_flag_bits(vec flags)
{
#if defined(ISA_avx512)
    return _mm512_test_epi8_mask(flags, flags);
#elif defined(ISA_avx2)
    return (uint32_t)_mm256_movemask_epi8(flags << 7);
#else
    /* The product has the low bit of each byte in its top byte. */
    const uint64_t gathering = 0x0102040810204080;
    return (uint64_t)flags[0] * gathering >> 56 | (uint64_t)flags[1] * gathering >> 56 << 8;
#endif
}

/* Loads each 16 bytes of a vector `step` bytes after the last. */
ALWAYS_INLINE vec vec_load_strided(const char *source, ptrdiff_t step)
{
#if defined(ISA_avx512)
#define PIECE(i) _mm_loadu_si128((const void *)(source + (i)*step))
    const vec half = _mm512_inserti32x4(_mm512_castsi128_si512(PIECE(0)), PIECE(1), 1);
    return _mm512_inserti32x4(_mm512_inserti32x4(half, PIECE(2), 2), PIECE(3), 3);
#undef PIECE
#elif defined(ISA_avx2)
    return _mm256_loadu2_m128i((const void *)(source + step), (const void *)source);
#else
    (void)step;
    return vec_load(source);
#endif
}

/* The reverse. */
ALWAYS_INLINE void vec_store_strided(char *target, ptrdiff_t step, vec v)
{
#if defined(ISA_avx512)
#define PIECE(i) _mm_storeu_si128((void *)(target + (i)*step), _mm512_extracti32x4_epi32(v, i))
    PIECE(0);
    PIECE(1);
    PIECE(2);
    PIECE(3);
#undef PIECE
#elif defined(ISA_avx2)
    _mm256_storeu2_m128i((void *)(target + step), (void *)target, v);
#else
    (void)step;
    vec_store(target, v);
#endif
}
