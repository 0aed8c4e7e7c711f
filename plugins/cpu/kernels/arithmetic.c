/* Element-wise arithmetic on rows of reals, as plain loops that the compiler vectorises. */
#include <tgmath.h>

#include "plugins/cpu/kernels/local.h"

/* exp(x) = 2^k exp(r), with k the nearest integer to x / ln 2 and a Taylor series for the small r.
 * Within 2 ulp, except that results beyond 2^±(bias - 2) become 0 and inf. libm's is not inlined,
 * so loops over it stay scalar. */
#define DEFINE_EXP(name, real, bits_type, fraction_bits, bias, terms)                    \
    ALWAYS_INLINE real name(real x)                                                      \
    {                                                                                    \
        const real limit = (real)(((bias)-2) * M_LN2);                                   \
        /* Adding this leaves the rounded integer, plus the bias, in the lowest bits. */ \
        const real shifter = (real)(3ULL << ((fraction_bits)-1)) + (bias);               \
        const real ln2_high = (real)0x1.63p-1, ln2_low = (real)(M_LN2l - 0x1.63p-1L);    \
        const real shifted = x * (real)M_LOG2E + shifter, k = shifted - shifter;         \
        const real r = x - k * ln2_high - k * ln2_low;                                   \
        real series = 0;                                                                 \
        _Pragma("GCC unroll 16") for (int term = (terms)-1; term >= 0; term--) series =  \
            series * r + (real)inverse_factorials[term];                                 \
        union {                                                                          \
            real value;                                                                  \
            bits_type bits;                                                              \
        } power = {shifted};                                                             \
        power.bits <<= (fraction_bits);                                                  \
        const real result = x < -limit ? 0 : series * power.value;                       \
        return x > limit ? (real)INFINITY : result;                                      \
    }

static const double inverse_factorials[] = {
    1,
    1,
    1.0 / 2,
    1.0 / 6,
    1.0 / 24,
    1.0 / 120,
    1.0 / 720,
    1.0 / 5040,
    1.0 / 40320,
    1.0 / 362880,
    1.0 / 3628800,
    1.0 / 39916800,
    1.0 / 479001600,
};

DEFINE_EXP(exp_f32, float, uint32_t, 23, 127, 7)
DEFINE_EXP(exp_f64, double, uint64_t, 52, 1023, 13)

/* Rounding 1/p costs log(x) ulp, which float32's tolerance allows and float64's does not. */
static double root_f64(double x, double p)
{
    const double inverse = 1 / p, root = pow(x, inverse);
    return isnormal(root) ? root + root * (fma(-p, inverse, 1) * inverse * log(x)) : root;
}

#define ROOT(x, p) \
    _Generic(x, double : root_f64((double)(x), (double)(p)), default : pow(x, 1 / (p)))
#define EXP(x) _Generic(x, float : exp_f32, double : exp_f64, default : expl)(x)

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
            ROW_CASE(ROW_POWER, real, pow(fabs(x), y))                                   \
            ROW_CASE(ROW_ROOT, real, ROOT(x, y))                                         \
            ROW_CASE(ROW_SQRT, real, sqrt(x))                                            \
            ROW_CASE(ROW_LOG, real, log(x))                                              \
            ROW_CASE(ROW_ABSOLUTE, real, fabs(x))                                        \
            ROW_CASE(ROW_EXP, real, EXP(x))                                              \
        }                                                                                \
    }

DEFINE_APPLY(apply_f32, float)
DEFINE_APPLY(apply_f64, double)
DEFINE_APPLY(apply_extended, long double)

void LOCAL(apply)(row_op op, element type, void *target, const void *a, const void *b,
                  double scalar, int64_t count)
{
    if (type == F32)
        apply_f32(op, target, a, b, (float)scalar, count);
    else if (type == F64)
        apply_f64(op, target, a, b, scalar, count);
    else
        apply_extended(op, target, a, b, scalar, count);
}
