#include "plugins/cpu/recipe.h"

#include <fenv.h>

#include "plugins/cpu/convert.h"
#include "plugins/cpu/passes.h"
#include "plugins/cpu/recipe_arithmetic.h"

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
    p->carrier = g->source == BOOL ? U8 : g->source; /* all that are true must tie */
    p->lifted = g->masked || g->source == BOOL ||
                (g->skip_nan && has_runs && !skipping_fold(k, g, NUMBERS, g->source, op));
    p->neutral = pattern_of(k, p->carrier, identity_of(op));
    if (!has_runs)
        return;

    /* Runs are searched for their extremes, which are found in any of the usual ways. */
    recipe extremes = {{.source = p->carrier, .skip_nan = g->skip_nan && !p->lifted}};
    plan_extreme(&extremes, k, op);
    for (int i = 0; extremes.methods[i].total.folder.first; i++) {
        r->methods[i] = r->methods[0];
        r->methods[i].total.extreme = extremes.methods[i].total.folder;
        r->methods[i].total.extreme.streams = !p->lifted;
        r->methods[i].watched = extremes.methods[i].watched;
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
    double per_load = per_vector * size_of(lane) / k->vector_bytes;
    if (m->total.lifted)
        per_load *= r->goal.pooled || m->total.prelude == KEY ? 4 : 2;
    double per_output = per_load * (m->ending == END_AS_IS ? 2 : 6);
    per_load *= m->ending == END_LOG || m->total.prelude == SEARCH ? 2 : passes_in(r);
    if (size_of(lane) == 16 && m->root != PTH_ROOT)
        per_output += lane == FEXT ? 200e-9 : 15e-9;
    if (m->ending == END_NARROW_VARIANCE)
        per_output += 2e-9;
    /* The data decides whether lp needs its surest method, so that is always allowed for. */
    if (m->root == PTH_ROOT) {
        per_load = 100e-9 / k->vector_bytes;
        per_output = 2 * per_load;
    }
    return 1e-6 + loads * per_load + outputs * per_output;
}
