/* Loading elements into lanes, and combining lanes. */
#pragma once

#include <math.h>

#include "core/half.h"
#include "plugins/cpu/kernels/local.h"
#include "plugins/cpu/simd/unbounded.h"

/* A fold's constants, as in `fold`. */
typedef struct flavour {
    element source;
    mapping map;
    element lane;
    combiner op;
    bool tuned;

    /* The functions below with these constants filled in. Calls through them inline just as well,
     * and spare the compiler a copy of every case at every call, which would triple its time. */
    vec (*load)(const char *source, vec bias);
    vec (*combine)(vec a, vec b);
    vec (*identity)(void);
    vec (*finish)(vec v, vec factors);
} flavour;

/* No processor has instructions for the 16-byte lanes, so they are taken one by one. */
enum { WIDE_LANES = VEC_BYTES / 16 };
typedef union wide_lanes {
    vec all;
    __int128 integers[WIDE_LANES];
    long double reals[WIDE_LANES];
} wide_lanes;

ALWAYS_INLINE vec combine_wide(element lane, combiner op, vec a, vec b)
{
    wide_lanes x = {a};
    const wide_lanes y = {b};
    for (int i = 0; i < WIDE_LANES; i++) {
        if (lane == FEXT)
            x.reals[i] = op == SUM ? x.reals[i] + y.reals[i] : x.reals[i] * y.reals[i];
        else
            __builtin_add_overflow(x.integers[i], y.integers[i], &x.integers[i]);
    }
    return x.all;
}

/* The high halves decide, and where they are equal the low ones do, without a sign. */
ALWAYS_INLINE vec greater_i128(vec a, vec b)
{
    const vec unsigning = vec_zip(8, false, vec_splat(8, UINT64_C(1) << 63), (vec){0});
    const vec more = (a ^ unsigning) > (b ^ unsigning);
    const vec wins = more | ((a == b) & vec_zip(8, false, more, more));
    return vec_select(vec_zip(8, true, wins, wins), a, b);
}

ALWAYS_INLINE vec combine(flavour f, vec a, vec b)
{
    if (f.op == UNBOUNDED_SUM)
        return vec_add_unbounded(a, b);
    if (f.lane == I128 && f.op == MAXIMUM)
        return greater_i128(a, b);
    if (size_of(f.lane) == 16)
        return combine_wide(f.lane, f.op, a, b);
    if (f.op == SUM)
        return vec_add(f.lane, a, b);
    if (f.op == PRODUCT)
        return vec_multiply(f.lane, a, b);
    if ((f.lane != I64 && f.lane != U64) || VEC_BYTES == 64)
        return vec_extreme(f.lane, f.op == MAXIMUM, a, b);
    const vec a_greater =
        f.lane == I64 ? (vec)((vec_i64)a > (vec_i64)b) : (vec)((vec_u64)a > (vec_u64)b);
    return f.op == MAXIMUM ? vec_select(a_greater, a, b) : vec_select(a_greater, b, a);
}

/* The lanes that combining with changes nothing. */
ALWAYS_INLINE vec identity(flavour f)
{
    if (f.op == SUM)
        return (vec){0};
    const float real = f.op == PRODUCT ? 1 : f.op == MINIMUM ? INFINITY : -INFINITY;
    if (f.lane == F32)
        return (vec)((vec_f32){0} + real);
    if (f.lane == F64)
        return (vec)((vec_f64){0} + (double)real);
    if (size_of(f.lane) < 16)
        return vec_splat(size_of(f.lane), (uint64_t)(f.op == PRODUCT   ? 1
                                                     : f.op == MINIMUM ? highest(f.lane)
                                                                       : lowest(f.lane)));
    wide_lanes wide = {{0}};
    for (int i = 0; i < WIDE_LANES; i++) {
        if (f.lane == FEXT)
            wide.reals[i] = real;
        else
            wide.integers[i] = lowest(I128);
    }
    return wide.all;
}

/* All bits of a lane but the top one. */
ALWAYS_INLINE vec magnitude_bits(element lane)
{
    return vec_splat(size_of(lane), (uint64_t)highest(signed_like(lane)));
}

/* Between sign-and-magnitude and two's complement order, either way. */
ALWAYS_INLINE vec flip_negatives(element lane, vec v)
{
    return v ^ (vec_negative(size_of(lane), v) & magnitude_bits(lane));
}

/* After the flip, NaNs lie beyond both infinities. Adding this wraps the losing ones round. */
ALWAYS_INLINE vec nan_rotation(element type, combiner op)
{
    return vec_splat(size_of(type), op == MAXIMUM ? -fraction_mask(type) : fraction_mask(type));
}

ALWAYS_INLINE vec absolute(element lane, vec v)
{
    if (lane == FEXT) {
        wide_lanes wide = {v};
        for (int i = 0; i < WIDE_LANES; i++)
            wide.reals[i] = fabsl(wide.reals[i]);
        return wide.all;
    }
    if (!is_signed(lane))
        return v & magnitude_bits(lane);
    const vec negative = vec_negative(size_of(lane), v);
    return vec_subtract(lane, v ^ negative, negative);
}

/* Lane i folds lanes 2i and 2i + 1 of a, then of b. */
ALWAYS_INLINE vec combine_pairs(flavour f, vec a, vec b)
{
#ifdef HAS_PAIRWISE
    if (f.op != PRODUCT && (size_of(f.lane) < 8 || f.lane == F64))
        return vec_pairwise(f.lane, f.op == SUM, f.op == MAXIMUM, a, b);
#endif
    return f.combine(vec_alternate(size_of(f.lane), false, a, b),
                     vec_alternate(size_of(f.lane), true, a, b));
}

ALWAYS_INLINE bool takes_bias(flavour f)
{
    return (f.source == I8 || f.source == U8) && size_of(f.lane) > 1;
}

/* 64-bit lanes as F64, where they hold integers of type `from`. */
ALWAYS_INLINE vec as_reals(element from, vec v)
{
    const vec shifter = vec_real(F64, 0x1.8p52); /* beside it, the lowest bits are an integer's */
    if (size_of(from) < 8)
        return vec_subtract(F64, vec_add(I64, v, shifter), shifter);
    return from == I64 ? (vec) __builtin_convertvector((vec_i64)v, vec_f64)
                       : (vec) __builtin_convertvector((vec_u64)v, vec_f64);
}

ALWAYS_INLINE vec square(flavour f, vec v)
{
    /* These squares fit in half a lane, and few processors multiply 64-bit lanes well. */
    if (f.lane == I64 && size_of(f.source) == 2)
        return vec_multiply(I32, v, v) & vec_splat(8, UINT32_MAX);
    return combine((flavour){.lane = f.lane, .op = PRODUCT}, v, v);
}

/* Lanes of `if_number` where v holds no NaN, and elsewhere of `otherwise`. */
ALWAYS_INLINE vec where_number(int size, vec v, vec if_number, vec otherwise)
{
    const vec_f32 x = (vec_f32)v;
    const vec_f64 y = (vec_f64)v;
#if defined(ISA_avx512)
    return size == 4 ? MM(mask_mov_epi32)(otherwise, MM(cmp_ps_mask)(x, x, _CMP_ORD_Q), if_number)
                     : MM(mask_mov_epi64)(otherwise, MM(cmp_pd_mask)(y, y, _CMP_ORD_Q), if_number);
#else
    /* NOLINTNEXTLINE(misc-redundant-expression) */
    return vec_select(size == 4 ? (vec)(x == x) : (vec)(y == y), if_number, otherwise);
#endif
}

/* Reads as many elements as a vector has lanes. `bias` is in every lane. */
ALWAYS_INLINE vec load(flavour f, const char *source, vec bias)
{
    const int size = size_of(f.lane);
    const bool widens = size_of(f.source) < size;
    const bool to_reals = f.lane == F64 && !is_float(f.source);
    vec v = widens ? vec_widen(source, f.source == BOOL ? U8 : f.source, to_reals ? I64 : f.lane)
                   : vec_load(source);
    if (to_reals)
        v = as_reals(f.source, v);
    if (widens && f.source == BOOL)
        v = vec_extreme(f.lane, false, v, vec_splat(size, 1));
    if (takes_bias(f))
        v = vec_subtract(f.lane, v, bias);

    switch (f.map) {
    case ABSOLUTE: return absolute(f.lane, v);
    case SQUARE: return square(f, v);
    case UNSIGNED: return v | vec_negative(size, v);
    case ORDERED: return vec_add(f.lane, flip_negatives(f.lane, v), nan_rotation(f.source, f.op));
    case NUMBERS: return where_number(size, v, v, identity(f));
    case NUMBER_SQUARES: return square(f, where_number(size, v, v, (vec){0}));
    case NUMBER_COUNT: return where_number(size, v, vec_splat(size, 1), (vec){0});
    default: return v;
    }
}

ALWAYS_INLINE bool finishes_by_factors(flavour f)
{
    return f.op == SUM && (f.map == AS_IS || f.map == SQUARE) && f.source == f.lane &&
           (f.lane == F32 || f.lane == F64);
}

ALWAYS_INLINE vec finish(flavour f, vec v, vec factors)
{
    if (f.map == ORDERED)
        return flip_negatives(f.lane, vec_subtract(f.lane, v, nan_rotation(f.source, f.op)));
    if (!finishes_by_factors(f))
        return v;
    v = vec_multiply(f.lane, v, factors);
    return f.map == SQUARE ? vec_sqrt(f.lane, v) : v;
}

ALWAYS_INLINE ptrdiff_t lane_count(flavour f)
{
    return VEC_BYTES / size_of(f.lane);
}

/* The bytes that one load reads. */
ALWAYS_INLINE ptrdiff_t load_bytes(flavour f)
{
    return lane_count(f) * size_of(f.source);
}
