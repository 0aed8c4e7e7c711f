/* The keys of max pooling's indices, made straight from rows of the tensor: the `key_rows` kernel.
 * They are what make_keys gives for the first greatest value, and read_keys reads them. */
#include "plugins/cpu/kernels/taps.h"
#include "plugins/cpu/simd/compare.h"

/* Of each half of a key. */
ALWAYS_INLINE element half_for(element type)
{
    return size_of(type) == 8 ? I64 : I32;
}

/* Deals a vector's halves to each 16 bytes in turn, so that zipping leaves its lanes in order. */
ALWAYS_INLINE vec dealt(vec v)
{
    vec_u8 bytes;
#pragma GCC unroll 64
    for (int i = 0; i < VEC_BYTES; i++)
        bytes[i] = (uint8_t)(i / 16 * 8 + i / 8 % 2 * VEC_BYTES / 2 + i % 8);
    return VEC_BYTES > 16 ? vec_shuffle(8, (vec)bytes, v) : v;
}

ALWAYS_INLINE void store_keys(element type, bool skip_nan, char *keys, const char *source, vec ties)
{
    const element half = half_for(type), real = half == I64 ? F64 : F32;
    const int size = size_of(half);
    const vec top = magnitude_bits(half), zero = {0};
    vec ranks = dealt(size_of(type) == size ? vec_load(source)
                      : is_half(type)       ? vec_widen(source, type, F32)
                                            : vec_widen(source, type == BOOL ? U8 : type, I32));
    if (is_float(type)) {
        const vec magnitude = ranks & top, infinity = vec_real(real, INFINITY);
        ranks = vec_where_less(size, ranks, zero, vec_subtract(half, zero, magnitude), magnitude);
        ranks = vec_where_less(size, infinity, magnitude, skip_nan ? ~top : top, ranks);
        if (skip_nan)
            ties = vec_where_less(size, infinity, magnitude, zero, ties);
    } else if (type == BOOL) {
        ranks = vec_extreme(I32, false, ranks, vec_splat(4, 1));
    } else if (type == U32 || type == U64) {
        ranks ^= ~top;
    }
    vec_store(keys, vec_zip(size, false, ties, ranks));
    vec_store(keys + VEC_BYTES, vec_zip(size, true, ties, ranks));
}

/* A row's last vector runs into the next row's keys, which are written afterwards. */
ALWAYS_INLINE void key_rows(element type, keyed_rows job, char *keys)
{
    const element half = half_for(type);
    const int size = size_of(half), lanes = VEC_BYTES / size;
    vec_u32 counting = {0};
    for (int i = 0; i < lanes; i++)
        counting[i * size / 4] = (uint32_t)i;
    const vec offsets = dealt((vec)counting), step = vec_splat(size, (uint64_t)lanes);
    for (; job.rows > 0; job.rows--, job.first += job.row_step, keys += job.width * 2 * size) {
        vec ties = vec_subtract(half, vec_splat(size, ~(uint64_t)(job.first + 1)), offsets);
        for (int64_t i = 0; i < job.width; i += lanes, ties = vec_subtract(half, ties, step)) {
            const char *source = job.tensor + (job.first + i) * size_of(type);
            const int64_t left = job.count - job.first - i;
            vec last;
            if (__builtin_expect(left < lanes, false)) {
                last = vec_load_first(source, left * size_of(type));
                source = (const char *)&last;
            }
            store_keys(type, job.skip_nan, keys + i * 2 * size, source, ties);
        }
    }
}

void LOCAL(key_rows)(const keyed_rows *job, void *keys)
{
#define TYPE_CASE(id, ...) \
    case TD_##id: key_rows((element)TD_##id, *job, keys); break;
    switch ((td_dtype)job->type) {
        TD_DTYPES(TYPE_CASE)
    default: break;
    }
}
