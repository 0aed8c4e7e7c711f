#include "plugins/cpu/lift.h"
#include "plugins/cpu/pool_tile.h"
#include "plugins/cpu/tape.h"

static void locate_input(const pool_tile *t, bool at_once, int lanes, stage *s, region *r)
{
    const pool_plan *plan = t->plan;
    const int size = size_of(plan->recipe.goal.source);
    r->box.rank = POOL_RANK;
    int64_t row = 1; /* the contiguous elements that the first sweep finds */
    const int first = first_swept(plan);
    for (int d = 0; d < POOL_RANK; d++) {
        const reach covered = reach_of(t, d);
        const int64_t length = plan->axes[d].windows.input;
        s->origin[d] = td_clamp(covered.begin, 0, length);
        r->box.extent[d] = td_clamp(covered.end, 0, length) - s->origin[d];
        r->values.stride[d] = plan->input_stride[d];
        if (d > first && d >= LAST_AXIS)
            row = (r->box.extent[d] == length ? row : 1) * r->box.extent[d];
    }
    const bool is_empty = box_count(&r->box) == 0;
    r->first_position = is_empty ? 0 : offset_of(POOL_RANK, s->origin, plan->input_stride);
    r->position_stride = plan->input_stride;
    r->values.data = (char *)t->input + r->first_position * size;
    const int64_t beyond =
        plan->input_count - r->first_position - box_span(&r->box, plan->input_stride);
    if (at_once)
        row = r->box.extent[CHANNELS] * (plan->strip_vectors ? r->box.extent[LAST_AXIS] : 1);
    r->needs_slack =
        beyond < SLACK / size && row < lanes * (at_once && plan->strip_vectors == 2 ? 2 : 1);
    s->box = r->box;
}

static void *fold_tile(tile *base, const pass *p, const void *centre, bool final)
{
    (void)centre;
    const pool_tile *t = TD_CONTAINER_OF(base, pool_tile, tile);
    worker *w = base->worker;
    void *totals = final ? NULL : scratch_take(w, base->count, p->folder.first->lane);
    const scratch_mark mark = w->top;

    const bool at_once = t->plan->at_once && p == &t->plan->recipe.methods[0].total;
    stage s;
    region r;
    locate_input(t, at_once, lanes_of(w->kernels, p->folder.first), &s, &r);
    s.view = lift(w, &t->plan->recipe.goal, p, &r);
    const memo_key key = {p, r.needs_slack ? ~shape_of(t) : shape_of(t)};
    if (!tape_replay(w, key, s.view.data, final ? base->place : totals)) {
        const view target = final ? strided_view(&base->box, base->place, base->tensor_stride)
                                  : dense_view(&base->box, totals);
        folder first = p->folder;
        first.streams = t->plan->streams && !p->lifted;
        s.folder = &first;
        if (at_once)
            sweep_whole_windows(t, &s, &target);
        else
            sweep_axes(t, &s, &target);
        tape_finish(w);
    }
    scratch_release(w, mark);
    return totals;
}

static void pool_tiles(worker *w, const void *context, int64_t first, int64_t count)
{
    pool_tile t = *(const pool_tile *)context;
    t.tile.worker = w;
    evaluate_tiles(&t.tile, first, count);
}

void pool_run(session *s, const pool_plan *plan, const void *input, void *output)
{
    const pool_tile first = {
        {NULL, &plan->recipe, &plan->tiles, output, plan->output_stride, fold_tile, table_of},
        plan,
        input};
    run_tasks(s, plan->tile_count, plan->seconds, pool_tiles, &first);
}
