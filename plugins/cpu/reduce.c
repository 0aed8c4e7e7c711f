/* Running a reduction: adding up the chunks of each tile, and sharing them between threads. */
#include <fenv.h>
#include <stdatomic.h>

#include "core/util.h"
#include "plugins/cpu/convert.h"
#include "plugins/cpu/reduce_block.h"

enum { MOST_PARTS = 64 };

/* With few tiles, threads share the chunks of each instead. */
static bool shares_chunks(const reduce_plan *plan)
{
    enum { ENOUGH_TILES = 32 };
    return plan->tile_count < ENOUGH_TILES && plan->chunk_count > plan->tile_count;
}

static void take_totals(worker *w, const trip *t, void **totals)
{
    for (int i = 0; i < t->pass_count; i++)
        totals[i] = scratch_take(w, t->tile->tile.count, t->passes[i]->folder.first->lane);
}

static void add_totals(const worker *w, const trip *t, void *const *totals, void *const *others)
{
    for (int i = 0; i < t->pass_count; i++)
        accumulate_row(w, &t->passes[i]->folder, totals[i], others[i], t->tile->tile.count);
}

/* Pairwise, so that roundings grow with the logarithm of the length. */
static void fold_chunks(worker *w, const trip *t, int64_t first, int64_t count, void *const *totals)
{
    if (count == 1) {
        fold_block(w, t, first, totals);
        return;
    }
    fold_chunks(w, t, first, count / 2, totals);
    const scratch_mark mark = w->top;
    void *others[MOST_PASSES];
    take_totals(w, t, others);
    fold_chunks(w, t, first + count / 2, count - count / 2, others);
    add_totals(w, t, totals, others);
    scratch_release(w, mark);
}

/* A trip whose chunks are divided into parts, for threads to share. */
typedef struct shared_trip {
    const trip *trip;
    int64_t part_count;
    void *(*totals)[MOST_PASSES];
    _Atomic int *raised; /* floating-point flags, which belong to the thread that raises them */
} shared_trip;

static void fold_parts(worker *w, const void *context, int64_t first, int64_t count)
{
    const shared_trip *shared = context;
    const int64_t chunks = shared->trip->tile->plan->chunk_count;
    const int64_t each = chunks / shared->part_count, extra = chunks % shared->part_count;
    const int watched = shared->trip->tile->tile.watched;
    if (watched && fetestexcept(watched))
        feclearexcept(watched);
    for (int64_t part = first; part < first + count; part++)
        fold_chunks(w, shared->trip, part * each + td_min(part, extra), each + (part < extra),
                    shared->totals[part]);
    if (watched)
        atomic_fetch_or(shared->raised, fetestexcept(watched));
}

static void share_chunks(worker *w, const trip *t, void *const *totals)
{
    const scratch_mark mark = w->top;
    const reduce_plan *plan = t->tile->plan;
    _Atomic int raised = t->tile->tile.watched ? fetestexcept(t->tile->tile.watched) : 0;
    void *parts[MOST_PARTS][MOST_PASSES];
    const shared_trip shared = {t, td_min(plan->chunk_count, MOST_PARTS), parts, &raised};
    for (int i = 0; i < t->pass_count; i++)
        parts[0][i] = totals[i];
    for (int64_t part = 1; part < shared.part_count; part++)
        take_totals(w, t, parts[part]);

    run_tasks(w->session, shared.part_count, plan->seconds / (double)plan->tile_count, fold_parts,
              &shared);
    checkpoint(w);
    if (raised)
        feraiseexcept(raised);

    for (int64_t gap = 1; gap < shared.part_count; gap *= 2)
        for (int64_t part = 0; part + gap < shared.part_count; part += 2 * gap)
            add_totals(w, t, parts[part], parts[part + gap]);
    scratch_release(w, mark);
}

static void fold_together(tile *base, const pass *const *passes, int count, const void *centre,
                          void **totals)
{
    const trip t = {TD_CONTAINER_OF(base, reduce_tile, tile), passes, count, centre};
    const reduce_plan *plan = t.tile->plan;
    take_totals(base->worker, &t, totals);
    if (plan->chunk_count == 0)
        for (int i = 0; i < count; i++)
            sweep_identity(base->worker, &passes[i]->folder, totals[i], base->count);
    else if (shares_chunks(plan))
        share_chunks(base->worker, &t, totals);
    else
        fold_chunks(base->worker, &t, 0, plan->chunk_count, totals);
}

static void *fold_tile(tile *base, const pass *p, const void *centre, bool final)
{
    const reduce_tile *t = TD_CONTAINER_OF(base, reduce_tile, tile);
    void *totals = NULL;
    if (final && t->plan->chunk_count == 1)
        fold_block(base->worker, &(trip){t, &p, 1, centre, true}, 0, &base->output);
    else
        fold_together(base, &p, 1, centre, &totals);
    return totals;
}

static void reduce_tiles(worker *w, const void *context, int64_t first, int64_t count)
{
    reduce_tile t = *(const reduce_tile *)context;
    t.tile.worker = w;
    evaluate_tiles(&t.tile, first, count);
}

/* Runs on one thread, which holds whatever the others share. */
static void lead(worker *w, const void *context, int64_t first, int64_t count)
{
    reduce_tile t = *(const reduce_tile *)context;
    const reduce_plan *plan = t.plan;
    if (t.mask && size_of(plan->mask_type) > 1) {
        char *flags = scratch_take(w, plan->mask_count, BOOL);
        convert(w->kernels, BOOL, flags, plan->mask_type, t.mask, plan->mask_count);
        t.mask = flags;
    }
    if (shares_chunks(plan))
        reduce_tiles(w, &t, first, count);
    else
        run_tasks(w->session, count, plan->seconds, reduce_tiles, &t);
}

void reduce_run(session *s, const reduce_plan *plan, const void *input, const void *mask,
                void *output)
{
    const reduce_tile first = {{NULL, &plan->recipe, &plan->tiles, output, plan->output_stride,
                                fold_tile, .fold_together = fold_together},
                               plan,
                               input,
                               mask};
    run_tasks(s, plan->tile_count, 0, lead, &first);
}
