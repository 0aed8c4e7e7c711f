/* Conversions between element types, as plain loops that the compiler vectorises. */
#include <math.h>

#include "core/half.h"
#include "plugins/cpu/kernels/local.h"

/* The preprocessor cannot expand a list inside itself, hence two. */
/* clang-format off */
#define SOURCE_TYPES(X)                                                                        \
    X(F32, float) X(F64, double) X(I8, int8_t) X(I16, int16_t) X(I32, int32_t) X(I64, int64_t) \
    X(U8, uint8_t) X(U16, uint16_t) X(U32, uint32_t) X(U64, uint64_t) X(BOOL, uint8_t)
#define TARGET_TYPES(X, ...)                                                                \
    X(F32, float, __VA_ARGS__) X(F64, double, __VA_ARGS__) X(I8, int8_t, __VA_ARGS__)       \
    X(I16, int16_t, __VA_ARGS__) X(I32, int32_t, __VA_ARGS__) X(I64, int64_t, __VA_ARGS__)  \
    X(U8, uint8_t, __VA_ARGS__) X(U16, uint16_t, __VA_ARGS__) X(U32, uint32_t, __VA_ARGS__) \
    X(U64, uint64_t, __VA_ARGS__) X(BOOL, uint8_t, __VA_ARGS__)
/* clang-format on */

/* Truncating these rounds ties away from zero. Adding 0.5 itself would round 0.49999997 up. */
ALWAYS_INLINE float before_truncation_f32(float x)
{
    return x + copysignf(0x1.fffffep-2F, x);
}

ALWAYS_INLINE double before_truncation_f64(double x)
{
    return x + copysign(0x1.fffffffffffffp-2, x);
}

/* The range that both types can hold. */
ALWAYS_INLINE __int128 common_low(element from, element to)
{
    return is_float(from) || lowest(to) > lowest(from) ? lowest(to) : lowest(from);
}

ALWAYS_INLINE __int128 common_high(element from, element to)
{
    return is_float(from) || highest(to) < highest(from) ? highest(to) : highest(from);
}

#define CONVERT_CASE(to, to_type, from, from_type)                                            \
    case to:                                                                                  \
        for (int64_t i = 0; i < count; i++) {                                                 \
            from_type x = values[i];                                                          \
            to_type *converted = (to_type *)target + i;                                       \
            if ((from) == BOOL || (to) == BOOL) {                                             \
                *converted = x != 0;                                                          \
            } else if (is_float(to)) {                                                        \
                *converted = (to_type)x;                                                      \
            } else {                                                                          \
                if ((from) == F32)                                                            \
                    x = (from_type)(isnan((float)x) ? 0 : before_truncation_f32((float)x));   \
                if ((from) == F64)                                                            \
                    x = (from_type)(isnan((double)x) ? 0 : before_truncation_f64((double)x)); \
                const __int128 low = common_low(from, to), high = common_high(from, to);      \
                *converted = x <= (from_type)low    ? (to_type)low                            \
                             : x >= (from_type)high ? (to_type)high                           \
                                                    : (to_type)x;                             \
            }                                                                                 \
        }                                                                                     \
        break;

#define DEFINE_CONVERT(from, from_type)                                         \
    static void convert_##from(element to, void *restrict target,               \
                               const from_type *restrict values, int64_t count) \
    {                                                                           \
        switch (to) {                                                           \
            TARGET_TYPES(CONVERT_CASE, from, from_type)                         \
        default: break;                                                         \
        }                                                                       \
    }
SOURCE_TYPES(DEFINE_CONVERT)

enum { F32_LANES = VEC_BYTES / 4 };

static void from_half(element from, float *restrict target, const uint16_t *restrict source,
                      int64_t count)
{
    int64_t i = 0;
    for (; from == F16 && i + F32_LANES <= count; i += F32_LANES)
        vec_store(target + i, vec_widen(source + i, F16, F32));
    for (; from == F16 && i < count; i++)
        target[i] = td_from_float16(source[i]);
    for (; i < count; i++)
        target[i] = td_from_bfloat16(source[i]);
}

static void to_half(element to, uint16_t *restrict target, const float *restrict source,
                    int64_t count)
{
    int64_t i = 0;
    for (; to == F16 && i + F32_LANES <= count; i += F32_LANES)
        vec_store_f16(target + i, vec_load(source + i));
    for (; to == F16 && i < count; i++)
        target[i] = td_to_float16(source[i]);
    for (; i < count; i++)
        target[i] = td_to_bfloat16(source[i]);
}

void LOCAL(convert)(element to, void *target, element from, const void *source, int64_t count)
{
    if (is_half(to)) {
        to_half(to, target, source, count);
        return;
    }
    switch (from) {
#define SOURCE_CASE(from, from_type) \
    case from: convert_##from(to, target, source, count); break;
        SOURCE_TYPES(SOURCE_CASE)
    default: from_half(from, target, source, count);
    }
}
