/* Arithmetic and comparisons. Loops of a fixed length vectorise without any scalar tail. */
#include "core/util.h"
#include "plugins/cpu/glue/kernels/halves.h"
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/glue/kernels/vectors.h"

typedef void block_fn(char *restrict target, const char *restrict a, const char *restrict b);

/* Where a row's first block is. An element that repeats is copied to fill one. */
ALWAYS_INLINE const char *row_start(binary_source source, int64_t row, int size, int count,
                                    char *copies)
{
    const char *first = source.data + row * source.row_step;
    if (!source.repeats)
        return first;
    const int bytes = count * size;
    UNROLLED for (int at = 0; at < bytes; at += VEC_BYTES)
        vec_store(copies + at, vec_load_splat(size, first));
    return copies;
}

/* A long row's second block overlaps the first, so that the rest are aligned; and every row's last
 * block overlaps the one before it. */
ALWAYS_INLINE void by_blocks(binary_rows job, int size, int result_size, block_fn *block)
{
    const int count = BLOCK / result_size;
    const ptrdiff_t a_step = job.sources[0].repeats ? 0 : size,
                    b_step = job.sources[1].repeats ? 0 : size, last = job.width - count;
    const int misalignment = job.width >= 8 * count ? count - 1 : 0;
    _Alignas(VEC_BYTES) char copies[2][BLOCK * sizeof(double)];
    for (int64_t row = 0; row < job.rows; row++, job.target += job.width * result_size) {
        const char *a = row_start(job.sources[0], row, size, count, copies[0]),
                   *b = row_start(job.sources[1], row, size, count, copies[1]);
        ptrdiff_t next = count - ((job.offset + row * job.width) & misalignment);
        for (ptrdiff_t at = 0;; at = td_min(next, last), next += count) {
            block(job.target + at * result_size, a + at * a_step, b + at * b_step);
            if (at == last)
                break;
        }
    }
}

#define DEFINE_KERNEL(name, type, result)                            \
    static void name(const binary_rows *job)                         \
    {                                                                \
        by_blocks(*job, sizeof(type), sizeof(result), name##_block); \
    }

#define DEFINE_BLOCK(name, type, result, expression)                                               \
    ALWAYS_INLINE void name(char *restrict target, const char *restrict a, const char *restrict b) \
    {                                                                                              \
        const int count = BLOCK / sizeof(result);                                                  \
        _Pragma("GCC ivdep") _Pragma("GCC unroll 4") for (int i = 0; i < count; i++)               \
        {                                                                                          \
            const type x = ((const type *)a)[i], y = ((const type *)b)[i];                         \
            ((result *)target)[i] = (result)(expression);                                          \
        }                                                                                          \
    }

#define DEFINE_BINARY(name, type, result, expression)    \
    DEFINE_BLOCK(name##_block, type, result, expression) \
    DEFINE_KERNEL(name, type, result)

/* float32 has more than twice a half's digits, so rounding twice gives what rounding once does. */
#define DEFINE_HALF_BINARY(name, id, sign)                                                         \
    ALWAYS_INLINE void name##_block(char *restrict target, const char *restrict a,                 \
                                    const char *restrict b)                                        \
    {                                                                                              \
        for (int at = 0; at < BLOCK; at += VEC_BYTES) {                                            \
            const floats x = load_halves(id, a + at), y = load_halves(id, b + at);                 \
            store_halves(id, target + at, (floats){x.first sign y.first, x.second sign y.second}); \
        }                                                                                          \
    }                                                                                              \
    DEFINE_KERNEL(name, uint16_t, uint16_t)

#define DEFINE_HALF_ARITHMETIC(id)      \
    DEFINE_HALF_BINARY(add_##id, id, +) \
    DEFINE_HALF_BINARY(sub_##id, id, -) \
    DEFINE_HALF_BINARY(mul_##id, id, *) \
    DEFINE_HALF_BINARY(div_##id, id, /)

/* Multiplying by 1U keeps narrow operands from becoming int. */
#define DEFINE_ARITHMETIC(id, type)            \
    DEFINE_BINARY(add_##id, type, type, x + y) \
    DEFINE_BINARY(sub_##id, type, type, x - y) \
    DEFINE_BINARY(mul_##id, type, type, 1U * x * y)

/* A float type with bits to spare divides integers exactly, and in vectors. */
#define THROUGH(real, whole) ((whole)((real)x / (real)(y + (y == 0))) & -(whole)(y != 0))
#define OR_NEGATED(unsigned_type, quotient) \
    (y == -1 ? -(unsigned_type)x : (unsigned_type)(quotient))

ALWAYS_INLINE bool are_small(element type, const char *block)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < BLOCK / sizeof bits; i++)
        bits |= ((const uint64_t *)block)[i] + ((uint64_t)is_signed(type) << 51);
    return bits >> 52 == 0;
}

/* For 64 bits, that holds of a block whose dividends are all small. */
#define DEFINE_WIDE_DIVISION(id, type, quotient)                                       \
    DEFINE_BLOCK(div_small_##id, type, type, THROUGH(double, int64_t))                 \
    DEFINE_BLOCK(div_large_##id, type, type, quotient)                                 \
    ALWAYS_INLINE void div_##id##_block(char *restrict target, const char *restrict a, \
                                        const char *restrict b)                        \
    {                                                                                  \
        if (are_small(id, a))                                                          \
            div_small_##id(target, a, b);                                              \
        else                                                                           \
            div_large_##id(target, a, b);                                              \
    }                                                                                  \
    DEFINE_KERNEL(div_##id, type, type)

/* Each kind of type has a value to compare by, and a test for the NaNs that this value hides. */
#define PLAIN_VALUE(x) (x)
#define PLAIN_HIDES(id, x) false
#define TRUTH_VALUE(x) ((uint8_t)((x) != 0))
#define TRUTH_HIDES(id, x) false
#define HALF_VALUE(x) ((int16_t)((x) < 0 ? -MAGNITUDE(x) : (x)))
#define HALF_HIDES(id, x) (MAGNITUDE(x) > (int16_t)(INT16_MAX - fraction_mask(id)))
#define MAGNITUDE(x) ((int16_t)((x)&INT16_MAX))

#define COMPARE(id, kind, sign) \
    ((kind##_VALUE(x) sign kind##_VALUE(y)) & !kind##_HIDES(id, x) & !kind##_HIDES(id, y))
#define IS_NAN(id, kind, x)                       \
    ((id) == F32   ? __builtin_isnan((float)(x))  \
     : (id) == F64 ? __builtin_isnan((double)(x)) \
                   : kind##_HIDES(id, x))
#define EXTREME(id, kind, sign)                                                                \
    ((id) == BOOL                                    ? (x != 0) sign(y != 0) ? x != 0 : y != 0 \
     : COMPARE(id, kind, sign) | IS_NAN(id, kind, x) ? x                                       \
                                                     : y)

#define DEFINE_EQUALITY(id, type, kind)                          \
    DEFINE_BINARY(eq_##id, type, uint8_t, COMPARE(id, kind, ==)) \
    DEFINE_BINARY(ne_##id, type, uint8_t, !COMPARE(id, kind, ==))

#define DEFINE_ORDER(id, type, kind)                            \
    DEFINE_BINARY(min_##id, type, type, EXTREME(id, kind, <))   \
    DEFINE_BINARY(max_##id, type, type, EXTREME(id, kind, >))   \
    DEFINE_BINARY(lt_##id, type, uint8_t, COMPARE(id, kind, <)) \
    DEFINE_BINARY(le_##id, type, uint8_t, COMPARE(id, kind, <=))

/* A signed type shares these kernels with the unsigned one. */
#define DEFINE_SIGNLESS(id, type) \
    DEFINE_ARITHMETIC(id, type)   \
    DEFINE_EQUALITY(id, type, PLAIN)

#define DEFINE_PLAIN(id, type, quotient)          \
    DEFINE_BINARY(div_##id, type, type, quotient) \
    DEFINE_ORDER(id, type, PLAIN)

#define DEFINE_HALF(id)                \
    DEFINE_HALF_ARITHMETIC(id)         \
    DEFINE_EQUALITY(id, int16_t, HALF) \
    DEFINE_ORDER(id, int16_t, HALF)

DEFINE_HALF(F16)
DEFINE_HALF(BF16)
DEFINE_PLAIN(F32, float, x / y)
DEFINE_PLAIN(F64, double, x / y)
DEFINE_PLAIN(I8, int8_t, THROUGH(float, int32_t))
DEFINE_PLAIN(I16, int16_t, THROUGH(float, int32_t))
DEFINE_PLAIN(I32, int32_t, OR_NEGATED(uint32_t, THROUGH(double, int32_t)))
DEFINE_WIDE_DIVISION(I64, int64_t, OR_NEGATED(uint64_t, y ? x / y : 0))
DEFINE_ORDER(I64, int64_t, PLAIN)
DEFINE_PLAIN(U8, uint8_t, THROUGH(float, int32_t))
DEFINE_PLAIN(U16, uint16_t, THROUGH(float, int32_t))
DEFINE_PLAIN(U32, uint32_t, THROUGH(double, uint32_t))
DEFINE_WIDE_DIVISION(U64, uint64_t, y ? x / y : 0)
DEFINE_ORDER(U64, uint64_t, PLAIN)
DEFINE_SIGNLESS(F32, float)
DEFINE_SIGNLESS(F64, double)
DEFINE_SIGNLESS(U8, uint8_t)
DEFINE_SIGNLESS(U16, uint16_t)
DEFINE_SIGNLESS(U32, uint32_t)
DEFINE_SIGNLESS(U64, uint64_t)
DEFINE_EQUALITY(BOOL, uint8_t, TRUTH)
DEFINE_ORDER(BOOL, uint8_t, TRUTH)

binary_fn *GLUE(find_binary)(td_binary_mode mode, element type)
{
#define COMPARING(id, signless)                                                             \
    [TD_BINARY_MIN] = min_##id, [TD_BINARY_MAX] = max_##id, [TD_BINARY_EQ] = eq_##signless, \
    [TD_BINARY_NE] = ne_##signless, [TD_BINARY_LT] = lt_##id, [TD_BINARY_LE] = le_##id
#define TYPE_ROW(id, signless)            \
    [id] = {                              \
        [TD_BINARY_ADD] = add_##signless, \
        [TD_BINARY_SUB] = sub_##signless, \
        [TD_BINARY_MUL] = mul_##signless, \
        [TD_BINARY_DIV] = div_##id,       \
        COMPARING(id, signless)           \
    }
    static binary_fn *const functions[TD_DTYPE_END][TD_BINARY_GT] = {
        TYPE_ROW(F16, F16),
        TYPE_ROW(BF16, BF16),
        TYPE_ROW(F32, F32),
        TYPE_ROW(F64, F64),
        TYPE_ROW(I8, U8),
        TYPE_ROW(I16, U16),
        TYPE_ROW(I32, U32),
        TYPE_ROW(I64, U64),
        TYPE_ROW(U8, U8),
        TYPE_ROW(U16, U16),
        TYPE_ROW(U32, U32),
        TYPE_ROW(U64, U64),
        [BOOL] = {[TD_BINARY_ADD] = max_BOOL, [TD_BINARY_MUL] = min_BOOL, COMPARING(BOOL, BOOL)},
    };
    return functions[type][mode];
}
