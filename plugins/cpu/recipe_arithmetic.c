#include "plugins/cpu/recipe_arithmetic.h"

#include <fenv.h>

#include "plugins/cpu/convert.h"
#include "plugins/cpu/passes.h"

enum {
    /* Chains of additions that keep a sum within 4e-6, and 1e-14, with a few roundings to spare. */
    F32_ROUNDINGS = 62,
    F64_ROUNDINGS = 86,

    /* Up to this sum, an average in float32 rounds to the same integer as the exact one. */
    F32_EXACT_SUM = 700000,

    /* The same in float64, for up to this many 32-bit integers. */
    F64_EXACT_COUNT = 1 << 16,

    OUT_OF_RANGE = FE_OVERFLOW | FE_UNDERFLOW,
};

static bool is_spread(statistic s)
{
    return s == STAT_VAR || s == STAT_STD;
}

static mapping mapping_of(const goal *g)
{
    const statistic s = g->statistic;
    if (s == STAT_L1)
        return g->source >= U8 && !is_quantized(g) ? AS_IS : ABSOLUTE;
    return s == STAT_L2 || s == STAT_SUMSQ || s == STAT_RMS ? SQUARE : AS_IS;
}

static void set_division_and_root(method *m, const goal *g)
{
    const statistic s = g->statistic;
    m->divides = s == STAT_MEAN || s == STAT_RMS || s == STAT_VAR || s == STAT_STD;
    if (s == STAT_L2 || s == STAT_RMS || s == STAT_STD)
        m->root = SQUARE_ROOT;
    else if (s == STAT_LOGSUM)
        m->root = LOGARITHM;
    else if (s == STAT_LP)
        m->root = PTH_ROOT;
    const bool exact_average = s == STAT_MEAN && g->most < F64_EXACT_COUNT &&
                               m->result == (size_of(g->target) == 4 ? I64 : I32) &&
                               size_of(g->target) <= 4;
    const bool can_scale =
        m->real == F32 || (m->real == F64 && (g->target == F64 || exact_average));
    if (m->divides && can_scale && g->uneven && !g->skip_nan)
        m->ending = END_FACTORS;
}

/* Sums and products of integers whose result is a 64-bit integer that wraps. */
static void plan_wrapping(recipe *r, const kernels *k, mapping map, element lane, combiner op)
{
    const goal *g = &r->goal;
    const bool is_unsigned = g->source >= U8 && g->source <= U64;
    r->methods[0] = (method){
        .total = g->source == U64 ? pass_with(k, g, U64, k->find_fold(I64, map, I64, op))
                                  : plain_pass(k, g, map, lane, op),
        .result = lane == I64 && is_unsigned ? U64 : lane,
    };
}

/* Sums integers or codes exactly. */
static bool plan_integer_sum(recipe *r, const kernels *k)
{
    const goal *g = &r->goal;
    const statistic s = g->statistic;
    const mapping map = mapping_of(g);
    const double bound = sum_bound(g, map);
    element lane = integer_lane(g, map);

    if (!is_quantized(g) && !g->pooled && (s == STAT_SUM || s == STAT_L1 || s == STAT_SUMSQ)) {
        plan_wrapping(r, k, map, lane, SUM);
        return true;
    }
    const bool exact_in_f64 = bound < 0x1p51;
    if (is_quantized(g) ? s == STAT_LOGSUM || !k->find_fold(g->source, map, lane, SUM)
                        : !exact_in_f64 && !(g->pooled && map != SQUARE))
        return false;

    method *m = r->methods;
    const bool fits_f32 = g->pooled && size_of(g->source) <= 2 &&
                          (is_quantized(g) || (s == STAT_MEAN && bound <= F32_EXACT_SUM));
    *m = (method){.ending = END_REAL, .real = fits_f32 ? F32 : F64, .scale = code_scale(g)};
    if (!exact_in_f64 && !is_quantized(g)) {
        if (s != STAT_MEAN)
            return false;
        lane = m->real = I128;
    }
    m->result = lane;
    m->total = plain_pass(k, g, map, lane, SUM);
    m->total.folder.bias = g->source_quant.zero_point;
    m->total.neutral = pattern_of(k, m->total.carrier, g->source_quant.zero_point);
    if (s == STAT_SUMSQ)
        m->scale *= m->scale;
    set_division_and_root(m, g);
    return true;
}

/* The variance of narrow integers or codes, from exact sums of them and of their squares. */
static void plan_narrow_variance(method *m, const kernels *k, const goal *g)
{
    const double step = code_scale(g);
    *m = real_method(g, plain_pass(k, g, SQUARE, integer_lane(g, SQUARE), SUM), F64);
    m->centre = plain_pass(k, g, AS_IS, integer_lane(g, AS_IS), SUM);
    m->ending = END_NARROW_VARIANCE;
    m->scale = g->statistic == STAT_STD ? step : step * step;
    set_division_and_root(m, g);
}

/* The narrowest real type that is accurate enough while values stay in its range. */
static element first_real(const goal *g)
{
    const statistic s = g->statistic;
    const bool amplified = s == STAT_LP && g->p < 1; /* the root multiplies errors by 1/p */
    const bool wide_integers = g->pooled && !is_float(g->source) && size_of(g->source) >= 4;
    if (wide_integers && s != STAT_LP)
        return FEXT;
    if (g->source == F64 || wide_integers)
        return g->roundings > F64_ROUNDINGS || amplified ? FEXT : F64;
    const bool float32_will_do =
        (is_float(g->source) || (is_quantized(g) && s != STAT_PRODUCT && !is_spread(s))) &&
        (g->target_quant.scale != 0 || (is_float(g->target) && g->target != F64));
    return float32_will_do && g->roundings <= F32_ROUNDINGS && !amplified && s != STAT_LOGSUM ? F32
                                                                                              : F64;
}

/* The exceptions that show an intermediate out of range while the answer may be in it. */
static int hazards(const goal *g, element real)
{
    const statistic s = g->statistic;
    if (s == STAT_LP)
        return OUT_OF_RANGE;
    const bool reaches_limits = real == F32 ? g->source != F16 && !(g->pooled && is_quantized(g))
                                            : real == F64 && g->source == F64;
    if (!reaches_limits || s == STAT_PRODUCT || s == STAT_LOGSUMEXP)
        return 0;
    if (s == STAT_SUM || s == STAT_L1)
        return 0;
    return s == STAT_MEAN || s == STAT_LOGSUM ? FE_OVERFLOW : OUT_OF_RANGE;
}

static method method_in(const kernels *k, const goal *g, element real)
{
    const statistic s = g->statistic;
    method m;
    if (is_spread(s)) {
        m = real_method(g, real_pass(k, g, DEVIATION, SQUARE, real, SUM), real);
        m.centre = real_pass(k, g, NO_PRELUDE, AS_IS, real, SUM);
        m.drift = real_pass(k, g, DEVIATION, AS_IS, real, SUM);
        m.ending = END_VARIANCE;
        m.rounds_integers = g->source == I64 || g->source == U64;
    } else if (s == STAT_LOGSUMEXP) {
        m = real_method(g, real_pass(k, g, EXP_DEVIATION, AS_IS, real, SUM), real);
        m.centre = real_pass(k, g, NO_PRELUDE, AS_IS, real, MAXIMUM);
        m.ending = END_LOG_SUM_EXP;
    } else {
        const prelude before = s == STAT_LP ? POWER : NO_PRELUDE;
        m = real_method(
            g, real_pass(k, g, before, mapping_of(g), real, s == STAT_PRODUCT ? PRODUCT : SUM),
            real);
    }
    set_division_and_root(&m, g);
    if (m.ending == END_REAL && !m.divides && m.root == NO_ROOT && !is_quantized(g))
        m.ending = END_AS_IS;
    m.watched = hazards(g, real);
    return m;
}

/* No type has the range for every power, so these lanes have an exponent of their own. */
static method unbounded_method(const kernels *k, const goal *g)
{
    method m = method_in(k, g, F64);
    const pass sum = pass_with(k, g, F64, k->find_fold(I128, AS_IS, I128, UNBOUNDED_SUM));
    m.total.folder = sum.folder;
    m.total.neutral = sum.neutral;
    m.result = I128;
    m.watched = 0;
    return m;
}

/* Most data needs no centre, which saves a trip to find it and a subtraction from each element; and
 * a sum without negative terms cannot cancel, so its logarithm needs no float64. */
static bool plan_short_cut(method *m, const kernels *k, const goal *g)
{
    const statistic s = g->statistic;
    const element real = first_real(g);
    if (s == STAT_LOGSUMEXP && real != FEXT) {
        *m = real_method(g, real_pass(k, g, EXPONENTIAL, AS_IS, real, SUM), real);
        m->ending = END_LOG;
        return true;
    }
    if (s == STAT_LOGSUM && is_float(g->source) && g->source != F64 && g->target != F64) {
        *m = real_method(g, plain_pass(k, g, UNSIGNED, F32, SUM), F32);
        m->ending = END_LOG;
        return true;
    }
    if (!is_spread(s) || real != F32)
        return false;
    *m = real_method(g, real_pass(k, g, NO_PRELUDE, SQUARE, F64, SUM), F64);
    m->centre = real_pass(k, g, NO_PRELUDE, AS_IS, F64, SUM);
    m->ending = END_MOMENTS;
    set_division_and_root(m, g);
    return true;
}

void plan_arithmetic(recipe *r, const kernels *k)
{
    const goal *g = &r->goal;
    const statistic s = g->statistic;
    if (!is_float(g->source) && !is_quantized(g) && s == STAT_PRODUCT) {
        plan_wrapping(r, k, AS_IS, I64, PRODUCT);
        return;
    }
    const bool is_plain_sum =
        s != STAT_PRODUCT && !is_spread(s) && s != STAT_LOGSUMEXP && s != STAT_LP;
    if (!is_float(g->source) && is_plain_sum && plan_integer_sum(r, k))
        return;
    if (!is_float(g->source) && is_spread(s) && size_of(g->source) <= 2 &&
        sum_bound(g, SQUARE) < 0x1p62) {
        plan_narrow_variance(r->methods, k, g);
        return;
    }

    method *m = r->methods;
    m += plan_short_cut(m, k, g);
    for (element real = first_real(g);; real = real == F32 ? F64 : FEXT, m++) {
        *m = s == STAT_LP && real == FEXT ? unbounded_method(k, g) : method_in(k, g, real);
        if (m->rounds_integers) {
            m[1] = *m;
            m[1].total.prelude = m[1].drift.prelude = INTEGER_DEVIATION;
            m[1].ending = END_WIDE_VARIANCE;
        }
        if (!m->watched)
            return;
    }
}
