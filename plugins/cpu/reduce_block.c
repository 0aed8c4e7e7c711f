#include "plugins/cpu/reduce_block.h"

#include "core/util.h"
#include "plugins/cpu/masked_rows.h"
#include "plugins/cpu/search.h"
#include "plugins/cpu/tape.h"

/* Returns a number that is equal for blocks of equal shape. */
static int64_t locate_block(const trip *t, int64_t chunk, region *r)
{
    const reduce_plan *plan = t->tile->plan;
    const int size = size_of(plan->recipe.goal.source);
    int64_t origin[TD_MAX_RANK];
    locate_tile(&plan->chunks, chunk, origin, &r->box);
    const int rank = r->box.rank;
    const int64_t shape =
        short_axes(&plan->chunks, &r->box) | short_axes(&plan->tiles, &t->tile->tile.box);

    r->centre = dense_view(&t->tile->tile.box, (void *)t->centre);
    for (int d = 0; d < rank; d++) {
        origin[d] += t->tile->tile.origin[d];
        r->box.extent[d] *= t->tile->tile.box.extent[d];
        r->values.stride[d] = plan->input_stride[d];
        r->mask.stride[d] = plan->mask_stride[d];
        r->centre.stride[d] *= !plan->reduced[d];
    }
    const int64_t offset = offset_of(rank, origin, plan->input_stride);
    r->values.data = (char *)t->tile->input + offset * size;
    r->mask.data =
        t->tile->mask ? (char *)t->tile->mask + offset_of(rank, origin, plan->mask_stride) : NULL;
    r->position_stride = plan->position_stride;
    r->first_position = offset_of(rank, origin, plan->position_stride);

    const int64_t beyond = plan->input_count - offset - box_span(&r->box, plan->input_stride);
    const bool has_long_rows = rank > 0 && r->box.extent[rank - 1] * size >= 2 * MAX_VECTOR;
    r->needs_slack = beyond < SLACK / size && !has_long_rows;
    return r->needs_slack ? ~shape : shape;
}

/* Folding rows costs less than folding runs, so an outer loop goes first if it shrinks the block
 * enough. Returns -1 when nothing is left to fold. */
static int next_axis(const reduce_plan *plan, const box *b)
{
    enum { WORTHWHILE_ROWS = 4 };
    int longest = -1;
    for (int d = 0; d < b->rank; d++) {
        const bool rows_found = longest >= 0 && b->extent[longest] >= WORTHWHILE_ROWS;
        if (plan->reduced[d] && b->extent[d] > (longest < 0 ? 1 : b->extent[longest]) &&
            !(d == b->rank - 1 && rows_found))
            longest = d;
    }
    return longest;
}

/* Folds the box's reduced loops. The key's owner is the pass. */
static void sweep_block(worker *w, const reduce_plan *plan, const box *b, const view *source,
                        memo_key key, void *totals)
{
    if (tape_replay(w, key, source->data, totals))
        return;
    const pass *p = key.owner;
    folder first = p->folder;
    first.streams = plan->streams && !p->lifted && p->prelude != SEARCH;
    const folder later = later_folder(&first);
    sweep s = {&first, *b, *source};
    for (bool last = false; !last; s.folder = &later, s.source = s.target) {
        const int axis = next_axis(plan, &s.box);
        s.taps = axis < 0 ? 1 : s.box.extent[axis];
        s.tap_stride = axis < 0 ? 0 : s.source.stride[axis];
        if (axis >= 0)
            s.box.extent[axis] = 1;
        last = next_axis(plan, &s.box) < 0;
        s.target = dense_view(&s.box, last ? totals : sweep_scratch(w, &later, box_count(&s.box)));
        sweep_run(w, &s);
    }
    tape_finish(w);
}

/* Cuts the end off a block that needs slack, so that only that end is copied. Returns the loop that
 * it cut, or -1 if copying all of the block costs less. */
static int cut_end(const region *r, int size, box *head, region *end)
{
    enum { WORTH_CUTTING = 16 << 10 };
    if (!r->needs_slack || box_count(&r->box) * size < WORTH_CUTTING)
        return -1;
    int d = 0;
    while (r->box.extent[d] == 1)
        d++;
    const int64_t step = r->values.stride[d] * size;
    *head = r->box;
    *end = *r;
    end->box.extent[d] = td_ceil_div(SLACK, step);
    head->extent[d] -= end->box.extent[d];
    end->values.data += head->extent[d] * step;
    return d;
}

/* `outputs` counts the block's. */
static void lift_and_sweep(worker *w, const reduce_plan *plan, const region *r, int64_t outputs,
                           memo_key key, char *totals)
{
    enum { NEXT_PIECE = 1 << TD_MAX_RANK }; /* above the bits of a shape */
    const pass *p = key.owner;
    const goal *g = &plan->recipe.goal;
    box head;
    region end;
    const int d = p->lifted ? -1 : cut_end(r, size_of(g->source), &head, &end);
    if (d < 0) {
        const view source = lift(w, g, p, r);
        sweep_block(w, plan, &r->box, &source, key, totals);
        return;
    }
    sweep_block(w, plan, &head, &r->values, key, totals);
    key.shape -= NEXT_PIECE;
    const element lane = p->folder.first->lane;
    if (plan->reduced[d]) {
        char *others = scratch_take(w, outputs, lane);
        lift_and_sweep(w, plan, &end, outputs, key, others);
        accumulate_row(w, &p->folder, totals, others, outputs);
    } else {
        const int64_t done = outputs / r->box.extent[d] * head.extent[d];
        lift_and_sweep(w, plan, &end, outputs - done, key, totals + done * size_of(lane));
    }
}

/* The winners along one loop get keys, by which the other loops are folded. */
static void search_and_sweep(worker *w, const trip *t, const region *r, memo_key key, void *totals)
{
    const pass *p = key.owner;
    const goal *g = &t->tile->plan->recipe.goal;
    box winners = r->box;
    winners.extent[g->search.axis] = 1;
    const int64_t count = box_count(&winners);
    if (t->gives_results) {
        search_taps(w, g, p, r, key.shape, totals);
    } else if (count == t->tile->tile.count) {
        search_keys(w, g, p, r, key.shape, totals);
    } else {
        const view keys = dense_view(&winners, scratch_take(w, count, p->folder.first->lane));
        search_keys(w, g, p, r, key.shape, keys.data);
        sweep_block(w, t->tile->plan, &winners, &keys, key, totals);
    }
}

void fold_block(worker *w, const trip *t, int64_t chunk, void *const *totals)
{
    checkpoint(w);
    const scratch_mark mark = w->top;
    const reduce_plan *plan = t->tile->plan;
    region r;
    const int64_t shape = locate_block(t, chunk, &r);
    for (int i = 0; i < t->pass_count; i++) {
        const pass *p = t->passes[i];
        if (p->prelude == SEARCH)
            search_and_sweep(w, t, &r, (memo_key){p, shape}, totals[i]);
        else if (plan->masks_rows && can_skip_rows(w->kernels, p, r.box.extent[r.box.rank - 1]))
            fold_kept_rows(w, p, &r, totals[i]);
        else
            lift_and_sweep(w, plan, &r, t->tile->tile.count, (memo_key){p, shape}, totals[i]);
        scratch_release(w, mark);
    }
}
