/* 1 / (1 + exp(-x)), which keeps its relative accuracy however negative x is. */
#include "plugins/cpu/glue/kernels/halves.h"
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/simd/exp.h"

ALWAYS_INLINE vec_f32 sigmoid_f32(vec_f32 x)
{
    return 1 / (1 + (vec_f32)vec_exp(F32, true, (vec)-x));
}

ALWAYS_INLINE vec_f64 sigmoid_f64(vec_f64 x)
{
    return 1 / (1 + (vec_f64)vec_exp(F64, true, (vec)-x));
}

ALWAYS_INLINE void sigmoid_vectors(element type, char *target, const char *source, ptrdiff_t bytes)
{
    for (ptrdiff_t at = 0; at < bytes; at += VEC_BYTES) {
        if (is_half(type)) {
            const floats x = load_halves(type, source + at);
            store_halves(type, target + at, (floats){sigmoid_f32(x.first), sigmoid_f32(x.second)});
        } else {
            const vec x = vec_load(source + at);
            vec_store(target + at,
                      type == F32 ? (vec)sigmoid_f32((vec_f32)x) : (vec)sigmoid_f64((vec_f64)x));
        }
    }
}

static void sigmoid_whole(element type, char *target, const char *source, ptrdiff_t bytes)
{
    switch (type) {
    case F16: sigmoid_vectors(F16, target, source, bytes); break;
    case BF16: sigmoid_vectors(BF16, target, source, bytes); break;
    case F32: sigmoid_vectors(F32, target, source, bytes); break;
    default: sigmoid_vectors(F64, target, source, bytes);
    }
}

void GLUE(sigmoid)(element type, char *target, const char *source, int64_t count)
{
    const ptrdiff_t bytes = count * size_of(type), rest = bytes % VEC_BYTES, whole = bytes - rest;
    sigmoid_whole(type, target, source, whole);
    if (rest == 0)
        return;
    vec tail = vec_load_first(source + whole, rest);
    sigmoid_whole(type, (char *)&tail, (const char *)&tail, VEC_BYTES);
    vec_store_first(target + whole, tail, rest);
}
