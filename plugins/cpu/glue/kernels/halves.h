/* Computing on a vector of F16 or BF16 elements as two vectors of F32. */
#pragma once

#include "plugins/cpu/simd/vec.h"

/* Which elements go where depends on the type. */
typedef struct floats {
    vec_f32 first, second;
} floats;

ALWAYS_INLINE floats load_halves(element type, const char *source)
{
    if (type == F16)
        return (floats){(vec_f32)vec_widen(source, F16, F32),
                        (vec_f32)vec_widen(source + VEC_BYTES / 2, F16, F32)};
    const vec_u32 pairs = (vec_u32)vec_load(source);
    return (floats){(vec_f32)(pairs << 16), (vec_f32)(pairs & 0xffff0000)};
}

/* Leaves the nearest BF16 in the high bits. A NaN that comes of arithmetic on BF16 has no low bits,
 * so nothing carries out of it. */
ALWAYS_INLINE vec_u32 round_to_bf16(vec_f32 v)
{
    return (vec_u32)v + 0x7fff + ((vec_u32)v >> 16 & 1);
}

ALWAYS_INLINE void store_halves(element type, char *target, floats v)
{
    if (type == F16) {
        vec_store_f16(target, (vec)v.first);
        vec_store_f16(target + VEC_BYTES / 2, (vec)v.second);
        return;
    }
    vec_store(target, (vec)(round_to_bf16(v.first) >> 16 | (round_to_bf16(v.second) & 0xffff0000)));
}
