/* Kernels that treat elements as bits: order, NaN tests, blanking and keys. */
#include "plugins/cpu/kernels/local.h"

/* Tensors of any type are read and written here as unsigned integers. */
#define ALIASING __attribute__((may_alias))
typedef uint8_t bits8;
typedef uint16_t ALIASING bits16;
typedef uint32_t ALIASING bits32;
typedef uint64_t ALIASING bits64;
typedef unsigned __int128 ALIASING bits128;

#define DEFINE_FLOAT_BITS(width)                                                                 \
    /* Between sign-and-magnitude and two's complement order, either way. */                     \
    ALWAYS_INLINE bits##width flip_negative##width(bits##width x)                                \
    {                                                                                            \
        return x ^ ((bits##width)((int##width##_t)x >> ((width)-1)) & INT##width##_MAX);         \
    }                                                                                            \
    ALWAYS_INLINE bool is_nan##width(bits##width x, bits##width fraction)                        \
    {                                                                                            \
        return (int##width##_t)(x & INT##width##_MAX) >                                          \
               (int##width##_t)(INT##width##_MAX - fraction);                                    \
    }                                                                                            \
    static void unorder##width(bits##width *restrict target, const bits##width *restrict source, \
                               bits##width rotation, int64_t count)                              \
    {                                                                                            \
        for (int64_t i = 0; i < count; i++)                                                      \
            target[i] = flip_negative##width(source[i] + rotation);                              \
    }                                                                                            \
    static void drop_nan##width(uint8_t *restrict present, const uint8_t *restrict kept,         \
                                const bits##width *restrict values, bits##width fraction,        \
                                int64_t count)                                                   \
    {                                                                                            \
        for (int64_t i = 0; i < count; i++)                                                      \
            present[i] = (kept ? kept[i] : 1) & (uint8_t) - !is_nan##width(values[i], fraction); \
    }                                                                                            \
    static void blank_nan##width(bits##width *target, const bits##width *source,                 \
                                 bits##width neutral, bits##width fraction, int64_t count)       \
    {                                                                                            \
        _Pragma("GCC ivdep") for (int64_t i = 0; i < count; i++) target[i] =                     \
            is_nan##width(source[i], fraction) ? neutral : source[i];                            \
    }                                                                                            \
    /* A number that orders values as a key needs: NaN above all, and -0 equal to 0. */          \
    ALWAYS_INLINE bits##width rank##width(element type, bool smallest, bits##width x)            \
    {                                                                                            \
        const bits##width top = (bits##width)INT##width##_MAX + 1;                               \
        const bits##width reverse = smallest ? UINT##width##_MAX : 0;                            \
        if (!is_float(type))                                                                     \
            return x ^ reverse ^ (is_signed(type) ? 0 : top);                                    \
        const bits##width rank = flip_negative##width(x == top ? 0 : x) ^ reverse;               \
        return is_nan##width(x, (bits##width)fraction_mask(type)) ? INT##width##_MAX : rank;     \
    }

DEFINE_FLOAT_BITS(16)
DEFINE_FLOAT_BITS(32)
DEFINE_FLOAT_BITS(64)

void LOCAL(unorder)(element type, combiner op, void *target, const void *source, int64_t count)
{
    const uint64_t rotation = op == MAXIMUM ? fraction_mask(type) : -fraction_mask(type);
    switch (size_of(type)) {
    case 2: unorder16(target, source, (bits16)rotation, count); break;
    case 4: unorder32(target, source, (bits32)rotation, count); break;
    default: unorder64(target, source, rotation, count);
    }
}

void LOCAL(drop_nan)(element type, uint8_t *present, const uint8_t *kept, const void *values,
                     int64_t count)
{
    switch (size_of(type)) {
    case 2: drop_nan16(present, kept, values, (bits16)fraction_mask(type), count); break;
    case 4: drop_nan32(present, kept, values, (bits32)fraction_mask(type), count); break;
    default: drop_nan64(present, kept, values, fraction_mask(type), count);
    }
}

void LOCAL(blank_nan)(element type, void *target, const void *source, const pattern *neutral,
                      int64_t count)
{
    const bits64 bits = *(const bits64 *)neutral->bytes;
    switch (size_of(type)) {
    case 2: blank_nan16(target, source, (bits16)bits, (bits16)fraction_mask(type), count); break;
    case 4: blank_nan32(target, source, (bits32)bits, (bits32)fraction_mask(type), count); break;
    default: blank_nan64(target, source, bits, fraction_mask(type), count);
    }
}

void LOCAL(blank)(int size, void *target, const void *source, const uint8_t *present,
                  const pattern *neutral, int64_t count)
{
#define BLANK_CASE(bits)                                         \
    case sizeof(bits): {                                         \
        const bits absent = *(const bits *)neutral->bytes;       \
        _Pragma("GCC ivdep") for (int64_t i = 0; i < count; i++) \
        {                                                        \
            const bits value = ((const bits *)source)[i];        \
            ((bits *)target)[i] = present[i] ? value : absent;   \
        }                                                        \
        break;                                                   \
    }
    switch (size) {
        BLANK_CASE(bits8)
        BLANK_CASE(bits16)
        BLANK_CASE(bits32)
        BLANK_CASE(bits64)
        BLANK_CASE(bits128)
    default: break;
    }
}

/* The low half of a key is position + 1, or its complement. Neither is 0, since positions are
 * below the half's highest value but one. */
ALWAYS_INLINE void make_keys_of(element type, keying how, void *restrict keys,
                                const void *restrict values, const int64_t *restrict offsets,
                                int64_t first, int64_t count)
{
    const uint64_t complement = how.last ? 0 : UINT64_MAX;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t low = (uint64_t)(first + 1 + offsets[i]) ^ complement;
        if (size_of(type) == 4)
            ((bits64 *)keys)[i] = (bits64)rank32(type, how.smallest, ((const bits32 *)values)[i])
                                      << 32 |
                                  (low & UINT32_MAX);
        else
            ((bits128 *)keys)[i] =
                (bits128)rank64(type, how.smallest, ((const bits64 *)values)[i]) << 64 | low;
    }
}

void LOCAL(make_keys)(const keying *how, void *keys, const void *values, const int64_t *offsets,
                      int64_t first, int64_t count)
{
    switch (how->values) {
    case F32: make_keys_of(F32, *how, keys, values, offsets, first, count); break;
    case I32: make_keys_of(I32, *how, keys, values, offsets, first, count); break;
    case U32: make_keys_of(U32, *how, keys, values, offsets, first, count); break;
    case F64: make_keys_of(F64, *how, keys, values, offsets, first, count); break;
    case I64: make_keys_of(I64, *how, keys, values, offsets, first, count); break;
    default: make_keys_of(U64, *how, keys, values, offsets, first, count);
    }
}

void LOCAL(read_keys)(const keying *how, int64_t *positions, const void *keys, int64_t count)
{
    const bool narrow = size_of(how->values) == 4;
    const uint64_t complement = how->last ? 0 : narrow ? UINT32_MAX : UINT64_MAX;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t low =
            narrow ? ((const bits64 *)keys)[i] & UINT32_MAX : (uint64_t)((const bits128 *)keys)[i];
        positions[i] = (int64_t)(low ? low ^ complement : 0) - 1;
    }
}
