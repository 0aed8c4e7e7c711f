#include "plugins/cpu/variance.h"

#include <math.h>

#include "core/util.h"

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

static values variance_by_deviations(tile *t, const method *m)
{
    const sums s = sums_of(t, m, &m->centre, NULL);
    const void *divisors = s.divisors;
    const values mean = divided(t, s.first, divisors, false);
    const values variance = mean_of(t, &m->total, mean.data, divisors);
    t->declined = m->rounds_integers && may_pass_exact_integers(t, mean.data, variance.data);
    if (t->declined || !mean_was_too_rough(mean, variance, t->count))
        return variance;
    apply(t, mean, ROW_ADD, mean_of(t, &m->drift, mean.data, divisors).data, 0);
    return variance_about(t, m, mean.data, divisors);
}

static values wide_variance_of(tile *t, const method *m)
{
    const sums s = sums_of(t, m, &m->centre, NULL);
    const void *divisors = s.divisors;
    const values mean = divided(t, s.first, divisors, false);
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
    const sums s = sums_of(t, m, &m->centre, &m->total);
    const double *mean = divided(t, s.first, s.divisors, false).data;
    double *moment = divided(t, s.second, s.divisors, false).data;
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
    const sums s = sums_of(t, m, &m->centre, &m->total);
    const double *counts = s.divisors;
    const int64_t *totals = converted(t, s.first, I64, false).data;
    const int64_t *squares = converted(t, s.second, I64, false).data;
    double *variance = scratch_take(t->worker, t->count, F64);
    for (int64_t i = 0; i < t->count; i++) {
        const double n = counts ? counts[i] : (double)t->recipe->goal.most, share = 1 / n;
        const double mean = n > 0 ? (double)totals[i] * share : 0;
        const int64_t centre = (int64_t)(mean + copysign(0.5, mean));
        const int64_t rest = totals[i] - (int64_t)n * centre;
        /* Unsigned, since a client that changes a mask meanwhile could make it overflow. */
        const uint64_t spread =
            (uint64_t)squares[i] - (uint64_t)centre * (uint64_t)(totals[i] + rest);
        variance[i] = ((double)(int64_t)spread - (double)rest * (double)rest * share) / n;
    }
    return (values){variance, F64};
}

values variance_of(tile *t, const method *m)
{
    switch (m->ending) {
    case END_MOMENTS: return variance_by_moments(t, m);
    case END_NARROW_VARIANCE: return narrow_variance_of(t, m);
    case END_WIDE_VARIANCE: return wide_variance_of(t, m);
    default: return variance_by_deviations(t, m);
    }
}
