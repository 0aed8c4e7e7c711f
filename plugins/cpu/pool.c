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

/* Writes the keys of the box's axes from d inwards, and returns their end. */
static char *key_axes(const pool_tile *t, const box *b, int d, keyed_rows job, char *keys)
{
    const int64_t *stride = t->plan->input_stride;
    if (d < b->rank) {
        for (int64_t i = 0; i < b->extent[d]; i++, job.first += stride[d])
            keys = key_axes(t, b, d + 1, job, keys);
        return keys;
    }
    t->tile.worker->kernels->key_rows(&job, keys);
    return keys + job.rows * job.width * (size_of(job.type) == 8 ? 16 : 8);
}

/* Does what lifting would, in one step, since a position is the offset of its value. */
static view keys_of(const pool_tile *t, const pass *p, const region *r)
{
    const pool_plan *plan = t->plan;
    const goal *g = &plan->recipe.goal;
    keyed_rows job = {g->source, g->skip_nan, t->input, plan->input_count, r->first_position, 1, 1};
    box outer = r->box;
    while (outer.rank > 0 && job.width == plan->input_stride[outer.rank - 1])
        job.width *= outer.extent[--outer.rank];
    if (outer.rank > 0) {
        job.rows = outer.extent[--outer.rank];
        job.row_step = plan->input_stride[outer.rank];
    }
    char *keys = scratch_take(t->tile.worker, box_count(&r->box), p->folder.first->lane);
    key_axes(t, &outer, 0, job, keys);
    return dense_view(&r->box, keys);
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
    const goal *g = &t->plan->recipe.goal;
    const bool in_one_step =
        p->prelude == KEY && size_of(p->carrier) == td_max(size_of(g->source), 4);
    s.view = in_one_step ? keys_of(t, p, &r) : lift(w, g, p, &r);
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
