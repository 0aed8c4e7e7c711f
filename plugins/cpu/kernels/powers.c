/* The powers and roots of lp. With x = m 2^k, the exponent pk + p log2(m) is kept in two parts of
 * which the large one is exact, so x's own precision is enough to compute in. */
#include <float.h>

#include "core/util.h"
#include "plugins/cpu/kernels/lanes.h"
#include "plugins/cpu/simd/exp.h"
#include "plugins/cpu/simd/log.h"
#include "plugins/cpu/simd/unbounded.h"

enum { LARGEST_MULTIPLIED = 64, CHUNK = 32 /* vectors */ };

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

/* A number as a part near 1 or its logarithm, and a whole exponent of 2. Both are reals. */
typedef struct parts {
    vec near, whole;
} parts;

#define DEFINE_POWERS(width, real, fraction_bits, bias)                                            \
    /* Zero, infinity and NaN are their own powers. */                                             \
    ALWAYS_INLINE vec is_usual##width(vec x)                                                       \
    {                                                                                              \
        return (vec)((vec_u##width)x - 1 < (vec_u##width)vec_real(F##width, INFINITY) - 1);        \
    }                                                                                              \
    ALWAYS_INLINE parts parts_of##width(vec x)                                                     \
    {                                                                                              \
        vec_f##width k;                                                                            \
        const vec_f##width m = split_f##width((vec_f##width)x, &k);                                \
        return (parts){(vec)m, (vec)k & is_usual##width(x)};                                       \
    }                                                                                              \
    /* The logarithm of x^p, with its whole exponent held within the limit. */                     \
    ALWAYS_INLINE parts log_of_power##width(parts x, exponent p, double limit)                     \
    {                                                                                              \
        typedef vec_f##width reals;                                                                \
        const element lane = F##width;                                                             \
        const real shifter = (real)(3ULL << ((fraction_bits)-1));                                  \
        const reals large = (reals)x.whole * (real)p.high;                                         \
        const reals small = (reals)x.whole * (real)p.low + log_near_one_f##width((reals)x.near) *  \
                                                               (real)((p.high + p.low) * M_LOG2E); \
        const reals whole = large + small + shifter - shifter;                                     \
        const vec held = vec_extreme(lane, true, vec_real(lane, -limit),                           \
                                     vec_extreme(lane, false, vec_real(lane, limit), (vec)whole)); \
        const reals rest = (large - whole + small) * (real)M_LN2;                                  \
        return (parts){(vec)rest & (vec)((reals)held == whole), held};                             \
    }                                                                                              \
    /* In two steps, so that a result out of range overflows or underflows, and raises its flag.   \
     */                                                                                            \
    ALWAYS_INLINE vec exp_of##width(parts y)                                                       \
    {                                                                                              \
        typedef vec_f##width reals;                                                                \
        const real shifter = (real)(3ULL << ((fraction_bits)-1)) + (bias);                         \
        const reals half = (reals)y.whole * (real)0.5 + shifter;                                   \
        const reals other = (reals)y.whole - (half - shifter) + shifter;                           \
        return (vec)(exp_near_zero_f##width((reals)y.near) *                                       \
                     (reals)((vec_u##width)half << (fraction_bits)) *                              \
                     (reals)((vec_u##width)other << (fraction_bits)));                             \
    }                                                                                              \
    static const double widest_exponent##width = 2 * (bias)-4;                                     \
    /* As one loop, this is a chain too long for the processor to overlap its turns. */            \
    static void raise_chunk##width(char *target, const char *source, exponent p, ptrdiff_t count)  \
    {                                                                                              \
        parts chunk[CHUNK];                                                                        \
        for (ptrdiff_t i = 0; i < count; i++)                                                      \
            chunk[i] = parts_of##width(absolute(F##width, vec_load(source + i * VEC_BYTES)));      \
        for (ptrdiff_t i = 0; i < count; i++)                                                      \
            chunk[i] = log_of_power##width(chunk[i], p, widest_exponent##width);                   \
        for (ptrdiff_t i = 0; i < count; i++) {                                                    \
            const vec x = absolute(F##width, vec_load(source + i * VEC_BYTES));                    \
            vec_store(target + i * VEC_BYTES,                                                      \
                      vec_select(is_usual##width(x), exp_of##width(chunk[i]), x));                 \
        }                                                                                          \
    }
DEFINE_POWERS(32, float, 23, 127)
DEFINE_POWERS(64, double, 52, 1023)

ALWAYS_INLINE void multiply_chunk(element type, char *target, const char *source, unsigned p,
                                  ptrdiff_t count)
{
    for (ptrdiff_t at = 0; at < count * VEC_BYTES; at += VEC_BYTES) {
        const vec x = absolute(type, vec_load(source + at));
        vec power = x;
        for (unsigned bit = 1U << (30 - __builtin_clz(p)); bit; bit >>= 1) {
            power = vec_multiply(type, power, power);
            if (p & bit)
                power = vec_multiply(type, power, x);
        }
        vec_store(target + at, power);
    }
}

static void raise_chunk(element type, char *target, const char *source, exponent p, ptrdiff_t count)
{
    const bool is_whole = p.low == 0 && p.high == floor(p.high);
    if (!is_whole || p.high < 2 || p.high > LARGEST_MULTIPLIED)
        (type == F32 ? raise_chunk32 : raise_chunk64)(target, source, p, count);
    else if (type == F32)
        multiply_chunk(F32, target, source, (unsigned)p.high, count);
    else
        multiply_chunk(F64, target, source, (unsigned)p.high, count);
}

static void raise_row(element type, char *target, const char *source, exponent p, ptrdiff_t bytes)
{
    const ptrdiff_t rest = bytes % VEC_BYTES, whole = bytes - rest;
    for (ptrdiff_t at = 0; at < whole; at += CHUNK * VEC_BYTES)
        raise_chunk(type, target + at, source + at, p, td_min((whole - at) / VEC_BYTES, CHUNK));
    if (rest == 0)
        return;
    vec tail = vec_load_first(source + whole, rest);
    raise_chunk(type, (char *)&tail, (const char *)&tail, p, 1);
    vec_store_first(target + whole, tail, rest);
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
        const parts y = log_of_power64(parts_of64((vec)x), p, DBL_MAX);
        const vec_f64 mantissas = exp_near_zero_f64((vec_f64)y.near) * unbounded_one,
                      n = (vec_f64)y.whole;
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
        vec_f64 fractions, exponents;
        for (int i = 0; i < F64_LANES; i++) {
            fractions[i] = (double)source[i].mantissa / unbounded_one;
            exponents[i] = (double)source[i].exponent;
        }
        parts x = parts_of64((vec)fractions);
        x.whole = vec_add(F64, x.whole, (vec)exponents);
        const vec usual = exp_of64(log_of_power64(x, p, widest_exponent64));
        const vec result = vec_select((vec)(exponents >= (double)infinite_exponent),
                                      vec_real(F64, INFINITY), usual & (vec)(fractions > 0));
        vec_store_within(target, result | (vec)(exponents >= (double)nan_exponent), count * 8);
    }
}

void LOCAL(power)(element to, void *target, element from, const void *source, double p,
                  bool inverse, int64_t count)
{
    if (to == I128)
        raise_to_unbounded(target, source, exponent_of(p, inverse), count);
    else if (from == I128)
        raise_from_unbounded(target, source, exponent_of(p, inverse), count);
    else
        raise_row(to, target, source, exponent_of(p, inverse), count * size_of(to));
}
