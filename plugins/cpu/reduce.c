#include "plugins/cpu/reduce.h"

#include <fenv.h>
#include <stdatomic.h>

#include "core/util.h"
#include "plugins/cpu/convert.h"
#include "plugins/cpu/evaluate.h"
#include "plugins/cpu/masked_rows.h"
#include "plugins/cpu/search.h"
#include "plugins/cpu/tape.h"

enum {
    /* With fewer tiles than this, threads share the chunks of each instead. */
    ENOUGH_TILES = 32,
    MOST_PARTS = 64,
};

typedef struct reduction {
    const reduce_plan *plan;
    const char *input;
    const char *mask; /* bytes */
    char *output;
    bool shares_chunks;
} reduction;

typedef struct reduce_tile {
    tile tile;
    const reduction *reduction;
} reduce_tile;

/* One pass over one tile. */
typedef struct trip {
    const reduce_tile *tile;
    const pass *pass;
    const void *centre;
    bool gives_results;
} trip;

/* Returns a number that is equal for blocks of equal shape. */
static int64_t locate_block(const trip *t, int64_t chunk, region *r)
{
    const reduction *job = t->tile->reduction;
    const reduce_plan *plan = job->plan;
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
    r->values.data = (char *)job->input + offset * size;
    r->mask.data =
        job->mask ? (char *)job->mask + offset_of(rank, origin, plan->mask_stride) : NULL;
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

static void sweep_block(worker *w, const trip *t, const box *b, const view *source, memo_key key,
                        void *totals)
{
    if (tape_replay(w, key, source->data, totals))
        return;
    folder first = t->pass->folder;
    first.streams = t->tile->reduction->plan->streams && !t->pass->lifted;
    const folder later = later_folder(&first);
    sweep s = {&first, *b, *source};
    for (bool last = false; !last; s.folder = &later, s.source = s.target) {
        const int axis = next_axis(t->tile->reduction->plan, &s.box);
        s.taps = axis < 0 ? 1 : s.box.extent[axis];
        s.tap_stride = axis < 0 ? 0 : s.source.stride[axis];
        if (axis >= 0)
            s.box.extent[axis] = 1;
        const int64_t count = box_count(&s.box);
        last = count == t->tile->tile.count;
        s.target = dense_view(&s.box, last ? totals : sweep_scratch(w, &later, count));
        sweep_run(w, &s);
    }
    tape_finish(w);
}

/* The winners along one axis get keys, and the others are folded by these. */
static void search_and_sweep(worker *w, const trip *t, const region *r, memo_key key, void *totals)
{
    const goal *g = &t->tile->reduction->plan->recipe.goal;
    box winners = r->box;
    winners.extent[g->search.axis] = 1;
    const int64_t count = box_count(&winners);
    if (t->gives_results) {
        search_taps(w, g, t->pass, r, key.shape, totals);
    } else if (count == t->tile->tile.count) {
        search_keys(w, g, t->pass, r, key.shape, totals);
    } else {
        const view keys = dense_view(&winners, scratch_take(w, count, t->pass->folder.first->lane));
        search_keys(w, g, t->pass, r, key.shape, keys.data);
        sweep_block(w, t, &winners, &keys, key, totals);
    }
}

static void fold_block(worker *w, const trip *t, int64_t chunk, void *totals)
{
    checkpoint(w);
    const scratch_mark mark = w->top;
    region r;
    const memo_key key = {t->pass, locate_block(t, chunk, &r)};
    const reduce_plan *plan = t->tile->reduction->plan;
    const goal *g = &plan->recipe.goal;
    if (t->pass->prelude == SEARCH) {
        search_and_sweep(w, t, &r, key, totals);
    } else if (plan->masks_rows &&
               can_skip_rows(w->kernels, t->pass, r.box.extent[r.box.rank - 1])) {
        fold_kept_rows(w, t->pass, &r, totals);
    } else {
        const view source = lift(w, g, t->pass, &r);
        sweep_block(w, t, &r.box, &source, key, totals);
    }
    scratch_release(w, mark);
}

/* Pairwise, so that roundings grow with the logarithm of the length. */
static void fold_chunks(worker *w, const trip *t, int64_t first, int64_t count, void *totals)
{
    if (count == 1) {
        fold_block(w, t, first, totals);
        return;
    }
    fold_chunks(w, t, first, count / 2, totals);
    const scratch_mark mark = w->top;
    void *others = scratch_take(w, t->tile->tile.count, t->pass->folder.first->lane);
    fold_chunks(w, t, first + count / 2, count - count / 2, others);
    accumulate_row(w, &t->pass->folder, totals, others, t->tile->tile.count);
    scratch_release(w, mark);
}

/* A trip whose chunks are divided into parts, for threads to share. */
typedef struct shared_trip {
    trip trip;
    int64_t part_count;
    void *totals[MOST_PARTS];
    _Atomic int *raised; /* floating-point flags, which belong to the thread that raises them */
} shared_trip;

static void fold_parts(worker *w, const void *context, int64_t first, int64_t count)
{
    enum { WATCHABLE = FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW };
    const shared_trip *shared = context;
    const int64_t chunks = shared->trip.tile->reduction->plan->chunk_count;
    const int64_t each = chunks / shared->part_count, extra = chunks % shared->part_count;
    if (fetestexcept(WATCHABLE))
        feclearexcept(WATCHABLE);
    for (int64_t part = first; part < first + count; part++)
        fold_chunks(w, &shared->trip, part * each + td_min(part, extra), each + (part < extra),
                    shared->totals[part]);
    atomic_fetch_or(shared->raised, fetestexcept(WATCHABLE));
}

static void share_chunks(worker *w, const trip *t, void *totals)
{
    const scratch_mark mark = w->top;
    const reduce_plan *plan = t->tile->reduction->plan;
    const int64_t count = t->tile->tile.count;
    _Atomic int raised = fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
    shared_trip shared = {*t, td_min(plan->chunk_count, MOST_PARTS), {totals}, &raised};
    for (int64_t part = 1; part < shared.part_count; part++)
        shared.totals[part] = scratch_take(w, count, t->pass->folder.first->lane);

    run_tasks(w->session, shared.part_count, plan->seconds / (double)plan->tile_count, fold_parts,
              &shared);
    checkpoint(w);
    if (raised)
        feraiseexcept(raised);

    for (int64_t gap = 1; gap < shared.part_count; gap *= 2)
        for (int64_t part = 0; part + gap < shared.part_count; part += 2 * gap)
            accumulate_row(w, &t->pass->folder, shared.totals[part], shared.totals[part + gap],
                           count);
    scratch_release(w, mark);
}

static void *fold_tile(tile *base, const pass *p, const void *centre, bool final)
{
    const reduce_tile *t = TD_CONTAINER_OF(base, reduce_tile, tile);
    const int64_t chunks = t->reduction->plan->chunk_count;
    const trip journey = {t, p, centre, final && chunks == 1};
    if (journey.gives_results) {
        fold_block(base->worker, &journey, 0, base->output);
        return NULL;
    }
    const element lane = p->folder.first->lane;
    void *totals = scratch_take(base->worker, base->count, lane);
    if (chunks == 0)
        sweep_identity(base->worker, &p->folder, totals, base->count);
    else if (t->reduction->shares_chunks)
        share_chunks(base->worker, &journey, totals);
    else
        fold_chunks(base->worker, &journey, 0, chunks, totals);
    return totals;
}

static void reduce_tiles(worker *w, const void *context, int64_t first, int64_t count)
{
    const reduction *job = context;
    const reduce_plan *plan = job->plan;
    reduce_tile t;
    t.tile = (tile){w, &plan->recipe, &plan->tiles, job->output, plan->output_stride, fold_tile};
    t.reduction = job;
    evaluate_tiles(&t.tile, first, count);
}

/* Runs on one thread, which holds whatever the others share. */
static void lead(worker *w, const void *context, int64_t first, int64_t count)
{
    reduction job = *(const reduction *)context;
    const reduce_plan *plan = job.plan;
    if (job.mask && size_of(plan->mask_type) > 1) {
        char *flags = scratch_take(w, plan->mask_count, BOOL);
        convert(w->kernels, BOOL, flags, plan->mask_type, job.mask, plan->mask_count);
        job.mask = flags;
    }
    if (job.shares_chunks)
        reduce_tiles(w, &job, first, count);
    else
        run_tasks(w->session, count, plan->seconds, reduce_tiles, &job);
}

void reduce_run(session *s, const reduce_plan *plan, const void *input, const void *mask,
                void *output)
{
    const reduction job = {plan, input, mask, output,
                           plan->tile_count < ENOUGH_TILES && plan->chunk_count > plan->tile_count};
    run_tasks(s, plan->tile_count, 0, lead, &job);
}
