/* The compiler's generic vectors, for any little-endian processor. See vec.h. */
#pragma once

#include <math.h>

#include "plugins/cpu/simd/shuffle16.h"

/* Widens the integers in the low half of v. */
ALWAYS_INLINE vec widen_low(vec v, int size, bool is_signed_type)
{
    const vec negative = size == 1   ? (vec)((vec_i8)v < 0)
                         : size == 2 ? (vec)((vec_i16)v < 0)
                                     : (vec)((vec_i32)v < 0);
    return vec_zip(size, false, v, is_signed_type ? negative : (vec){0});
}

ALWAYS_INLINE vec widen_f16(vec halves)
{
    const vec_u32 bits = (vec_u32)widen_low(halves, 2, false);
    const vec_u32 magnitude = (bits & 0x7fff) << 13;
    const vec_u32 special = (vec_u32)((vec_i32)magnitude >= 0x7c00 << 13) & 0x7f800000;
    /* Multiplying moves the exponent to float32's bias, and normalises subnormals. */
    return (vec)((vec_u32)((vec_f32)magnitude * 0x1p112F) | special | (bits & 0x8000) << 16);
}

ALWAYS_INLINE vec vec_widen(const void *source, element from, element to)
{
    long long low = 0;
    memcpy(&low, source, (size_t)(VEC_BYTES * size_of(from) / size_of(to)));
    const vec v = {low, 0};
    if (is_float(from)) {
        const vec floats = from == F16    ? widen_f16(v)
                           : from == BF16 ? vec_zip(2, false, (vec){0}, v)
                                          : v;
        return to == F32 ? floats : (vec)(vec_f64){((vec_f32)floats)[0], ((vec_f32)floats)[1]};
    }
    const vec twice = widen_low(v, size_of(from), is_signed(from));
    return size_of(to) == 2 * size_of(from) ? twice
                                            : widen_low(twice, 2 * size_of(from), is_signed(from));
}

ALWAYS_INLINE void vec_store_f16(void *target, vec v)
{
    /* The three cases of td_to_float16. */
    const vec_i32 magnitude = (vec_i32)v & INT32_MAX;
    const vec_u32 bits = (vec_u32)magnitude;
    const vec normal = (vec)((bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13);
    const vec tiny = (vec)((vec_i32)((vec_f32)magnitude + 0.5F) & 0x7ff);
    const vec beyond = (vec)(0x7c00 | ((magnitude > 0x7f800000) & 0x200));
    const vec finite = vec_select((vec)(magnitude < (127 - 14) << 23), tiny, normal);
    const vec halves = vec_select((vec)(magnitude < (127 + 16) << 23), finite, beyond) |
                       (vec)((vec_u32)v >> 16 & 0x8000);
    const vec packed = vec_alternate(2, false, halves, halves);
    memcpy(target, &packed, VEC_BYTES / 2);
}

/* Propagates NaN. */
ALWAYS_INLINE vec vec_extreme(element lane, bool max, vec a, vec b)
{
#define A_WINS(type) (vec)(max ? (type)a > (type)b : (type)a < (type)b)
    switch (lane) {
    case I8: return vec_select(A_WINS(vec_i8), a, b);
    case U8: return vec_select(A_WINS(vec_u8), a, b);
    case I16: return vec_select(A_WINS(vec_i16), a, b);
    case U16: return vec_select(A_WINS(vec_u16), a, b);
    case I32: return vec_select(A_WINS(vec_i32), a, b);
    case U32: return vec_select(A_WINS(vec_u32), a, b);
    case F32: return vec_select(A_WINS(vec_f32) | (vec)((vec_f32)a != (vec_f32)a), a, b);
    default: return vec_select(A_WINS(vec_f64) | (vec)((vec_f64)a != (vec_f64)a), a, b);
    }
#undef A_WINS
}

#define PICK_COST 32, 32, 20, 20, 12, 12

/* The baseline has no shuffle by a vector of indices, so this goes through memory. */
ALWAYS_INLINE vec vec_pick(int unit, vec bytes, vec a, vec b)
{
    const vec both[] = {a, b};
    vec picked = {0};
    for (int i = 0; i < VEC_BYTES; i += unit)
        memcpy((char *)&picked + i, (const char *)both + ((vec_u8)bytes)[i], (size_t)unit);
    return picked;
}

ALWAYS_INLINE vec vec_shuffle(int unit, vec bytes, vec a)
{
    return vec_pick(unit, bytes, a, a);
}

ALWAYS_INLINE vec vec_sqrt(element lane, vec v)
{
    const vec_f32 x = (vec_f32)v;
    if (lane == F32)
        return (vec)(vec_f32){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
    return (vec)(vec_f64){sqrt(((vec_f64)v)[0]), sqrt(((vec_f64)v)[1])};
}

ALWAYS_INLINE vec vec_add_adjacent(element from, vec v)
{
    if (from == I8)
        v = (vec)(((vec_i16)((vec_u16)v << 8) >> 8) + ((vec_i16)v >> 8));
    if (from == U8)
        v = (vec)(((vec_u16)v & 0xff) + ((vec_u16)v >> 8));
    return is_signed(from) ? (vec)(((vec_i32)((vec_u32)v << 16) >> 16) + ((vec_i32)v >> 16))
                           : (vec)(((vec_u32)v & 0xffff) + ((vec_u32)v >> 16));
}
