#include "plugins/cpu/evaluate.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

#include "core/util.h"
#include "plugins/cpu/convert.h"
#include "plugins/cpu/variance.h"

double table_entry(const goal *g, const method *m, double elements, double divisor)
{
    if (g->skip_nan)
        return divisor - elements;
    divisor = fmax(divisor, 1);
    if (m->ending != END_FACTORS)
        return divisor;
    if (m->root == SQUARE_ROOT)
        return m->scale * m->scale / divisor;
    /* For integers the factor errs upwards, by more than its roundings but less than the gap from
     * a tie to the next quotient, so that ties go away from zero and nothing else moves. */
    return m->scale / divisor *
           (is_float(g->target) ? 1
            : m->real == F32    ? 1 + 0x1p-21
                                : 1 + 0x1p-50);
}

/* Right unless a sum is NaN, infinite, or so small that terms which underflowed would count. */
static values log_of_plain_sum(tile *t, const method *m)
{
    const values sum = total_of(t, &m->total, NULL);
    int extreme = 0;
    for (int64_t i = 0; sum.type == F32 && i < t->count; i++)
        extreme |= !(((float *)sum.data)[i] >= 1e-20F) | (((float *)sum.data)[i] > FLT_MAX);
    for (int64_t i = 0; sum.type == F64 && i < t->count; i++)
        extreme |= (((double *)sum.data)[i] < 1e-270) | (((double *)sum.data)[i] > DBL_MAX);
    t->declined = extreme;
    apply(t, sum, ROW_LOG, NULL, 0);
    return sum;
}

static values log_sum_exp_of(tile *t, const method *m)
{
    /* A NaN that the maximum drops comes back in the sum. */
    const values centre = total_of(t, &m->centre, NULL);
    apply(t, centre, ROW_FINITE_OR, NULL, 0);
    const values sum = total_of(t, &m->total, centre.data);
    apply(t, sum, ROW_LOG, NULL, 0);
    apply(t, sum, ROW_ADD, centre.data, 0);
    return sum;
}

/* Also brings unbounded lanes back to a real type. */
static values pth_root(tile *t, const method *m, values v)
{
    const values roots = destination(t, m->real, true);
    t->worker->kernels->power(roots.type, roots.data, v.type, v.data, t->recipe->goal.p, true,
                              t->count);
    return roots;
}

static values scaled(tile *t, values v, element real, table factors, bool square_root)
{
    const goal *g = &t->recipe->goal;
    const values result = destination(t, g->target, true);
    const scaling how = {real, factors.entries, factors.period, square_root,
                         g->target_quant.zero_point};
    t->worker->kernels->scale(result.type, result.data, v.type, v.data, &how, t->count);
    return result;
}

static values real_of(tile *t, const method *m)
{
    const sums s =
        m->divides ? sums_of(t, m, &m->total, NULL) : (sums){.first = total_of(t, &m->total, NULL)};
    values v = {s.first.data, m->result};
    v = m->root == PTH_ROOT ? pth_root(t, m, v) : converted(t, v, m->real, false);
    if (m->offset != 0)
        apply(t, v, ROW_SUBTRACT, NULL, m->offset);
    return m->divides ? divided(t, v, s.divisors, true) : v;
}

static values finish_real(tile *t, const method *m, values v)
{
    if (m->root == SQUARE_ROOT || m->root == LOGARITHM)
        apply(t, v, m->root == LOGARITHM ? ROW_LOG : ROW_SQRT, NULL, 0);
    if (t->recipe->goal.target_quant.scale == 0) {
        if (m->scale != 1)
            apply(t, v, ROW_MULTIPLY, NULL, m->scale);
        return v;
    }
    const pattern scale = pattern_of(t->worker->kernels, F32, m->scale);
    float *factors = scratch_take(t->worker, t->count, F32);
    fill(factors, &scale, sizeof *factors, t->count);
    return scaled(t, converted(t, v, F32, false), F32, (table){factors, t->count}, false);
}

static values follow(tile *t, const method *m)
{
    const goal *g = &t->recipe->goal;
    const kernels *k = t->worker->kernels;
    switch (m->ending) {
    case END_VARIANCE:
    case END_NARROW_VARIANCE:
    case END_WIDE_VARIANCE:
    case END_MOMENTS: return finish_real(t, m, variance_of(t, m));
    case END_REAL: return finish_real(t, m, real_of(t, m));
    case END_LOG_SUM_EXP: return log_sum_exp_of(t, m);
    case END_LOG: return log_of_plain_sum(t, m);
    default: break;
    }

    const bool final = m->total.prelude == SEARCH
                           ? g->target == I64 && g->search.alone
                           : m->ending == END_AS_IS && m->result == g->target;
    const values total = {t->fold(t, &m->total, NULL, final), m->result};
    if (!total.data)
        return total;
    values result = total;
    switch (m->ending) {
    case END_UNORDER:
        result = destination(t, g->source, true);
        k->unorder(g->source, m->total.folder.first->op, result.data, total.data, t->count);
        break;
    case END_POSITION:
        result = destination(t, I64, true);
        k->read_keys(&m->total.keying, result.data, total.data, t->count);
        break;
    case END_TRUTH: return converted(t, total, BOOL, true);
    case END_FACTORS: return scaled(t, total, m->real, t->table(t, m), m->root == SQUARE_ROOT);
    default: break;
    }
    return result;
}

static void evaluate_by(tile *t, const method *m)
{
    const element type = t->recipe->goal.target;
    const scratch_mark mark = t->worker->top;
    const values result = follow(t, m);
    void *finished = result.data ? converted(t, result, type, true).data : NULL;
    if (finished && !t->output) {
        const view dense = dense_view(&t->box, finished);
        const view place = strided_view(&t->box, t->place, t->tensor_stride);
        box_copy(&t->box, size_of(type), &place, &dense);
    }
    scratch_release(t->worker, mark);
}

/* Returns false if the method was not enough for some tile. */
static bool attempt(tile *t, const method *m, int64_t first, int64_t count)
{
    if (m->watched && !t->worker->session->flags_work)
        return false;
    if (m->watched && fetestexcept(m->watched))
        feclearexcept(m->watched);
    t->declined = false;
    t->watched = m->watched;
    locate_tile(t->tiling, first, t->origin, &t->box);
    for (; count > 0 && !t->declined; count--, next_tile(t->tiling, t->origin, &t->box)) {
        checkpoint(t->worker);
        t->count = box_count(&t->box);
        t->place = t->tensor + offset_of(t->box.rank, t->origin, t->tensor_stride) *
                                   size_of(t->recipe->goal.target);
        t->output = is_dense(&t->box, t->tensor_stride) ? t->place : NULL;
        evaluate_by(t, m);
    }
    return !t->declined && !(m->watched && fetestexcept(m->watched));
}

/* Reading the flags waits for all arithmetic to finish, so they are read for many tiles at once,
 * until they rise. Either way each tile ends up with the first method that is enough for it. */
void evaluate_tiles(tile *t, int64_t first, int64_t count)
{
    enum { TRUSTED_TILES = 32 };
    const method *methods = t->recipe->methods;
    for (int64_t together = TRUSTED_TILES; count > 0; first += together, count -= together) {
        together = td_min(together, count);
        if (together > 1 && attempt(t, methods, first, together))
            continue;
        together = 1;
        for (const method *m = methods; !attempt(t, m, first, 1); m++)
            continue;
    }
}
