/* Element-wise arithmetic on rows of reals, as plain loops that the compiler vectorises. */
#include <tgmath.h>

#include "plugins/cpu/kernels/local.h"
#include "plugins/cpu/simd/exp.h"
#include "plugins/cpu/simd/log.h"

ALWAYS_INLINE void exp_or_log(row_op op, element type, char *target, const char *source,
                              int64_t count)
{
    for (ptrdiff_t left = count * size_of(type); left > 0;
         left -= VEC_BYTES, source += VEC_BYTES, target += VEC_BYTES) {
        const vec x = left >= VEC_BYTES ? vec_load(source) : vec_load_first(source, left);
        vec_store_within(target, op == ROW_EXP ? vec_exp(type, true, x) : vec_log(type, x), left);
    }
}

/* The target may be `a` itself but never overlaps it otherwise, so iterations are independent. */
#define ROW_CASE(op, real, expression)                           \
    case op:                                                     \
        _Pragma("GCC ivdep") for (int64_t i = 0; i < count; i++) \
        {                                                        \
            const real x = a[i], y = b ? b[i] : scalar;          \
            (void)y;                                             \
            target[i] = (expression);                            \
        }                                                        \
        break;

#define DEFINE_APPLY(name, real)                                                         \
    static void name(row_op op, real *target, const real *a, const real *b, real scalar, \
                     int64_t count)                                                      \
    {                                                                                    \
        switch (op) {                                                                    \
            ROW_CASE(ROW_ADD, real, x + y)                                               \
            ROW_CASE(ROW_SUBTRACT, real, x - y)                                          \
            ROW_CASE(ROW_MULTIPLY, real, (x)*y)                                          \
            ROW_CASE(ROW_DIVIDE, real, x / y)                                            \
            ROW_CASE(ROW_AT_LEAST, real, x > y ? x : y)                                  \
            ROW_CASE(ROW_FINITE_OR, real, isfinite(x) ? x : y)                           \
            ROW_CASE(ROW_SQRT, real, sqrt(x))                                            \
            ROW_CASE(ROW_LOG, real, log(x))                                              \
            ROW_CASE(ROW_EXP, real, exp(x))                                              \
        }                                                                                \
    }

DEFINE_APPLY(apply_f32, float)
DEFINE_APPLY(apply_f64, double)
DEFINE_APPLY(apply_extended, long double)

void LOCAL(apply)(row_op op, element type, void *target, const void *a, const void *b,
                  double scalar, int64_t count)
{
    if (op == ROW_EXP && type == F32)
        exp_or_log(ROW_EXP, F32, target, a, count);
    else if (op == ROW_EXP && type == F64)
        exp_or_log(ROW_EXP, F64, target, a, count);
    else if (op == ROW_LOG && type == F32)
        exp_or_log(ROW_LOG, F32, target, a, count);
    else if (op == ROW_LOG && type == F64)
        exp_or_log(ROW_LOG, F64, target, a, count);
    else if (type == F32)
        apply_f32(op, target, a, b, (float)scalar, count);
    else if (type == F64)
        apply_f64(op, target, a, b, scalar, count);
    else
        apply_extended(op, target, a, b, scalar, count);
}
