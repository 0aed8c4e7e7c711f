/* Choosing between a sweep for each axis and one for whole windows, by what each would cost. */
#include <math.h>

#include "core/util.h"
#include "plugins/cpu/pool.h"

/* Costs count loads from the cache, for a row of the output. */
static const double converting_load_cost = 1.5, store_cost = 1.5, row_cost = 3, shuffle_cost = 0.3,
                    mask_cost = 0.25;

/* One sweep reads memory at a steadier pace than several, which is worth this many more loads. */
static const double steadiness = 1.2;

typedef struct costs {
    double load; /* from the tensor */
    double lanes, channels;
    const pool_axis *last;
} costs;

static double vectors_in(const costs *c, int64_t pixels)
{
    return ceil((double)pixels * c->channels / c->lanes);
}

static double cost_by_axes(const pool_plan *plan, const costs *c)
{
    const td_pool_axis *last = &c->last->windows;
    double cost = 0, load = c->load;
    for (int d = FIRST_AXIS; d < LAST_AXIS; d++) {
        const td_pool_axis *a = &plan->axes[d].windows;
        if (!plan->axes[d].active)
            continue;
        cost *= (double)a->input / (double)a->output;
        cost += row_cost +
                vectors_in(c, last->input) * (load * (double)plan->axes[d].taps + store_cost);
        load = 1;
    }
    const double by_pixels = (double)last->output * ceil(c->channels / c->lanes);
    const double vectors =
        fmin(by_pixels, vectors_in(c, last->output * td_min(last->stride, c->last->span)));
    return cost + row_cost + vectors * (load * (double)c->last->taps + store_cost);
}

static double cost_at_once(const pool_plan *plan, const costs *c)
{
    const double vectors = (double)c->last->windows.output * ceil(c->channels / c->lanes);
    return plan->recipe.goal.most > MOST_LISTED_TAPS
               ? INFINITY
               : vectors * (c->load * (double)plan->recipe.goal.most + store_cost);
}

static int picks_for(int64_t taps)
{
    return taps <= 2 ? 2 : (int)taps | 1;
}

static double cost_in_strips(const pool_plan *plan, const kernels *k, const costs *c, int vectors)
{
    const fold *f = plan->recipe.methods[0].total.folder.first;
    const td_pool_axis *last = &c->last->windows;
    const int64_t along = c->last->taps, across = plan->recipe.goal.most / td_max(along, 1);
    const double spare =
        floor(vectors * c->lanes / c->channels) - (double)td_min(c->last->span, last->input);
    const double together =
        fmin(floor(spare / (double)last->stride) + 1, floor(c->lanes / c->channels));
    if (!f->tuned || plan->recipe.goal.may_be_empty || along > MOST_PICKS ||
        across > MOST_LISTED_TAPS || together < 1)
        return INFINITY;
    const double picks = picks_for(along) * (pick_cost(k, f->lane, vectors) * shuffle_cost +
                                             (f->op == SUM ? mask_cost : 0));
    return ceil((double)last->output / together) *
           (vectors * c->load * (double)across + picks + store_cost);
}

/* A single sweep may also finish the results, which saves a trip through a buffer. */
void choose_sweeps(pool_plan *plan, const kernels *k)
{
    method *m = plan->recipe.methods;
    const fold *f = m->total.folder.first;
    const goal *g = &plan->recipe.goal;
    const costs c = {f->source == f->lane && f->map == AS_IS ? 1 : converting_load_cost,
                     lanes_of(k, f), (double)plan->tiles.whole.extent[CHANNELS],
                     &plan->axes[LAST_AXIS]};
    for (int d = FIRST_AXIS; d <= LAST_AXIS; d++)
        if (plan->axes[d].windows.adaptive)
            return;
    const bool can_finish =
        !g->may_be_empty && !m->total.lifted &&
        (m->ending == END_UNORDER ||
         (m->ending == END_FACTORS && f->lane == g->target && f->source == f->lane));
    double least =
        steadiness * (cost_by_axes(plan, &c) +
                      (can_finish ? vectors_in(&c, c.last->windows.output) * (1 + store_cost) : 0));
    for (int vectors = 0; vectors <= 2; vectors++) {
        double cost = vectors ? cost_in_strips(plan, k, &c, vectors) : cost_at_once(plan, &c);
        if (cost < least) {
            least = cost;
            plan->at_once = true;
            plan->strip_vectors = vectors;
        }
    }
    plan->strip_picks = picks_for(td_min(c.last->taps, MOST_PICKS));
    plan->finishes = plan->at_once && can_finish;
    if (plan->finishes) {
        m->ending = END_AS_IS;
        m->result = g->target;
    }
}
