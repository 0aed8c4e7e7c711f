#include "plugins/cpu/evaluate.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

#include "core/util.h"
#include "plugins/cpu/convert.h"

/* One value per output of a tile, in scratch or already in the output. */
typedef struct values {
    void *data;
    element type;
} values;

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

/* Where the next step's values go: the output, if they are the last and it is dense. */
static values destination(tile *t, element type, bool last)
{
    last = last && t->output && type == t->recipe->goal.target;
    return (values){last ? t->output : scratch_take(t->worker, t->count, type), type};
}

static values converted(tile *t, values v, element type, bool last)
{
    if (v.type == type && (!last || !t->output || v.data == t->output))
        return v;
    const values result = destination(t, type, last);
    convert(t->worker->kernels, type, result.data, v.type, v.data, t->count);
    return result;
}

static void apply(tile *t, values v, row_op op, const void *operand, double scalar)
{
    t->worker->kernels->apply(op, v.type, v.data, v.data, operand, scalar, t->count);
}

static values total_of(tile *t, const pass *p, const void *centre)
{
    return (values){t->fold(t, p, centre, false), p->folder.first->lane};
}

/* The divisor of each output, or NULL if it is goal.most for all. */
static const void *divisors_of(tile *t, const method *m)
{
    const goal *g = &t->recipe->goal;
    if (!has_absent(g))
        return g->uneven ? t->table(t, m).entries : NULL;
    const values counts = converted(t, total_of(t, &t->recipe->count, NULL), m->real, false);
    if (g->uneven)
        apply(t, counts, ROW_ADD, t->table(t, m).entries, 0);
    if (g->pooled)
        apply(t, counts, ROW_AT_LEAST, NULL, 1);
    return counts.data;
}

/* If the quotients are the `last` values in need of a place, they may go to the output. */
static values divided(tile *t, values v, const void *divisors, bool last)
{
    const int64_t most = t->recipe->goal.most;
    if (v.type != I128) {
        void *quotients =
            last && t->output && v.type == t->recipe->goal.target ? t->output : v.data;
        t->worker->kernels->apply(ROW_DIVIDE, v.type, quotients, v.data, divisors, (double)most,
                                  t->count);
        return (values){quotients, v.type};
    }
    __int128 *sums = v.data;
    for (int64_t i = 0; i < t->count; i++) {
        const __int128 n = divisors ? ((const __int128 *)divisors)[i] : most;
        sums[i] = (sums[i] + (sums[i] < 0 ? -n : n) / 2) / n;
    }
    return v;
}

static values mean_of(tile *t, const pass *p, const void *centre, const void *divisors)
{
    return divided(t, total_of(t, p, centre), divisors, false);
}

/* The mean's error adds its square to the variance. That matters only where the values are so close
 * together that the spread is comparable to that error. */
static bool mean_was_too_rough(values mean, values variance, int64_t count)
{
    bool rough = false;
    for (int64_t i = 0; mean.type == F32 && i < count; i++) {
        const double centre = ((float *)mean.data)[i];
        rough |= ((float *)variance.data)[i] < 1e-6 * centre * centre;
    }
    for (int64_t i = 0; mean.type == F64 && i < count; i++)
        rough |= sqrt(((double *)variance.data)[i]) < 7e-8 * fabs(((double *)mean.data)[i]);
    return rough || mean.type == FEXT;
}

/* No element is further from the mean than the root of the sum of squared deviations. */
static bool may_pass_exact_integers(const tile *t, const double *mean, const double *variance)
{
    bool may_pass = false;
    for (int64_t i = 0; i < t->count; i++)
        may_pass |= fabs(mean[i]) > 0x1p51 || variance[i] * (double)t->recipe->goal.most > 0x1p102;
    return may_pass;
}

/* Once the centre is the nearest number to the mean, no element is nearer, so taking off the square
 * of what remains cancels at most one bit. */
static values variance_about(tile *t, const method *m, const void *centre, const void *divisors)
{
    const values drift = mean_of(t, &m->drift, centre, divisors);
    const values variance = mean_of(t, &m->total, centre, divisors);
    apply(t, drift, ROW_MULTIPLY, drift.data, 0);
    apply(t, variance, ROW_SUBTRACT, drift.data, 0);
    return variance;
}

static values variance_of(tile *t, const method *m)
{
    const void *divisors = divisors_of(t, m);
    const values mean = mean_of(t, &m->centre, NULL, divisors);
    const values variance = mean_of(t, &m->total, mean.data, divisors);
    t->declined = m->rounds_integers && may_pass_exact_integers(t, mean.data, variance.data);
    if (t->declined || !mean_was_too_rough(mean, variance, t->count))
        return variance;
    apply(t, mean, ROW_ADD, mean_of(t, &m->drift, mean.data, divisors).data, 0);
    return variance_about(t, m, mean.data, divisors);
}

static values wide_variance_of(tile *t, const method *m)
{
    const void *divisors = divisors_of(t, m);
    const values mean = mean_of(t, &m->centre, NULL, divisors);
    uint64_t *centre = converted(t, mean, t->recipe->goal.source, false).data;
    const uint64_t *drift = converted(t, mean_of(t, &m->drift, centre, divisors), I64, false).data;
    for (int64_t i = 0; i < t->count; i++)
        centre[i] += drift[i];
    return variance_about(t, m, centre, divisors);
}

/* The mean square less the square of the mean, in float64 for a float32 result. That is accurate
 * unless half of its digits cancel. */
static values variance_by_moments(tile *t, const method *m)
{
    const void *divisors = divisors_of(t, m);
    const double *mean = mean_of(t, &m->centre, NULL, divisors).data;
    double *moment = mean_of(t, &m->total, NULL, divisors).data;
    const goal *g = &t->recipe->goal;
    const double least = 5e-11 * (double)td_min(g->most + 4, 200);
    int cancelled = 0;
    for (int64_t i = 0; i < t->count; i++) {
        const double variance = moment[i] - mean[i] * mean[i];
        const bool too_small = variance < least * moment[i];
        cancelled |= too_small;
        moment[i] = too_small ? 0 : variance;
    }
    /* A few elements of 16 bits cannot be that close without being equal. */
    t->declined = cancelled && !(size_of(g->source) <= 2 && g->most <= 16);
    return (values){moment, F64};
}

/* As variance_about, since exact sums can be moved to any centre. */
static values narrow_variance_of(tile *t, const method *m)
{
    const double *counts = divisors_of(t, m);
    const int64_t *sums = converted(t, total_of(t, &m->centre, NULL), I64, false).data;
    const int64_t *squares = converted(t, total_of(t, &m->total, NULL), I64, false).data;
    double *variance = scratch_take(t->worker, t->count, F64);
    for (int64_t i = 0; i < t->count; i++) {
        const double n = counts ? counts[i] : (double)t->recipe->goal.most, share = 1 / n;
        const double mean = n > 0 ? (double)sums[i] * share : 0;
        const int64_t centre = (int64_t)(mean + copysign(0.5, mean));
        const int64_t rest = sums[i] - (int64_t)n * centre;
        const int64_t spread = squares[i] - centre * (sums[i] + rest);
        variance[i] = ((double)spread - (double)rest * (double)rest * share) / n;
    }
    return (values){variance, F64};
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

static values finish_real(tile *t, const method *m, values v)
{
    v = m->root == PTH_ROOT ? pth_root(t, m, v) : converted(t, v, m->real, false);
    if (m->offset != 0)
        apply(t, v, ROW_SUBTRACT, NULL, m->offset);
    if (m->divides && m->ending == END_REAL)
        v = divided(t, v, divisors_of(t, m), true);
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
    case END_VARIANCE: return finish_real(t, m, variance_of(t, m));
    case END_NARROW_VARIANCE: return finish_real(t, m, narrow_variance_of(t, m));
    case END_WIDE_VARIANCE: return finish_real(t, m, wide_variance_of(t, m));
    case END_MOMENTS: return finish_real(t, m, variance_by_moments(t, m));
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
    case END_REAL: return finish_real(t, m, total);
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
