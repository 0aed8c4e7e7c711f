/* The element types that the plugin computes with: every tensor type, and two wider ones. */
#pragma once

#include <tensord/tensor.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef enum element {
    NO_ELEMENT,
    F16 = TD_FLOAT16,
    BF16 = TD_BFLOAT16,
    F32 = TD_FLOAT32,
    F64 = TD_FLOAT64,
    I8 = TD_INT8,
    I16 = TD_INT16,
    I32 = TD_INT32,
    I64 = TD_INT64,
    U8 = TD_UINT8,
    U16 = TD_UINT16,
    U32 = TD_UINT32,
    U64 = TD_UINT64,
    BOOL = TD_BOOL,
    I128 = TD_DTYPE_END,
    FEXT, /* long double, with 64 or more bits of precision and a 15-bit exponent */
    ELEMENT_END
} element;

_Static_assert(sizeof(long double) == 16 && __LDBL_MANT_DIG__ >= 64 && __LDBL_MAX_EXP__ >= 16384,
               "the slow paths need an extended long double");

ALWAYS_INLINE int size_of(element type)
{
    static const uint8_t sizes[ELEMENT_END] = {
#define SIZE_ROW(id, name, size, kind) [TD_##id] = (size),
        TD_DTYPES(SIZE_ROW)
#undef SIZE_ROW
            [I128] = 16,
        [FEXT] = 16,
    };
    return sizes[type];
}

ALWAYS_INLINE bool is_half(element type)
{
    return type == F16 || type == BF16;
}

ALWAYS_INLINE bool is_float(element type)
{
    return (type >= F16 && type <= F64) || type == FEXT;
}

ALWAYS_INLINE bool is_signed(element type)
{
    return (type >= I8 && type <= I64) || type == I128;
}

ALWAYS_INLINE element signed_like(element type)
{
    return (element)(I8 + __builtin_ctz((unsigned)size_of(type)));
}

ALWAYS_INLINE element unsigned_like(element type)
{
    return (element)(U8 + __builtin_ctz((unsigned)size_of(type)));
}

/* The limits of an integer type. */
ALWAYS_INLINE __int128 highest(element type)
{
    const int bits = type == BOOL ? 1 : 8 * size_of(type) - is_signed(type);
    return (__int128)(((unsigned __int128)1 << bits) - 1);
}

ALWAYS_INLINE __int128 lowest(element type)
{
    return is_signed(type) ? -highest(type) - 1 : 0;
}

/* The bits of a float type's fraction, all set. It is also how many NaNs each sign has. */
ALWAYS_INLINE uint64_t fraction_mask(element type)
{
    return (UINT64_C(1) << (type == F16 ? 10 : type == BF16 ? 7 : type == F32 ? 23 : 52)) - 1;
}

/* One element of any type, repeated to fill 16 bytes. */
typedef struct pattern {
    _Alignas(16) uint8_t bytes[16];
} pattern;
