/* Arithmetic and comparisons. Loops of a fixed length vectorise without any scalar tail. */
#include "core/util.h"
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/glue/kernels/vectors.h"

/* The last block overlaps the one before it. */
#define DEFINE_BINARY(name, type, result, expression)                                            \
    static void name(void *target, const void *a, int64_t a_step, const void *b, int64_t b_step, \
                     int64_t count)                                                              \
    {                                                                                            \
        for (int64_t next = 0; next < count; next += BLOCK) {                                    \
            const int64_t first = td_min(next, count - BLOCK);                                   \
            const type *xs = (const type *)a + first * a_step;                                   \
            const type *ys = (const type *)b + first * b_step;                                   \
            result *results = (result *)target + first;                                          \
            _Pragma("GCC ivdep") for (int i = 0; i < BLOCK; i++)                                 \
            {                                                                                    \
                const type x = xs[i], y = ys[i];                                                 \
                results[i] = (result)(expression);                                               \
            }                                                                                    \
        }                                                                                        \
    }

/* What a sign does not change. Multiplying by 1U keeps narrow operands from becoming int. */
#define DEFINE_SIGNLESS(id, type)                   \
    DEFINE_BINARY(add_##id, type, type, x + y)      \
    DEFINE_BINARY(sub_##id, type, type, x - y)      \
    DEFINE_BINARY(mul_##id, type, type, 1U * x * y) \
    DEFINE_BINARY(eq_##id, type, uint8_t, x == y)   \
    DEFINE_BINARY(ne_##id, type, uint8_t, x != y)

#define DEFINE_ORDERED(id, type, quotient)                               \
    DEFINE_BINARY(div_##id, type, type, quotient)                        \
    DEFINE_BINARY(min_##id, type, type, (x < y) | IS_NAN(id, x) ? x : y) \
    DEFINE_BINARY(max_##id, type, type, (x > y) | IS_NAN(id, x) ? x : y) \
    DEFINE_BINARY(lt_##id, type, uint8_t, x < y)                         \
    DEFINE_BINARY(le_##id, type, uint8_t, x <= y)

#define IS_NAN(id, x) \
    ((id) == F32 ? __builtin_isnan((float)(x)) : (id) == F64 && __builtin_isnan((double)(x)))

/* A float type with bits to spare divides integers exactly, and in vectors. */
#define THROUGH(real, whole) ((whole)((real)x / (real)(y + (y == 0))) & -(whole)(y != 0))
#define OR_NEGATED(unsigned_type, quotient) \
    (y == -1 ? -(unsigned_type)x : (unsigned_type)(quotient))

/* The type, the one whose signless functions it uses, and its quotient. */
#define TYPES(X)                                                         \
    X(F32, float, F32, x / y)                                            \
    X(F64, double, F64, x / y)                                           \
    X(I8, int8_t, U8, THROUGH(float, int32_t))                           \
    X(I16, int16_t, U16, THROUGH(float, int32_t))                        \
    X(I32, int32_t, U32, OR_NEGATED(uint32_t, THROUGH(double, int32_t))) \
    X(I64, int64_t, U64, OR_NEGATED(uint64_t, y ? x / y : 0))            \
    X(U8, uint8_t, U8, THROUGH(float, int32_t))                          \
    X(U16, uint16_t, U16, THROUGH(float, int32_t))                       \
    X(U32, uint32_t, U32, THROUGH(double, uint32_t))                     \
    X(U64, uint64_t, U64, y ? x / y : 0)

DEFINE_SIGNLESS(F32, float)
DEFINE_SIGNLESS(F64, double)
DEFINE_SIGNLESS(U8, uint8_t)
DEFINE_SIGNLESS(U16, uint16_t)
DEFINE_SIGNLESS(U32, uint32_t)
DEFINE_SIGNLESS(U64, uint64_t)
#define DEFINE_TYPE(id, type, signless, quotient) DEFINE_ORDERED(id, type, quotient)
TYPES(DEFINE_TYPE)

binary_fn *GLUE(find_binary)(td_binary_mode mode, element type)
{
#define TYPE_ROW(id, type, signless, quotient)                                  \
    [id] = {[TD_BINARY_ADD] = add_##signless, [TD_BINARY_SUB] = sub_##signless, \
            [TD_BINARY_MUL] = mul_##signless, [TD_BINARY_DIV] = div_##id,       \
            [TD_BINARY_MIN] = min_##id,       [TD_BINARY_MAX] = max_##id,       \
            [TD_BINARY_EQ] = eq_##signless,   [TD_BINARY_NE] = ne_##signless,   \
            [TD_BINARY_LT] = lt_##id,         [TD_BINARY_LE] = le_##id},
    static binary_fn *const functions[BOOL][TD_BINARY_GT] = {TYPES(TYPE_ROW)};
    return functions[type][mode];
}

/* Each item's stores run into the next item's place, which is written afterwards. */
ALWAYS_INLINE void repeat_elements(char *target, const char *source, int size, int64_t count,
                                   int64_t times)
{
    const int64_t run = size * times;
    for (int64_t i = 0; i < count; i++, target += run) {
        const vec copies = vec_load_splat(size, source + i * size);
        if (run <= 16)
            memcpy(target, &copies, 16);
        else
            for (int64_t done = 0; done < run; done += VEC_BYTES)
                vec_store(target + done, copies);
    }
}

void GLUE(repeat)(char *target, const char *source, int64_t size, int64_t count, int64_t times)
{
    switch (size) {
    case 1: repeat_elements(target, source, 1, count, times); return;
    case 2: repeat_elements(target, source, 2, count, times); return;
    case 4: repeat_elements(target, source, 4, count, times); return;
    case 8: repeat_elements(target, source, 8, count, times); return;
    default: break;
    }
    for (int64_t i = 0; i < count; i++, source += size)
        for (int64_t copy = 0; copy < times; copy++, target += size)
            for (int64_t done = 0; done < size; done += VEC_BYTES)
                vec_store(target + done, vec_load(source + done));
}
