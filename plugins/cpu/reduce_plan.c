/* Planning a reduction: cutting its input into blocks. */
#include "core/util.h"
#include "plugins/cpu/reduce.h"

enum {
    /* Sizes in bytes of lanes. */
    ROW_BYTES = 8 << 10,     /* totals, which stay in L1 while rows are folded into them */
    BLOCK_BYTES = 256 << 10, /* enough to hide the cost of planning a block */
    LIFTED_BYTES = 32 << 10, /* a copy is still near when it is folded */

    CACHED_BYTES = 1 << 20, /* of input; prefetching less than this only costs time */

    MOST_ROWS = 128, /* in a block, which bounds the roundings in its sums */
    ROUNDINGS = 62,  /* up to 42 in a block, and one for each doubling of the blocks */
};

static const double seconds_per_winner = 1.5e-9; /* of a search */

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

static int64_t longest_run(const kernels *k, int size)
{
    return (int64_t)LONGEST_RUN * k->vector_bytes / size;
}

/* Gives loop d a step of about `most` at most, and returns it. */
static int64_t set_step(reduce_plan *plan, const td_reduce_geometry *geometry, int d, int64_t most)
{
    const td_reduce_loop *axis = &geometry->loops[d];
    int64_t step = even_step(axis->length, most);
    /* This makes every block as well aligned as the first. */
    if (d == geometry->count - 1 && step < axis->length)
        step = td_min(td_round_up(step, MAX_VECTOR), axis->length);
    (axis->reduced ? &plan->chunks : &plan->tiles)->step[d] = step;
    return step;
}

/* Takes whole loops from the inside out, while the block and its totals fit. */
static void choose_steps(reduce_plan *plan, const kernels *k, const td_reduce_geometry *geometry)
{
    const pass *total = &plan->recipe.methods[0].total;
    const fold *f = total->folder.first;
    const bool copies = total->lifted && !(plan->masks_rows && total->only_blanks);
    const int size = size_of(f->lane);
    const int64_t row = (copies ? LIFTED_BYTES / 8 : row_bytes(plan, geometry)) / size;
    const int64_t block = (copies ? LIFTED_BYTES : BLOCK_BYTES) / size;
    const bool rounds_off = is_float(f->lane) && f->op == SUM;
    const int64_t run = rounds_off ? longest_run(k, size) : BLOCK_BYTES / size_of(f->source);
    const bool rereads = passes_in(&plan->recipe) > 1;

    int64_t elements = 1, outputs = 1, rows = 1;
    bool cut[2] = {false, false}; /* whether a kept, or a reduced, loop has been */
    for (int d = geometry->count - 1; d >= 0; d--) {
        const td_reduce_loop *axis = &geometry->loops[d];
        bool reduced_outside = false;
        for (int outer = 0; outer < d; outer++)
            reduced_outside |= geometry->loops[outer].reduced;

        int64_t most;
        if (cut[axis->reduced])
            most = 1;
        else if (!axis->reduced)
            most = td_min(row / outputs, (reduced_outside ? row : block) / elements);
        else if (elements == 1)
            most = td_min(run, copies            ? block
                               : reduced_outside ? 2 * row_bytes(plan, geometry) / size
                                                 : run);
        else if (elements * size < k->vector_bytes || copies)
            most = block / elements;
        else if (plan->masks_rows)
            most = MOST_ROWS;
        else if (rereads && elements * size >= ROW_BYTES / 8)
            most = td_min(MOST_ROWS / rows, 2 * BLOCK_BYTES / size_of(f->source) / elements);
        else
            most = td_max(MOST_ROWS / rows,
                          elements * size < ROW_BYTES / 8 && rows == 1 ? block / elements : 1);

        const int64_t step = set_step(plan, geometry, d, most);
        cut[axis->reduced] |= step < axis->length;
        outputs *= axis->reduced ? 1 : step;
        rows *= axis->reduced && elements > 1 ? step : 1;
        elements *= step;
    }
}

/* Takes loops from `inner` out to `outer`, up to the first that does not fit whole in `most`
 * elements, so that they merge into one. Returns its length. */
static int64_t take_merging(reduce_plan *plan, const td_reduce_geometry *geometry, int inner,
                            int outer, int64_t most)
{
    int64_t elements = 1, whole = 1;
    for (int d = inner; d >= outer && elements == whole; d--) {
        elements *= set_step(plan, geometry, d, most / elements);
        whole *= geometry->loops[d].length;
    }
    return elements;
}

/* A block is lines of taps, each a row of some width. */
static void choose_search_steps(reduce_plan *plan, const kernels *k,
                                const td_reduce_geometry *geometry)
{
    enum { MOST_KEYS = 1024, LEAST_COPIED_ROWS = 16 };
    const goal *g = &plan->recipe.goal;
    const bool copies = plan->recipe.methods[0].total.lifted;
    const int size = size_of(g->source), axis = g->search.axis;
    const int64_t block = (copies ? LIFTED_BYTES : BLOCK_BYTES) / size;
    const int64_t winners =
        g->search.alone && !copies ? row_bytes(plan, geometry) / size : MOST_KEYS;
    const int64_t widest =
        copies ? block / td_min(geometry->loops[axis].length, LEAST_COPIED_ROWS) : winners;
    const int64_t width = take_merging(plan, geometry, geometry->count - 1, axis + 1, widest);
    const int64_t numbered = size <= 2 ? INT64_C(1) << 8 * size : INT32_MAX; /* by a lane */
    const int64_t rows = td_min(td_max(block / width, copies ? 1 : MOST_ROWS), numbered);
    const int64_t taps =
        set_step(plan, geometry, axis,
                 g->search.way == SEARCH_ROWS ? rows : td_min(block, longest_run(k, size)));
    if (width == plan->input_stride[axis])
        take_merging(plan, geometry, axis - 1, 0, td_min(winners, block / taps) / width);
}

/* The loop whose winners cost least, where one of a run costs as much as several of columns. */
static searched choose_search(const goal *g, const td_reduce_geometry *geometry)
{
    enum { TINY_RUN = 4, COLUMNS_PER_RUN = 8 };
    searched best = {NO_SEARCH};
    if (g->statistic != STAT_ARGMAX && g->statistic != STAT_ARGMIN)
        return best;
    int64_t most_worth = 0;
    for (int d = 0; d < geometry->count; d++) {
        const int64_t length = geometry->loops[d].length;
        const searched along = {d < geometry->count - 1 ? SEARCH_ROWS
                                : length <= TINY_RUN    ? SEARCH_TINY_RUNS
                                                        : SEARCH_RUNS,
                                d, length == g->most};
        const int64_t worth =
            along.way == SEARCH_RUNS ? td_ceil_div(length, COLUMNS_PER_RUN) : length;
        if (geometry->loops[d].reduced && worth > most_worth) {
            best = along;
            most_worth = worth;
        }
    }
    return best;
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
    g.search = choose_search(&g, geometry);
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
    (g.search.way == NO_SEARCH ? choose_steps : choose_search_steps)(plan, k, geometry);
    plan->tile_count = tile_count(&plan->tiles);
    plan->chunk_count = tile_count(&plan->chunks);
    plan->seconds = recipe_cost(&plan->recipe, k, (double)plan->input_count, (double)outputs);
    if (g.search.way != NO_SEARCH)
        plan->seconds += seconds_per_winner * (double)plan->input_count /
                         (double)plan->chunks.step[g.search.axis];
}
