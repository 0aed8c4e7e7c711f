/* NEON as every arm64 processor has it. See vec.h. */
#pragma once

#include <arm_neon.h>

#include "plugins/cpu/simd/shuffle16.h"

ALWAYS_INLINE uint8x8_t load_four_bytes(const void *source)
{
    uint32_t bytes;
    memcpy(&bytes, source, sizeof bytes);
    return (uint8x8_t)vdup_n_u32(bytes);
}

ALWAYS_INLINE vec vec_widen(const void *source, element from, element to)
{
    if (size_of(to) == 4 * size_of(from)) {
        const uint8x8_t bytes = load_four_bytes(source);
        if (is_half(from)) {
            const float32x4_t floats = from == F16
                                           ? vcvt_f32_f16((float16x4_t)bytes)
                                           : (float32x4_t)vshll_n_u16((uint16x4_t)bytes, 16);
            return (vec)vcvt_f64_f32(vget_low_f32(floats));
        }
        if (size_of(from) == 2)
            return from == I16 ? (vec)vmovl_s32(vget_low_s32(vmovl_s16((int16x4_t)bytes)))
                               : (vec)vmovl_u32(vget_low_u32(vmovl_u16((uint16x4_t)bytes)));
        return from == I8 ? (vec)vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)bytes)))
                          : (vec)vmovl_u16(vget_low_u16(vmovl_u8(bytes)));
    }
    const uint8x8_t half = vld1_u8(source);
    switch (from) {
    case I8: return (vec)vmovl_s8((int8x8_t)half);
    case U8: return (vec)vmovl_u8(half);
    case I16: return (vec)vmovl_s16((int16x4_t)half);
    case U16: return (vec)vmovl_u16((uint16x4_t)half);
    case I32: return (vec)vmovl_s32((int32x2_t)half);
    case U32: return (vec)vmovl_u32((uint32x2_t)half);
    case F16: return (vec)vcvt_f32_f16((float16x4_t)half);
    case BF16: return (vec)vshll_n_u16((uint16x4_t)half, 16);
    default: return (vec)vcvt_f64_f32((float32x2_t)half);
    }
}

ALWAYS_INLINE void vec_store_f16(void *target, vec v)
{
    vst1_u8(target, (uint8x8_t)vcvt_f16_f32((float32x4_t)v));
}

/* fmax and fmin propagate NaN. */
ALWAYS_INLINE vec vec_extreme(element lane, bool max, vec a, vec b)
{
#define EXTREME(suffix, type) \
    (vec)(max ? vmaxq_##suffix((type)a, (type)b) : vminq_##suffix((type)a, (type)b))
    switch (lane) {
    case I8: return EXTREME(s8, int8x16_t);
    case U8: return EXTREME(u8, uint8x16_t);
    case I16: return EXTREME(s16, int16x8_t);
    case U16: return EXTREME(u16, uint16x8_t);
    case I32: return EXTREME(s32, int32x4_t);
    case U32: return EXTREME(u32, uint32x4_t);
    case F32: return EXTREME(f32, float32x4_t);
    default: return EXTREME(f64, float64x2_t);
    }
#undef EXTREME
}

#define HAS_PAIRWISE

/* The sums or extremes of adjacent lanes of a, then of b. Extremes take the lanes that vec_extreme
 * does. */
ALWAYS_INLINE vec vec_pairwise(element lane, bool sum, bool max, vec a, vec b)
{
#define PAIRWISE(suffix, type)                      \
    (vec)(sum   ? vpaddq_##suffix((type)a, (type)b) \
          : max ? vpmaxq_##suffix((type)a, (type)b) \
                : vpminq_##suffix((type)a, (type)b))
    switch (lane) {
    case I8: return PAIRWISE(s8, int8x16_t);
    case U8: return PAIRWISE(u8, uint8x16_t);
    case I16: return PAIRWISE(s16, int16x8_t);
    case U16: return PAIRWISE(u16, uint16x8_t);
    case I32: return PAIRWISE(s32, int32x4_t);
    case U32: return PAIRWISE(u32, uint32x4_t);
    case F32: return PAIRWISE(f32, float32x4_t);
    default: return PAIRWISE(f64, float64x2_t);
    }
#undef PAIRWISE
}

#define PICK_COST 1, 1, 1, 1, 1, 1

ALWAYS_INLINE vec vec_pick(int unit, vec bytes, vec a, vec b)
{
    (void)unit;
    return (vec)vqtbl2q_u8((uint8x16x2_t){{(uint8x16_t)a, (uint8x16_t)b}}, (uint8x16_t)bytes);
}

ALWAYS_INLINE vec vec_shuffle(int unit, vec bytes, vec a)
{
    (void)unit;
    return (vec)vqtbl1q_u8((uint8x16_t)a, (uint8x16_t)bytes);
}

ALWAYS_INLINE vec vec_sqrt(element lane, vec v)
{
    return lane == F32 ? (vec)vsqrtq_f32((float32x4_t)v) : (vec)vsqrtq_f64((float64x2_t)v);
}

ALWAYS_INLINE vec vec_add_adjacent(element from, vec v)
{
    switch (from) {
    case I8: return (vec)vpaddlq_s16(vpaddlq_s8((int8x16_t)v));
    case U8: return (vec)vpaddlq_u16(vpaddlq_u8((uint8x16_t)v));
    case I16: return (vec)vpaddlq_s16((int16x8_t)v);
    default: return (vec)vpaddlq_u16((uint16x8_t)v);
    }
}
