/* The powers and roots of lp. With x = m 2^k, the exponent pk + p log2(m) is kept in two parts of
 * which the large one is exact, so x's own precision is enough to compute in. */
#include <float.h>

#include "core/util.h"
#include "plugins/cpu/kernels/lanes.h"
#include "plugins/cpu/simd/exp.h"
#include "plugins/cpu/simd/log.h"
#include "plugins/cpu/simd/unbounded.h"

enum { LARGEST_MULTIPLIED = 64 };

/* p = high + low, and `high` has so few bits that it multiplies any k exactly. */
typedef struct exponent {
    double high, low;
} exponent;

static exponent exponent_of(double p, bool inverse)
{
    const long double exact = inverse ? 1.0L / p : p;
    const float high = td_bits_float(td_float_bits((float)exact) & ~0xffU);
    return (exponent){high, (double)(exact - high)};
}

#define DEFINE_POWERS(width, real, fraction_bits, bias)                                           \
    /* Gives (m 2^k)^p as the result times 2^n, with n held within the limit. */                  \
    ALWAYS_INLINE vec_f##width raised##width(vec_f##width m, vec_f##width k, exponent p,          \
                                             double limit, vec_f##width *n)                       \
    {                                                                                             \
        typedef vec_f##width reals;                                                               \
        const element lane = F##width;                                                            \
        const real shifter = (real)(3ULL << ((fraction_bits)-1));                                 \
        const reals large = k * (real)p.high;                                                     \
        const reals small =                                                                       \
            k * (real)p.low + log_near_one_f##width(m) * (real)((p.high + p.low) * M_LOG2E);      \
        const reals whole = large + small + shifter - shifter;                                    \
        *n = (reals)vec_extreme(lane, true, vec_real(lane, -limit),                               \
                                vec_extreme(lane, false, vec_real(lane, limit), (vec)whole));     \
        const vec rest = (vec)(large - whole + small) & (vec)(*n == whole);                       \
        return exp_near_zero_f##width((reals)rest * (real)M_LN2);                                 \
    }                                                                                             \
                                                                                                  \
    /* In two steps, so that a result out of range overflows or underflows, and raises its flag.  \
     */                                                                                           \
    ALWAYS_INLINE vec_f##width within_range##width(vec_f##width m, vec_f##width k, exponent p)    \
    {                                                                                             \
        typedef vec_f##width reals;                                                               \
        const real shifter = (real)(3ULL << ((fraction_bits)-1)) + (bias);                        \
        reals n;                                                                                  \
        const reals fraction = raised##width(m, k, p, 2 * (bias)-4, &n);                          \
        const reals half = n * (real)0.5 + shifter, other = n - (half - shifter) + shifter;       \
        return fraction * (reals)((vec_u##width)half << (fraction_bits)) *                        \
               (reals)((vec_u##width)other << (fraction_bits));                                   \
    }                                                                                             \
                                                                                                  \
    /* Zero, infinity and NaN are their own powers. */                                            \
    ALWAYS_INLINE vec power##width(vec_f##width x, exponent p)                                    \
    {                                                                                             \
        const vec is_usual = (vec)(x > 0) & (vec)(x < (real)INFINITY);                            \
        vec_f##width k;                                                                           \
        const vec_f##width m = split_f##width(x, &k);                                             \
        return vec_select(                                                                        \
            is_usual, (vec)within_range##width(m, (vec_f##width)((vec)k & is_usual), p), (vec)x); \
    }
DEFINE_POWERS(32, float, 23, 127)
DEFINE_POWERS(64, double, 52, 1023)

ALWAYS_INLINE vec multiplied(element type, vec x, unsigned p)
{
    vec power = x;
    for (unsigned bit = 1U << (30 - __builtin_clz(p)); bit; bit >>= 1) {
        power = vec_multiply(type, power, power);
        if (p & bit)
            power = vec_multiply(type, power, x);
    }
    return power;
}

/* `whole` is p, or 0 if multiplying will not do. */
ALWAYS_INLINE void raise_row(element type, char *target, const char *source, unsigned whole,
                             exponent p, int64_t count)
{
    for (ptrdiff_t left = count * size_of(type); left > 0;
         left -= VEC_BYTES, source += VEC_BYTES, target += VEC_BYTES) {
        const vec x =
            absolute(type, left >= VEC_BYTES ? vec_load(source) : vec_load_first(source, left));
        vec_store_within(target,
                         whole         ? multiplied(type, x, whole)
                         : type == F32 ? power32((vec_f32)x, p)
                                       : power64((vec_f64)x, p),
                         left);
    }
}

typedef struct unbounded {
    int64_t mantissa, exponent;
} unbounded;

enum { F64_LANES = VEC_BYTES / sizeof(double) };
static const double unbounded_one = (double)(INT64_C(1) << UNBOUNDED_FRACTION_BITS);

static void raise_to_unbounded(unbounded *target, const double *source, exponent p, int64_t count)
{
    for (; count > 0; count -= F64_LANES, source += F64_LANES, target += F64_LANES) {
        const vec_f64 x = (vec_f64)absolute(
            F64, count >= F64_LANES ? vec_load(source) : vec_load_first(source, count * 8));
        vec_f64 k, n;
        const vec_f64 m = split_f64(x, &k);
        const vec_f64 mantissas = raised64(m, k, p, DBL_MAX, &n) * unbounded_one;
        for (int i = 0; i < td_min(count, F64_LANES); i++)
            target[i] = x[i] == 0
                            ? (unbounded){0, INT64_MIN}
                            : (unbounded){(int64_t)mantissas[i], isfinite(x[i]) ? (int64_t)n[i]
                                                                 : isnan(x[i])  ? nan_exponent
                                                                               : infinite_exponent};
    }
}

/* The source is scratch, so a last vector may pass its end. */
static void raise_from_unbounded(double *target, const unbounded *source, exponent p, int64_t count)
{
    for (; count > 0; count -= F64_LANES, source += F64_LANES, target += F64_LANES) {
        vec_f64 fractions, exponents, k;
        for (int i = 0; i < F64_LANES; i++) {
            fractions[i] = (double)source[i].mantissa / unbounded_one;
            exponents[i] = (double)source[i].exponent;
        }
        const vec_f64 m = split_f64(fractions, &k);
        const vec_f64 usual = within_range64(m, k + exponents, p);
        const vec result = vec_select((vec)(exponents >= (double)infinite_exponent),
                                      vec_real(F64, INFINITY), (vec)usual & (vec)(fractions > 0));
        vec_store_within(target, result | (vec)(exponents >= (double)nan_exponent), count * 8);
    }
}

void LOCAL(power)(element to, void *target, element from, const void *source, double p,
                  bool inverse, int64_t count)
{
    const exponent parts = exponent_of(p, inverse);
    const unsigned whole =
        !inverse && p >= 2 && p <= LARGEST_MULTIPLIED && p == floor(p) ? (unsigned)p : 0;
    if (to == I128)
        raise_to_unbounded(target, source, parts, count);
    else if (from == I128)
        raise_from_unbounded(target, source, parts, count);
    else if (to == F32)
        raise_row(F32, target, source, whole, parts, count);
    else
        raise_row(F64, target, source, whole, parts, count);
}
