#include "plugins/cpu/recipe.h"

#include <fenv.h>
#include <math.h>

#include "plugins/cpu/convert.h"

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

static bool is_quantized(const goal *g)
{
    return g->source_quant.scale != 0;
}

static bool is_spread(statistic s)
{
    return s == STAT_VAR || s == STAT_STD;
}

/* What one step of a code is worth in the result. Beyond these bounds every code saturates or is
 * the zero point, and within them squares stay in range. */
static double code_scale(const goal *g)
{
    const double scale = is_quantized(g) ? g->source_quant.scale : 1;
    return g->target_quant.scale != 0 ? fmin(fmax(scale / g->target_quant.scale, 1e-15), 1e15)
                                      : scale;
}

static double identity_of(combiner op)
{
    return op == SUM ? 0 : op == PRODUCT ? 1 : op == MINIMUM ? INFINITY : -INFINITY;
}

static folder folder_of(const kernels *k, const fold *f)
{
    return (folder){f, k->find_fold(f->lane, AS_IS, f->lane, f->op)};
}

static pass pass_with(const kernels *k, const goal *g, element carrier, const fold *f)
{
    const bool blanks = has_absent(g) && f->map < NUMBERS;
    return (pass){
        .carrier = carrier,
        .lifted = carrier != g->source || blanks,
        .only_blanks = carrier == g->source && blanks,
        .neutral = pattern_of(k, f->source, identity_of(f->op)),
        .folder = folder_of(k, f),
    };
}

/* A fold that leaves the absent elements out by itself, or NULL. */
static const fold *skipping_fold(const kernels *k, const goal *g, mapping map, element lane,
                                 combiner op)
{
    return g->skip_nan && !g->masked ? k->find_fold(g->source, map, lane, op) : NULL;
}

/* Converts elements no further than the folds that are built demand. */
static pass plain_pass(const kernels *k, const goal *g, mapping map, element lane, combiner op)
{
    const fold *f = map == AS_IS    ? skipping_fold(k, g, NUMBERS, lane, op)
                    : map == SQUARE ? skipping_fold(k, g, NUMBER_SQUARES, lane, op)
                                    : NULL;
    const int size = size_of(g->source);
    const element carriers[] = {g->source, size == 1 ? I16 : g->source,
                                is_half(g->source) ? F32
                                : size < 4         ? I32
                                                   : lane,
                                lane};
    for (const element *carrier = carriers; !f; carrier++)
        f = k->find_fold(*carrier, map, lane, op);
    return pass_with(k, g, f->source, f);
}

/* A pass over the real values of the elements. */
static pass real_pass(const kernels *k, const goal *g, prelude before, mapping map, element real,
                      combiner op)
{
    if (before == NO_PRELUDE && !is_quantized(g))
        return plain_pass(k, g, map, real, op);
    pass p = pass_with(k, g, real, k->find_fold(real, map, real, op));
    p.lifted = true;
    p.only_blanks = false;
    p.dequantize = is_quantized(g);
    p.prelude = before;
    return p;
}

/* Real passes take the zero point off codes, but for pooling they leave the scale to the end. */
static method real_method(const goal *g, pass total, element real)
{
    return (method){.total = total,
                    .ending = END_REAL,
                    .result = real,
                    .real = real,
                    .scale = g->pooled ? code_scale(g) : 1};
}

static void plan_truth(recipe *r, const kernels *k, combiner op)
{
    const goal *g = &r->goal;
    const element carrier = is_quantized(g) ? F32 : g->source, lane = unsigned_like(carrier);
    pass p = pass_with(k, g, carrier,
                       k->find_fold(lane, is_float(carrier) ? ABSOLUTE : AS_IS, lane, op));
    p.dequantize = is_quantized(g);
    r->methods[0] = (method){.total = p, .ending = END_TRUTH, .result = lane};
}

static void plan_extreme(recipe *r, const kernels *k, combiner op)
{
    const goal *g = &r->goal;
    method *m = r->methods;
    if (g->source == BOOL) {
        plan_truth(r, k, op);
        return;
    }
    const bool same_codes = g->source_quant.scale == g->target_quant.scale &&
                            g->source_quant.zero_point == g->target_quant.zero_point;
    if (!same_codes && g->may_be_empty) {
        *m = real_method(g, real_pass(k, g, NO_PRELUDE, AS_IS, F32, op), F32);
        return;
    }
    if (!is_half(g->source))
        *m = (method){.total = plain_pass(k, g, AS_IS, g->source, op), .result = g->source};
    if (!same_codes) {
        m->ending = END_REAL;
        m->real = F32;
        m->offset = g->source_quant.zero_point;
        m->scale = code_scale(g);
    }
    if (!is_float(g->source) || skipping_fold(k, g, NUMBERS, g->source, op))
        return;
    if (!is_half(g->source))
        m++->watched = FE_INVALID;
    const element lane = signed_like(g->source);
    *m = (method){
        .total = plain_pass(k, g, ORDERED, lane, op), .ending = END_UNORDER, .result = lane};
}

static void plan_position(recipe *r, const kernels *k)
{
    const goal *g = &r->goal;
    const bool narrow = size_of(g->source) <= 4 && g->positions < UINT32_MAX - 1;
    const element values = is_float(g->source)                    ? (narrow ? F32 : F64)
                           : g->source == U32 || g->source == U64 ? (narrow ? U32 : U64)
                                                                  : (narrow ? I32 : I64);
    const element lane = narrow ? I64 : I128;
    pass p = pass_with(k, g, values, k->find_fold(lane, AS_IS, lane, MAXIMUM));
    p.lifted = true;
    p.only_blanks = false;
    p.prelude = KEY;
    p.keying = (keying){values, g->statistic == STAT_ARGMIN, g->last};
    r->methods[0] = (method){.total = p, .ending = END_POSITION, .result = lane};
}

/* Keys are made only for the winners. Where absent elements are blanked, the worst value stands in
 * for them. */
static void plan_search(recipe *r, const kernels *k)
{
    const goal *g = &r->goal;
    const combiner op = g->statistic == STAT_ARGMIN ? MINIMUM : MAXIMUM;
    const bool has_runs = g->search.way == SEARCH_RUNS;
    pass *p = &r->methods[0].total;
    p->prelude = SEARCH;
    p->carrier = g->source;
    p->lifted = g->masked || (g->skip_nan && has_runs && is_half(g->source));
    p->neutral = pattern_of(k, g->source, identity_of(op));
    if (!has_runs)
        return;

    /* Runs are searched for their extremes, which are found in any of the usual ways. */
    recipe extremes = {{.source = g->source, .skip_nan = g->skip_nan && !p->lifted}};
    plan_extreme(&extremes, k, op);
    for (int i = 0; extremes.methods[i].total.folder.first; i++) {
        r->methods[i] = r->methods[0];
        r->methods[i].total.extreme = extremes.methods[i].total.folder;
        r->methods[i].total.extreme.streams = !p->lifted;
        r->methods[i].watched = extremes.methods[i].watched;
    }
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

static double sum_bound(const goal *g, mapping map)
{
    const double largest =
        is_quantized(g) ? UINT8_MAX : fmax((double)highest(g->source), -(double)lowest(g->source));
    return (double)g->most * (map == SQUARE ? largest * largest : largest);
}

/* The narrowest lanes in which a sum of integers or codes cannot overflow, or else I64. */
static element integer_lane(const goal *g, mapping map)
{
    const double bound = sum_bound(g, map);
    if (bound <= INT16_MAX && map == AS_IS && size_of(g->source) == 1)
        return I16;
    return bound <= INT32_MAX && size_of(g->source) <= 2 ? I32 : I64;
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

static void plan_arithmetic(recipe *r, const kernels *k)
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

static pass count_pass(const kernels *k, const goal *g)
{
    const element lane = signed_like(g->source);
    const fold *f = skipping_fold(k, g, NUMBER_COUNT, lane, SUM);
    if (f && g->most <= highest(lane))
        return pass_with(k, g, g->source, f);
    const goal flags = {.source = BOOL, .masked = true, .most = g->most};
    pass p = plain_pass(k, &flags, AS_IS, integer_lane(&flags, AS_IS), SUM);
    p.only_blanks = false;
    p.prelude = PRESENCE;
    return p;
}

void recipe_init(recipe *r, const kernels *k, const goal *given)
{
    *r = (recipe){.goal = *given};
    goal *g = &r->goal;
    if (g->statistic == STAT_LP && (g->p == 1 || g->p == 2))
        g->statistic = g->p == 1 ? STAT_L1 : STAT_L2;
    if (g->target == BOOL && g->pooled && (g->statistic == STAT_MEAN || g->statistic == STAT_RMS))
        g->target = U8; /* rounded, not tested against 0 */
    if (has_absent(g))
        r->count = count_pass(k, g);

    switch (g->statistic) {
    case STAT_ANY: plan_truth(r, k, MAXIMUM); break;
    case STAT_ALL: plan_truth(r, k, MINIMUM); break;
    case STAT_MAX: plan_extreme(r, k, MAXIMUM); break;
    case STAT_MIN: plan_extreme(r, k, MINIMUM); break;
    case STAT_ARGMAX:
    case STAT_ARGMIN: plan_position(r, k); break;
    default: plan_arithmetic(r, k);
    }
    if (g->search.way != NO_SEARCH)
        plan_search(r, k);
}

int passes_in(const recipe *r)
{
    const method *m = r->methods;
    return 1 + (m->centre.folder.first != NULL) + (m->divides && has_absent(&r->goal));
}

double recipe_cost(const recipe *r, const kernels *k, double loads, double outputs)
{
    const method *m = &r->methods[0];
    const element lane = m->total.prelude == SEARCH ? r->goal.source : m->total.folder.first->lane;
    const double per_vector = size_of(lane) == 16 ? k->vector_bytes * 0.1e-9 : 1e-9;
    double per_load = per_vector * size_of(lane) / k->vector_bytes * (m->total.lifted ? 4 : 1);
    double per_output = per_load * (m->ending == END_AS_IS ? 2 : 6);
    per_load *= m->ending == END_LOG || m->total.prelude == SEARCH ? 2 : passes_in(r);
    if (size_of(lane) == 16 && m->root != PTH_ROOT)
        per_output += lane == FEXT ? 200e-9 : 15e-9;
    /* The data decides whether lp needs its surest method, so that is always allowed for. */
    if (m->root == PTH_ROOT) {
        per_load = 100e-9 / k->vector_bytes;
        per_output = 2 * per_load;
    }
    return 1e-6 + loads * per_load + outputs * per_output;
}
