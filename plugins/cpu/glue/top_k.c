/* top-k, a tile at a time. Short lines are searched side by side, and others each on its own.
 *
 * A very long line is cut into segments that threads can share, and a second round then chooses
 * among their winners. */
#include <math.h>

#include "plugins/cpu/glue/gather.h"
#include "plugins/cpu/glue/plan.h"
#include "plugins/cpu/glue/shortlist.h"

enum { TILE = 4096, SHORTEST_SEGMENT = 1 << 18, SEGMENT_PER_WINNER = 4096 };

static line_tiling tiling_for(td_lines lines, int64_t k, bool may_cut)
{
    const bool across = k <= MOST_LANES && lines.outer * lines.inner >= MOST_LANES &&
                        lines.length <= (lines.inner >= MOST_LANES ? 1024 : 256) / k;
    const int64_t segments =
        td_min(lines.length / SHORTEST_SEGMENT, lines.length / k / SEGMENT_PER_WINNER);
    return line_tiling_of(lines, across, may_cut ? td_max(segments, 1) : 1, TILE);
}

double plan_top_k(glue_plan *plan, const td_job *job)
{
    top_k_plan *p = &plan->top_k;
    const td_lines lines = td_lines_of(&job->inputs[0].shape, &job->op.top_k.axes);
    const element type = (element)job->inputs[0].dtype; /* codes have the order of their values */
    p->k = job->op.top_k.k;
    p->smallest = job->op.top_k.smallest;
    p->input = (casting){type, is_float(type) || size_of(type) >= 4 ? lane_for(type) : I32};
    p->tiling = tiling_for(lines, p->k, true);

    const double k = (double)p->k, line_count = (double)(lines.outer * lines.inner);
    const int64_t count = td_shape_elements(&job->inputs[0].shape);
    if (p->tiling.across)
        return pass_seconds(plan->tools, 4 + k, count, p->input.to) + line_count * k * 1e-9;
    const double per_winner =
        size_of(p->input.to) * (2e-9 + 0.6e-9 * log2((double)lines.length / k));
    return pass_seconds(plan->tools, 2, count, p->input.to) + line_count * (50e-9 + k * per_winner);
}

/* Each segment of each line gives k values and their indices, one segment after the other. */
typedef struct contest {
    const glue_plan *plan;
    line_tiling tiling;
    const void *input;
    void *values;
    int64_t *indices;
} contest;

/* The keys of a whole tile, in new scratch. */
static void *keys_of(worker *w, const glue_plan *plan, const char *input, int64_t count)
{
    const top_k_plan *p = &plan->top_k;
    void *room = scratch_take(w, count, p->input.to), *keys = scratch_take(w, count, p->input.to);
    plan->tools.glue->make_keys(p->input.to, p->smallest, keys,
                                cast_view(plan->tools, &p->input, room, input, count), count);
    return keys;
}

static void select_across(worker *w, const contest *r, const line_tile *tile, const char *input,
                          char *values, int64_t *indices)
{
    const toolkit tools = r->plan->tools;
    const top_k_plan *p = &r->plan->top_k;
    const int64_t lines = most_lines(&r->tiling);
    const element type = p->input.to;
    const int size = size_of(p->input.from);
    const void *keys = keys_of(w, r->plan, input, lines * tile->length);
    void *rows = scratch_take(w, p->k * lines, type);
    tools.glue->best_in_columns(size_of(type), rows, keys, tile->length, lines, p->k);
    cast_row(tools, &(casting){signed_like(type), I64}, indices, rows, p->k * lines);
    for (int64_t at = 0; at < p->k * lines; at += lines)
        gather(size, values + at * size, input,
               (picks){indices + at, lines, tile->length, lines, 1});
}

static void select_along(shortlist *list, const line_tile *tile, const char *input, char *values,
                         int64_t *indices)
{
    const int size = size_of(list->input.from);
    for (int64_t line = 0; line < tile->planes * tile->width; line++) {
        shortlist_select(list, indices, input, tile->length);
        gather(size, values, input, (picks){indices, list->k, tile->length, 1});
        for (int64_t i = 0; tile->start > 0 && i < list->k; i++)
            indices[i] += tile->start;
        input += tile->length * size;
        values += list->k * size;
        indices += list->k;
    }
}

static void contest_task(worker *w, const void *context, int64_t first, int64_t count)
{
    const contest *r = context;
    const toolkit tools = r->plan->tools;
    const top_k_plan *p = &r->plan->top_k;
    const line_tiling *t = &r->tiling;
    const int size = size_of(p->input.from);
    line_tiling winners = *t;
    winners.lines.length = t->segments * p->k;

    void *input_room = take_staging(w, t, longest_segment(t), p->input.from);
    void *value_room = take_staging(w, t, p->k, p->input.from),
         *index_room = take_staging(w, t, p->k, I64);
    shortlist list = {w, tools, p->input, p->smallest, p->k};
    if (!t->across)
        shortlist_init(&list, longest_segment(t));

    for (int64_t number = first; number < first + count; number++) {
        checkpoint(w);
        const line_tile tile = line_tile_at(t, number), won = line_tile_at(&winners, number);
        const void *input = load_tile(tools, t, &tile, size, input_room, r->input);
        if (t->across && !is_one_run(t) && number + 1 < first + count) {
            const line_tile next = line_tile_at(t, number + 1);
            prefetch_tile(t, &next, size, r->input);
        }
        void *values = tile_target(&winners, &won, size, value_room, r->values);
        int64_t *indices = tile_target(&winners, &won, sizeof *indices, index_room, r->indices);
        const scratch_mark mark = w->top;
        if (t->across)
            select_across(w, r, &tile, input, values, indices);
        else
            select_along(&list, &tile, input, values, indices);
        scratch_release(w, mark);
        store_tile(tools, &winners, &won, size, value_room, r->values);
        store_tile(tools, &winners, &won, sizeof *indices, index_room, r->indices);
    }
}

void run_top_k(session *s, const glue_plan *plan)
{
    const top_k_plan *p = &plan->top_k;
    const td_run *run = s->run;
    contest last = {plan, p->tiling, run->inputs[0].host, run->outputs[0].host,
                    run->outputs[1].host};
    if (p->tiling.segments == 1) {
        run_tasks(s, line_tile_count(&last.tiling), plan->seconds, contest_task, &last);
        return;
    }

    td_lines lines = p->tiling.lines;
    lines.length = p->tiling.segments * p->k;
    const int64_t count = lines.outer * lines.length * lines.inner;
    TD_CLEANUP(shared_memory_destroy)
    shared_memory memory = shared_memory_create(s, count * (size_of(I64) + size_of(p->input.from)));
    if (!memory.bytes)
        return;
    const contest heats = {plan, p->tiling, last.input, memory.bytes + count * size_of(I64),
                           (void *)memory.bytes};
    run_tasks(s, line_tile_count(&heats.tiling), plan->seconds, contest_task, &heats);
    last.tiling = tiling_for(lines, p->k, false);
    last.input = heats.values;
    run_tasks(s, line_tile_count(&last.tiling), 5e-9 * (double)count, contest_task, &last);

    const int64_t per_plane = p->k * lines.inner;
    for (int64_t i = 0; s->failure == TD_OK && i < lines.outer * per_plane; i++)
        last.indices[i] = heats.indices[(i / per_plane * lines.length +
                                         position_within(last.indices + i, lines.length)) *
                                            lines.inner +
                                        i % lines.inner];
}
