/* Estimating a pooling's time, which max-work holds a request to. Sums run over all the tiles, so
 * that what several of them do again is counted each time. */
#include <math.h>

#include "core/util.h"
#include "plugins/cpu/pool.h"

static double tiles_along(const pool_plan *plan, int d)
{
    return (double)td_ceil_div(plan->axes[d].windows.output, plan->tiles.step[d]);
}

/* The elements along an axis that tiles cover. One that lies in the padding covers none. */
static double covered_along(const pool_plan *plan, int d)
{
    const pool_axis *axis = &plan->axes[d];
    const td_pool_axis *a = &axis->windows;
    const double step = (double)plan->tiles.step[d];
    const double sharers = 1 + (a->adaptive ? (double)axis->overlap / step
                                            : (double)axis->span / (double)a->stride / step);
    return fmin(tiles_along(plan, d) * (double)inputs_under(axis, plan->tiles.step[d]),
                (double)a->input * sharers);
}

static double loads_along(const pool_axis *axis, double covered)
{
    const double outputs = (double)axis->windows.output;
    if (axis->stacked)
        return 3 * (covered + outputs);
    return fmin(outputs * (double)axis->taps,
                outputs + (double)axis->windows.input * (double)axis->overlap);
}

static double loads_of(const pool_plan *plan)
{
    double covered = 1;
    for (int d = 0; d < POOL_RANK; d++)
        covered *= fmax(covered_along(plan, d), 1);
    double loads = 0, elements = covered;
    for (int turn = 0; turn < TD_MAX_SPATIAL; turn++) {
        const pool_axis *axis = &plan->axes[plan->order[turn]];
        const double along = fmax(covered_along(plan, plan->order[turn]), 1);
        loads += axis->active ? elements / along * loads_along(axis, along) : 0;
        elements *= (double)axis->windows.output / along;
    }
    return fmax(loads / 2,
                plan->recipe.methods[0].total.lifted ? covered : (double)plan->input_count);
}

/* Each run of alike windows in a tile has a sweep and a divisor of its own. A few are taped, and
 * stacks take only a list of them. */
static double sweeps_of(const pool_plan *plan)
{
    enum { FEW_WINDOWS = 32, LISTED_PER_SWEEP = 10 };
    double by_axes = 0, at_once = 1;
    for (int d = 0; d < POOL_RANK; d++) {
        const pool_axis *axis = &plan->axes[d];
        const td_pool_axis *a = &axis->windows;
        const double tiles = tiles_along(plan, d);
        double runs = (double)(a->output - (axis->whole_to - axis->whole_from));
        const double kinds = a->adaptive ? runs : fmin(runs, 3 * (double)a->kernel + tiles);
        runs = !axis->stacked
                   ? kinds
                   : runs / LISTED_PER_SWEEP + (plan->recipe.methods[0].divides ? kinds : 0);
        by_axes += runs > FEW_WINDOWS ? runs * (double)plan->tile_count / tiles : 0;
        at_once *= kinds + tiles;
    }
    return plan->at_once && by_axes > 0 ? at_once : by_axes;
}

double pool_seconds(const pool_plan *plan, const kernels *k)
{
    const double seconds_per_sweep = 100e-9;
    return recipe_cost(&plan->recipe, k, loads_of(plan), (double)box_count(&plan->tiles.whole)) +
           sweeps_of(plan) * seconds_per_sweep;
}
