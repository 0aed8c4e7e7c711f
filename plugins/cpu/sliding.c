/* Long windows that overlap, folded so that they share their parts. */
#include "core/util.h"
#include "plugins/cpu/nest.h"
#include "plugins/cpu/tape.h"

enum { MOST_STAGE_TAPS = 8 };

void fold_in_stacks(worker *w, nest n, const td_window *windows, int64_t count, int64_t step)
{
    const int lanes = lanes_of(w->kernels, n.folder->first);
    if (n.width < lanes) {
        n.loops[n.depth++] = (loop){count, 0, step};
        nest staged = n;
        staged.width = lanes;
        write_to_scratch(w, &staged, lanes);
        staged.depth--;
        fold_in_stacks(w, staged, windows, count, staged.loops[staged.depth].target);
        deliver(w, n, &staged);
        return;
    }
    n.taps = 1; /* unused, but none would mean no source */
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && windows[end].first <= windows[first].first + windows[first].taps)
            end++;
        const fold_job job = {.stacked = {windows + first, end - first, step * lane_size(&n)}};
        call_kernel(w, &n, n.folder->first->stacks, job);
        n.target += job.stacked.count * job.stacked.step;
    }
}

/* Taps that are a vector or more apart turn each row into a matrix, whose columns are stacks. */
static void fold_rows_as_stacks(worker *w, const nest *n)
{
    const int64_t whole = n->width / n->tap_step, rest = n->width % n->tap_step;
    td_window *windows = tape_constant(w, (whole + 1) * (int64_t)sizeof *windows);
    for (int64_t i = 0; i <= whole; i++)
        windows[i] = (td_window){i, n->taps};

    nest columns = *n;
    columns.width = rest;
    if (rest > 0)
        fold_in_stacks(w, columns, windows, whole + 1, n->tap_step);
    columns.source += rest * source_size(n);
    columns.target += rest * lane_size(n);
    columns.width = n->tap_step - rest;
    fold_in_stacks(w, columns, windows, whole, n->tap_step);
}

int64_t best_stage(const nest *n)
{
    enum { STORE_COST = 2 };
    if (n->taps < MANY_TAPS || n->tap_step >= n->width)
        return 1;
    int64_t best = 1;
    double least = (double)n->taps;
    for (int64_t stage = 2; stage <= MOST_STAGE_TAPS; stage++) {
        const int64_t rest = n->taps % stage, shared = n->taps / stage;
        const double growth = 1 + (double)((n->taps - stage) * n->tap_step) / (double)n->width;
        const int64_t rest_cost = rest == 0 ? 0 : (is_idempotent(n) ? 1 : rest) + 1 + STORE_COST;
        const double cost = growth * (double)(stage + STORE_COST) + (double)(shared + rest_cost);
        if (cost < least) {
            least = cost;
            best = stage;
        }
    }
    return best;
}

void fold_in_stages(worker *w, const nest *n, int64_t stage)
{
    const folder later = later_folder(n->folder);
    nest early = *n, late = *n, rest = *n;
    early.taps = stage;
    early.width += (n->taps - stage) * n->tap_step;
    write_to_scratch(w, &early, early.width);
    fold_directly(w, early);

    read_from(&late, &early, &later);
    late.taps /= stage;
    late.tap_step *= stage;
    if (late.taps > MOST_TAPS && later.first->stacks &&
        late.tap_step >= lanes_of(w->kernels, later.first))
        fold_rows_as_stacks(w, &late);
    else
        run_nest(w, late);

    rest.accumulate = true;
    rest.taps = n->taps % stage;
    if (rest.taps == 0)
        return;
    int64_t first_tap = n->taps - rest.taps;
    if (is_idempotent(n)) {
        read_from(&rest, &early, &later);
        rest.taps = 1;
        first_tap = n->taps - stage;
    }
    rest.source += first_tap * n->tap_step * source_size(&rest);
    fold_directly(w, rest);
}
