/* One vector type for every instruction set. Functions take the lane type as a constant, so after
 * inlining each is an instruction or two. The header of a set supplies:
 *
 *   vec_widen(source, from, to)    loads as many `from` as make a vector of the wider `to`
 *   vec_store_f16(target, v)       stores F32 lanes as F16
 *   vec_extreme(lane, max, a, b)   for floats, and integers of up to 32 bits (64 with AVX-512)
 *   vec_sqrt(lane, v)
 *   vec_zip(unit, high, a, b)      alternates units of a and b, drawn from the low or high half of
 *                                  each 16 bytes; or, for units of 16 or more, of each two units
 *   vec_alternate(unit, odd, a, b) the even or the odd units of a, then those of b
 *   vec_pick(unit, bytes, a, b)    the bytes of a and b that `bytes` lists, in whole units
 *   vec_shuffle(unit, bytes, a)    the same from one vector
 *   PICK_COST                      what these cost: see `kernels`
 *   vec_add_adjacent(from, v)      I32 sums of the 8- or 16-bit integers in each four bytes
 *
 * It may supply vec_load_first, vec_store_first and vec_store_masked, and then defines
 * HAS_MASKED_MOVES; and vec_pairwise, with HAS_PAIRWISE. */
#pragma once

#include <string.h>

#include "plugins/cpu/element.h"

#if defined(ISA_avx512)
#define VEC_BYTES 64
#elif defined(ISA_avx2)
#define VEC_BYTES 32
#else
#define VEC_BYTES 16
#endif

#define VECTOR_OF(type) type __attribute__((vector_size(VEC_BYTES)))
typedef VECTOR_OF(long long) vec;
typedef VECTOR_OF(int8_t) vec_i8;
typedef VECTOR_OF(int16_t) vec_i16;
typedef VECTOR_OF(int32_t) vec_i32;
typedef VECTOR_OF(int64_t) vec_i64;
typedef VECTOR_OF(uint8_t) vec_u8;
typedef VECTOR_OF(uint16_t) vec_u16;
typedef VECTOR_OF(uint32_t) vec_u32;
typedef VECTOR_OF(uint64_t) vec_u64;
typedef VECTOR_OF(float) vec_f32;
typedef VECTOR_OF(double) vec_f64;

ALWAYS_INLINE vec vec_load(const void *source)
{
    vec v;
    memcpy(&v, source, sizeof v);
    return v;
}

ALWAYS_INLINE void vec_store(void *target, vec v)
{
    memcpy(target, &v, sizeof v);
}

/* Bits of a where the mask has 1s, else of b. */
ALWAYS_INLINE vec vec_select(vec mask, vec a, vec b)
{
    return (a & mask) | (b & ~mask);
}

#if defined(ISA_avx512) || defined(ISA_avx2)
#include "plugins/cpu/simd/x86.h"
#elif defined(ISA_neon)
#include "plugins/cpu/simd/neon.h"
#else
#include "plugins/cpu/simd/portable.h"
#endif

#ifndef HAS_MASKED_MOVES
/* Copies less than a vector, in two moves that overlap. */
ALWAYS_INLINE void copy_short(char *target, const char *source, ptrdiff_t bytes)
{
#pragma GCC unroll 8
    for (int piece = VEC_BYTES / 2; piece > 0; piece /= 2) {
        if (bytes >= piece) {
            memcpy(target, source, (size_t)piece);
            memcpy(target + bytes - piece, source + bytes - piece, (size_t)piece);
            return;
        }
    }
}

/* These touch only the first `bytes`, which are fewer than a vector. */
__attribute__((noinline, unused)) static vec vec_load_first(const void *source, ptrdiff_t bytes)
{
    vec v = {0};
    copy_short((char *)&v, source, bytes);
    return v;
}

__attribute__((noinline, unused)) static void vec_store_first(void *target, vec v, ptrdiff_t bytes)
{
    copy_short(target, (const char *)&v, bytes);
}
#endif

/* Stores as much of a vector as there is room for. */
ALWAYS_INLINE void vec_store_within(void *target, vec v, ptrdiff_t room)
{
    if (__builtin_expect(room >= VEC_BYTES, true))
        vec_store(target, v);
    else
        vec_store_first(target, v, room);
}

/* The same for a room that a loop does not change. */
ALWAYS_INLINE void vec_store_fixed(void *target, vec v, ptrdiff_t room)
{
#ifdef HAS_MASKED_MOVES
    vec_store_masked(target, v, room >= VEC_BYTES ? UINT64_MAX : (UINT64_C(1) << room) - 1);
#else
    vec_store_within(target, v, room);
#endif
}

/* All 1s in the first `count` bytes. */
ALWAYS_INLINE vec vec_first_bytes(ptrdiff_t count)
{
    static const uint8_t ones_then_zeros[2 * VEC_BYTES] = {[0 ... VEC_BYTES - 1] = 0xff};
    return vec_load(ones_then_zeros + VEC_BYTES - count);
}

/* Every lane of `size` bytes gets the low bits of `bits`. */
ALWAYS_INLINE vec vec_splat(int size, uint64_t bits)
{
    switch (size) {
    case 1: return (vec)((vec_u8){0} + (uint8_t)bits);
    case 2: return (vec)((vec_u16){0} + (uint16_t)bits);
    case 4: return (vec)((vec_u32){0} + (uint32_t)bits);
    default: return (vec)((vec_u64){0} + bits);
    }
}

/* One lane of any type, in every lane. */
ALWAYS_INLINE vec vec_load_splat(int size, const void *source)
{
    uint64_t bits = 0;
    memcpy(&bits, source, (size_t)size);
    return vec_splat(size, bits);
}

/* Every F32 or F64 lane gets the value. */
ALWAYS_INLINE vec vec_real(element lane, double value)
{
    return lane == F32 ? (vec)((float)value - (vec_f32){0}) : (vec)(value - (vec_f64){0});
}

/* Defines arithmetic on floats, and wrapping arithmetic on integers of 16 to 64 bits. */
#define VEC_ARITHMETIC(name, sign)                         \
    ALWAYS_INLINE vec name(element lane, vec a, vec b)     \
    {                                                      \
        if (lane == F32)                                   \
            return (vec)((vec_f32)a sign(vec_f32) b);      \
        if (lane == F64)                                   \
            return (vec)((vec_f64)a sign(vec_f64) b);      \
        switch (size_of(lane)) {                           \
        case 2: return (vec)((vec_u16)a sign(vec_u16) b);  \
        case 4: return (vec)((vec_u32)a sign(vec_u32) b);  \
        default: return (vec)((vec_u64)a sign(vec_u64) b); \
        }                                                  \
    }
VEC_ARITHMETIC(vec_add, +)
VEC_ARITHMETIC(vec_subtract, -)
VEC_ARITHMETIC(vec_multiply, *)

/* All 1s in the lanes whose top bit is set. */
ALWAYS_INLINE vec vec_negative(int size, vec v)
{
    switch (size) {
    case 2: return (vec)((vec_i16)v >> 15);
    case 4: return (vec)((vec_i32)v >> 31);
    default: return (vec)((vec_i64)v < 0);
    }
}
