/* Planning a reduction: cutting its input into blocks. */
#include "core/util.h"
#include "plugins/cpu/reduce.h"

enum {
    /* Sizes in bytes of lanes. */
    ROW_BYTES = 8 << 10,     /* totals, which stay in L1 while rows are folded into them */
    BLOCK_BYTES = 256 << 10, /* enough to hide the cost of planning a block */
    LIFTED_BYTES = 12 << 10, /* a few copies fit in L1 */

    CACHED_BYTES = 1 << 20, /* of input; prefetching less than this only costs time */

    MOST_ROWS = 128, /* in a block, which bounds the roundings in its sums */
    ROUNDINGS = 62,  /* up to 42 in a block, and one for each doubling of the blocks */
};

/* Memory streams best in long pieces, but there must be enough blocks for threads to share. */
static int64_t row_bytes(const reduce_plan *plan, const td_reduce_geometry *geometry)
{
    enum { ENOUGH_BLOCKS = 8 };
    int64_t rows = 1;
    for (int d = 0; d < geometry->count - 1; d++)
        rows *= geometry->loops[d].reduced ? geometry->loops[d].length : 1;
    const int64_t bytes = plan->input_count * size_of(plan->recipe.goal.source);
    return td_clamp(bytes / ENOUGH_BLOCKS / td_clamp(rows, 1, MOST_ROWS), ROW_BYTES, 4 * ROW_BYTES);
}

/* Takes whole loops from the inside out, while the block and its totals fit. */
static void choose_steps(reduce_plan *plan, const kernels *k, const td_reduce_geometry *geometry)
{
    const pass *total = &plan->recipe.methods[0].total;
    const goal *g = &plan->recipe.goal;
    const bool searches = total->prelude == SEARCH;
    const bool copies = total->lifted && !(plan->masks_rows && total->only_blanks);
    const int size = size_of(searches ? g->source : total->folder.first->lane);
    const int64_t row = (copies ? LIFTED_BYTES / 8 : row_bytes(plan, geometry)) / size;
    const int64_t block = (copies ? LIFTED_BYTES : BLOCK_BYTES) / size;
    const fold *f = total->folder.first;
    const bool rounds_off = is_float(f->lane) && f->op == SUM;
    const int64_t longest_run = rounds_off || searches
                                    ? (int64_t)LONGEST_RUN * k->vector_bytes / size
                                    : BLOCK_BYTES / size_of(f->source);

    int64_t elements = 1, outputs = 1, rows = 1;
    bool cut[2] = {false, false}; /* whether a kept, or a reduced, loop has been */
    for (int d = geometry->count - 1; d >= 0; d--) {
        const td_reduce_loop *axis = &geometry->loops[d];
        bool reduced_outside = false;
        for (int outer = 0; outer < d; outer++)
            reduced_outside |= geometry->loops[outer].reduced;

        int64_t most;
        if (!axis->reduced)
            most = td_min(row / outputs, (reduced_outside ? row : block) / elements);
        else if (elements == 1)
            most = copies ? td_min(block, longest_run) : longest_run;
        else if (elements * size < k->vector_bytes || copies)
            most = block / elements;
        else if (plan->masks_rows)
            most = MOST_ROWS;
        else
            most = td_max(MOST_ROWS / rows,
                          elements * size < ROW_BYTES / 8 && rows == 1 ? block / elements : 1);
        if (searches && g->search == SEARCH_ROWS && axis->reduced && size <= 2)
            most = td_min(most, INT64_C(1) << 8 * size); /* a lane numbers the rows */

        if (searches && d < geometry->count - (g->search == SEARCH_ROWS ? 3 : 2))
            most = 1;

        int64_t step = cut[axis->reduced] ? 1 : even_step(axis->length, most);
        /* This makes every block as well aligned as the first. */
        if (d == geometry->count - 1 && step < axis->length)
            step = td_min(td_round_up(step, MAX_VECTOR), axis->length);
        cut[axis->reduced] |= step < axis->length;
        (axis->reduced ? &plan->chunks : &plan->tiles)->step[d] = step;
        outputs *= axis->reduced ? 1 : step;
        rows *= axis->reduced && elements > 1 ? step : 1;
        elements *= step;
    }
}

/* A search goes along the innermost reduced loop, in blocks that hold one index of any other. Kept
 * and reduced loops alternate, since there is no mask. */
static bool suits_search(const td_reduce_geometry *geometry)
{
    enum { LEAST_TAPS = 8, LEAST_BLOCK = 1024 };
    int axis = geometry->count - 1;
    if (axis >= 0 && !geometry->loops[axis].reduced)
        axis--;
    if (axis < 2)
        return axis >= 0;
    int64_t block = 1;
    for (int d = axis - 1; d < geometry->count; d++)
        block *= geometry->loops[d].length;
    return geometry->loops[axis].length >= LEAST_TAPS && block >= LEAST_BLOCK;
}

static bool is_masked_by_rows(const td_reduce_geometry *geometry)
{
    const int count = geometry->count;
    const td_reduce_loop *loops = geometry->loops;
    return (count == 2 || (count == 3 && !loops[0].reduced)) && loops[count - 2].reduced &&
           !loops[count - 1].reduced && loops[count - 1].mask_stride == 0 &&
           loops[count - 1].length >= MAX_VECTOR / 2;
}

void reduce_plan_init(reduce_plan *plan, const kernels *k, goal g,
                      const td_reduce_geometry *geometry, const td_spec *mask)
{
    *plan = (reduce_plan){.input_count = 1};
    g.masked = mask != NULL;
    g.most = g.positions = geometry->elements_per_output;
    g.may_be_empty = has_absent(&g) || g.most == 0;
    g.roundings = ROUNDINGS;
    if (!has_absent(&g) && !g.last && g.source != BOOL && suits_search(geometry))
        g.search = geometry->loops[geometry->count - 1].reduced ? SEARCH_RUNS : SEARCH_ROWS;
    plan->masks_rows = g.masked && !g.skip_nan && is_masked_by_rows(geometry);
    recipe_init(&plan->recipe, k, &g);
    if (mask) {
        plan->mask_type = (element)mask->dtype;
        plan->mask_count = td_shape_elements(&mask->shape);
    }

    plan->tiles.whole.rank = plan->chunks.whole.rank = geometry->count;
    int64_t outputs = 1, positions = 1;
    for (int d = geometry->count - 1; d >= 0; d--) {
        const td_reduce_loop *axis = &geometry->loops[d];
        plan->reduced[d] = axis->reduced;
        plan->mask_stride[d] = axis->mask_stride;
        plan->input_stride[d] = plan->input_count;
        plan->position_stride[d] = axis->reduced ? positions : 0;
        plan->output_stride[d] = axis->reduced ? 0 : outputs;
        plan->tiles.whole.extent[d] = axis->reduced ? 1 : axis->length;
        plan->chunks.whole.extent[d] = axis->reduced ? axis->length : 1;
        plan->tiles.step[d] = plan->chunks.step[d] = 1;
        plan->input_count *= axis->length;
        *(axis->reduced ? &positions : &outputs) *= axis->length;
    }
    plan->streams = plan->input_count > CACHED_BYTES / size_of(g.source);
    choose_steps(plan, k, geometry);
    plan->tile_count = tile_count(&plan->tiles);
    plan->chunk_count = tile_count(&plan->chunks);
    plan->seconds = recipe_cost(&plan->recipe, k, (double)plan->input_count, (double)outputs);
}
