#include "tests/backends/statistics.h"

#include <float.h>
#include <math.h>

#include "core/spec.h"
#include "tests/backends/data.h"

static bool holds_integers(const sample *s)
{
    return !td_is_float(s->input->dtype) && !td_is_quantized(s->input);
}

static bool wants_float64(const sample *s)
{
    return holds_integers(s) || (s->input->dtype == TD_FLOAT64 && s->output == TD_FLOAT64);
}

static long double epsilon(const sample *s)
{
    return wants_float64(s) ? 1e-14L : 4e-6L;
}

static bounds within(long double value, long double error)
{
    return isfinite(value) ? (bounds){value - error, value + error} : (bounds){value, value};
}

/* Nothing is promised of answers that are not normal numbers. */
static bounds relatively(const sample *s, long double value, long double error)
{
    const long double smallest = wants_float64(s) ? DBL_MIN : FLT_MIN;
    return within(value, fabsl(value) < smallest && value != 0 ? smallest : error * fabsl(value));
}

/* Compensated, since a long plain sum would drift further than float64's tolerance. */
typedef struct total {
    long double sum, lost;
} total;

static void add(total *t, long double term)
{
    const long double sum = t->sum + term;
    if (isfinite(sum))
        t->lost += fabsl(t->sum) >= fabsl(term) ? t->sum - sum + term : term - sum + t->sum;
    t->sum = sum;
}

#define SUM_OF(s, x, term)                            \
    ({                                                \
        total total_ = {0};                           \
        for (int64_t i_ = 0; i_ < (s)->count; i_++) { \
            const long double x = (s)->values[i_];    \
            add(&total_, term);                       \
        }                                             \
        total_.sum + total_.lost;                     \
    })

/* The index of the winner, or -1. */
static int64_t extreme_of(const sample *s, bool largest, bool last)
{
    int64_t best = -1;
    for (int64_t i = 0; i < s->count; i++) {
        const long double x = s->values[i], held = best < 0 ? 0 : s->values[best];
        const bool ties = isnan(x) ? isnan(held) : x == held;
        const bool beats = isnan(x) ? !isnan(held) : largest ? x > held : x < held;
        if (best < 0 || beats || (ties && last))
            best = i;
    }
    return best;
}

static bounds extreme_bounds(const sample *s, bool largest)
{
    const td_dtype type = td_is_quantized(s->input) ? TD_FLOAT32 : s->input->dtype;
    const int64_t best = extreme_of(s, largest, false);
    const long double value = best >= 0 ? s->values[best]
                              : largest ? lowest_of(type)
                                        : highest_of(type);
    return within(td_is_quantized(s->input) ? (float)value : value, 0);
}

static bounds wrapped_bounds(td_reduce_mode mode, const sample *s)
{
    uint64_t result = mode == TD_REDUCE_PRODUCT;
    for (int64_t i = 0; i < s->count; i++) {
        const uint64_t x =
            (uint64_t)(__int128)(mode == TD_REDUCE_L1 ? fabsl(s->values[i]) : s->values[i]);
        result =
            mode == TD_REDUCE_PRODUCT ? result * x : result + (mode == TD_REDUCE_SUMSQ ? x * x : x);
    }
    const bool is_unsigned = td_dtype_class_of(s->input->dtype) == TD_CLASS_UNSIGNED;
    return within(is_unsigned ? (long double)result : (long double)(int64_t)result, 0);
}

static bounds mean_bounds(const sample *s, long double divisor)
{
    return within(SUM_OF(s, x, x) / divisor, epsilon(s) * SUM_OF(s, x, fabsl(x)) / divisor);
}

static bounds product_bounds(const sample *s)
{
    long double product = 1;
    for (int64_t i = 0; i < s->count; i++)
        product *= s->values[i];
    return relatively(s, product,
                      (long double)s->count * (wants_float64(s) ? DBL_EPSILON : FLT_EPSILON));
}

static bounds spread_bounds(const sample *s, bool root)
{
    /* Measured from the first element, so that close values lose nothing to their mean. */
    const long double n = (long double)s->count, first = s->count ? s->values[0] : 0;
    const long double offset = SUM_OF(s, x, x - first) / n;
    const long double variance = SUM_OF(s, x, (x - first - offset) * (x - first - offset)) / n;
    const long double mean_error = epsilon(s) * fabsl(first + offset);
    bounds b = relatively(s, root ? sqrtl(variance) : variance, 8 * epsilon(s));
    /* Integers beyond 2^53 are rounded to float64 first, as in NumPy. */
    const bool rounded_first =
        holds_integers(s) && td_dtype_size(s->input->dtype) == 8 && fabsl(first) > 0x1p53L;
    const long double slack = root            ? mean_error
                              : rounded_first ? mean_error * (mean_error + 2 * sqrtl(variance))
                                              : 0;
    return isfinite(slack) ? (bounds){b.low - slack, b.high + slack} : b;
}

static bounds log_bounds(const sample *s, long double low, long double high)
{
    const long double error = 8 * epsilon(s);
    return (bounds){within(low, error * fmaxl(1, fabsl(low))).low,
                    within(high, error * fmaxl(1, fabsl(high))).high};
}

static bounds log_sum_bounds(const sample *s)
{
    const bounds sum = mean_bounds(s, 1);
    if (!(sum.low < 0 && sum.high >= 0))
        return log_bounds(s, logl(sum.low), logl(sum.high));
    return (bounds){-INFINITY, log_bounds(s, 0, logl(sum.high)).high, .or_nan = true};
}

static bounds log_sum_exp_bounds(const sample *s)
{
    const long double peak = s->count ? s->values[extreme_of(s, true, false)] : -INFINITY;
    const long double result =
        isfinite(peak) ? peak + logl(SUM_OF(s, x, (long double)exp((double)(x - peak)))) : peak;
    return log_bounds(s, result, result);
}

bounds reduced_bounds(td_reduce_mode mode, bool last, const sample *s)
{
    const bool wraps = holds_integers(s);
    const long double loose = 8 * epsilon(s);
    switch (mode) {
    case TD_REDUCE_SUM: return wraps ? wrapped_bounds(mode, s) : mean_bounds(s, 1);
    case TD_REDUCE_PRODUCT: return wraps ? wrapped_bounds(mode, s) : product_bounds(s);
    case TD_REDUCE_L1:
        return wraps ? wrapped_bounds(mode, s) : relatively(s, SUM_OF(s, x, fabsl(x)), loose);
    case TD_REDUCE_SUMSQ:
        return wraps ? wrapped_bounds(mode, s) : relatively(s, SUM_OF(s, x, x * x), loose);
    case TD_REDUCE_L2: return relatively(s, sqrtl(SUM_OF(s, x, x * x)), loose);
    case TD_REDUCE_ALL: return within(SUM_OF(s, x, x == 0) == 0, 0);
    case TD_REDUCE_ANY: return within(SUM_OF(s, x, x != 0) > 0, 0);
    case TD_REDUCE_MAX:
    case TD_REDUCE_MIN: return extreme_bounds(s, mode == TD_REDUCE_MAX);
    case TD_REDUCE_MEAN: return mean_bounds(s, (long double)s->count);
    case TD_REDUCE_LOGSUM: return log_sum_bounds(s);
    case TD_REDUCE_LOGSUMEXP: return log_sum_exp_bounds(s);
    case TD_REDUCE_VAR:
    case TD_REDUCE_STD: return spread_bounds(s, mode == TD_REDUCE_STD);
    default: {
        const int64_t best = extreme_of(s, mode == TD_REDUCE_ARGMAX, last);
        return within(best < 0 ? -1 : (long double)s->positions[best], 0);
    }
    }
}

static bounds integer_average(const sample *s, int64_t divisor)
{
    __int128 sum = 0;
    for (int64_t i = 0; i < s->count; i++)
        sum += (__int128)s->values[i];
    const __int128 magnitude = ((sum < 0 ? -sum : sum) * 2 + divisor) / ((__int128)divisor * 2);
    return within((long double)(sum < 0 ? -magnitude : magnitude), 0);
}

static long double p_norm(const sample *s, double p)
{
    long double peak = 0;
    for (int64_t i = 0; i < s->count && !isnan(peak); i++)
        peak = fabsl(s->values[i]) <= peak ? peak : fabsl(s->values[i]);
    if (peak == 0 || !isfinite(peak))
        return peak;
    if (p == 1)
        return SUM_OF(s, x, fabsl(x));
    return peak * powl(SUM_OF(s, x, (long double)pow((double)(fabsl(x) / peak), p)), 1.0L / p);
}

bounds pooled_bounds(td_pool_mode mode, double p, int64_t divisor, const sample *s)
{
    if (mode == TD_POOL_MAX)
        return extreme_bounds(s, true);
    if (s->count == 0)
        return within(0, 0);
    if (mode == TD_POOL_AVG)
        return holds_integers(s) ? integer_average(s, divisor)
                                 : mean_bounds(s, (long double)divisor);
    const bool exact =
        holds_integers(s) && mode == TD_POOL_L2 && td_dtype_size(s->input->dtype) <= 2;
    const long double norm =
        mode == TD_POOL_L2 ? sqrtl(SUM_OF(s, x, x * x) / (long double)divisor) : p_norm(s, p);
    return relatively(s, norm, exact ? 0 : 8 * epsilon(s));
}
