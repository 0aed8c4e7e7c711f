/* softmax, a tile at a time: exp(x - peak) / total.
 *
 * A long line is cut into segments, each with a peak and a total of its own. From those comes a
 * divisor for each segment, and a second pass applies it. */
#include <math.h>

#include "plugins/cpu/glue/plan.h"

enum {
    TILE_BYTES = 8192,
    SHORTEST_RUN = 32,
    /* Longer lines would not stay in a core's cache until they are divided. */
    LONGEST_RUN_BYTES = 256 << 10,
    LONGEST_ACROSS = 1024,
    /* Rows a multiple of this apart compete for a few sets of the cache, and are copied first. */
    CLASHING_BYTES = 512,
};

double plan_softmax(glue_plan *plan, const td_job *job)
{
    softmax_plan *p = &plan->softmax;
    const element output = (element)job->outputs[0].dtype, lane = lane_for(output);
    const td_lines lines = td_lines_of(&job->inputs[0].shape, &job->op.softmax.axes);
    const bool across = lines.inner >= MOST_LANES || lines.length < SHORTEST_RUN;
    const int64_t longest =
        across ? LONGEST_ACROSS : LONGEST_RUN_BYTES / size_of(lane) / lines.inner;
    const int64_t segments =
        lines.length <= longest
            ? 1
            : td_ceil_div(lines.length, across ? longest : TILE_BYTES / size_of(lane));
    p->tiling = line_tiling_of(lines, across, segments, TILE_BYTES / size_of(lane));
    p->input = casting_from(&job->inputs[0], lane);
    p->output = (casting){lane, output};
    p->unstaged = across && segments == 1 && changes_nothing(&p->input) &&
                  lines.inner * size_of(lane) % CLASHING_BYTES != 0;

    const int64_t count = td_shape_elements(&job->inputs[0].shape);
    const double passes =
        (is_staged_in_place(&p->tiling) ? 6 : 10) * (segments > 1 && lane != output ? 2 : 1);
    return cast_seconds(plan->tools, &p->input, count) +
           pass_seconds(plan->tools, passes, count, lane);
}

typedef struct softmax_run {
    const glue_plan *plan;
    /* For long lines: a row of `pitch` for each plane and segment. Totals become divisors. */
    char *peaks, *totals;
    int64_t pitch;
    bool second_pass;
} softmax_run;

typedef struct buffers {
    void *input, *work, *output, *peaks, *totals;
} buffers;

static line_set lines_of(const softmax_plan *p, const td_run *run, const line_tile *tile,
                         const line_tile *next, const char *work)
{
    const line_tiling *t = &p->tiling;
    line_set lines = {p->input.to, t->across, staged_lines(t, tile), tile->length, {work, work}};
    lines.pitch = lines.count;
    if (is_staged_in_place(t) && changes_nothing(&p->output))
        lines.offset = tile_offset(t, tile);
    if (is_one_run(t)) {
        lines.upcoming[0] =
            (char *)run->inputs[0].host + tile_offset(t, next) * size_of(p->input.from);
        lines.upcoming[1] =
            (char *)run->outputs[0].host + tile_offset(t, next) * size_of(p->output.to);
    } else {
        prefetch_tile(t, next, size_of(p->input.from), run->inputs[0].host);
        prefetch_tile(t, tile, size_of(p->output.to), run->outputs[0].host);
    }
    return lines;
}

static void softmax_tile(const softmax_run *r, const td_run *run, const line_tile *tile,
                         const line_tile *next, buffers b)
{
    const toolkit tools = r->plan->tools;
    const softmax_plan *p = &r->plan->softmax;
    const line_tiling *t = &p->tiling;
    const int size = size_of(p->output.to);
    void *output = run->outputs[0].host, *target = tile_target(t, tile, size, b.output, output);
    void *work = changes_nothing(&p->output) ? target : b.work;
    const line_set lines = lines_of(p, run, tile, next, work);
    const int64_t count = lines.count * lines.length;

    const void *divisors = b.totals;
    if (t->segments > 1) {
        const int64_t at = ((tile->plane * t->segments + tile->segment) * r->pitch + tile->column) *
                           size_of(lines.type);
        divisors = r->totals + at;
        b.totals = r->second_pass ? b.totals : r->totals + at;
        b.peaks = r->second_pass ? b.peaks : r->peaks + at;
    }
    /* Between passes the exps wait in the output, unless that would round them. */
    if (r->second_pass && work == target) {
        load_tile(tools, t, tile, size, work, output);
    } else {
        const void *stored =
            load_tile(tools, t, tile, size_of(p->input.from), b.input, run->inputs[0].host);
        tools.glue->exponentiate_lines(
            &lines, work, cast_view(tools, &p->input, work, stored, count), b.peaks, b.totals);
    }
    if (t->segments == 1 || r->second_pass)
        tools.glue->divide_lines(&lines, work, divisors);
    else if (work != target)
        return;
    if (work != target)
        cast_row(tools, &p->output, target, work, count);
    store_tile(tools, t, tile, size, b.output, output);
}

static void softmax_unstaged(const glue_plan *plan, const td_run *run, const line_tile *tile,
                             const line_tile *next, buffers b)
{
    const line_tiling *t = &plan->softmax.tiling;
    const element type = plan->softmax.input.to;
    const int64_t here = tile_offset(t, tile) * size_of(type),
                  ahead = tile_offset(t, next) * size_of(type);
    char *input = run->inputs[0].host, *output = run->outputs[0].host;
    const line_set lines = {type,
                            true,
                            tile->width,
                            tile->length,
                            {input + ahead, output + ahead},
                            .pitch = t->lines.inner};
    plan->tools.glue->exponentiate_lines(&lines, output + here, input + here, b.peaks, b.totals);
    plan->tools.glue->divide_lines(&lines, output + here, b.totals);
}

static void tiles_task(worker *w, const void *context, int64_t first, int64_t count)
{
    const softmax_run *r = context;
    const softmax_plan *p = &r->plan->softmax;
    const line_tiling *t = &p->tiling;
    const int64_t length = longest_segment(t);
    void *staging = take_staging(w, t, length, p->output.to);
    const buffers b = {
        .input =
            p->input.from == p->output.to ? staging : take_staging(w, t, length, p->input.from),
        .work = changes_nothing(&p->output) ? NULL
                                            : scratch_take(w, most_lines(t) * length, p->input.to),
        .output = staging,
        .peaks = scratch_take(w, most_lines(t), p->input.to),
        .totals = scratch_take(w, most_lines(t), p->input.to),
    };
    line_tile tile = line_tile_at(t, first);
    for (int64_t number = first + 1; number <= first + count; number++) {
        checkpoint(w);
        const line_tile next = number < first + count ? line_tile_at(t, number) : tile;
        if (p->unstaged && tile.width == most_lines(t))
            softmax_unstaged(r->plan, w->session->run, &tile, &next, b);
        else
            softmax_tile(r, w->session->run, &tile, &next, b);
        tile = next;
    }
}

static double load_real(element type, const char *values, int64_t i)
{
    return type == F32 ? ((const float *)(const void *)values)[i]
                       : ((const double *)(const void *)values)[i];
}

static void store_real(element type, char *values, int64_t i, double value)
{
    if (type == F32)
        ((float *)(void *)values)[i] = (float)value;
    else
        ((double *)(void *)values)[i] = value;
}

static void divisors_task(worker *w, const void *context, int64_t first, int64_t count)
{
    const softmax_run *r = context;
    const line_tiling *t = &r->plan->softmax.tiling;
    const element type = r->plan->softmax.input.to;
    for (int64_t line = first; line < first + count; line++) {
        checkpoint(w);
        const int64_t start =
            line / t->lines.inner * t->segments * r->pitch + line % t->lines.inner;
        const int64_t end = start + t->segments * r->pitch;
        double peak = -INFINITY;
        for (int64_t i = start; i < end; i += r->pitch)
            peak = fmax(peak, load_real(type, r->peaks, i));
        long double total = 0;
        for (int64_t i = start; i < end; i += r->pitch) {
            const double weight = exp(load_real(type, r->peaks, i) - peak);
            total += weight * load_real(type, r->totals, i);
            store_real(type, r->totals, i, weight);
        }
        for (int64_t i = start; i < end; i += r->pitch)
            store_real(type, r->totals, i, (double)total / load_real(type, r->totals, i));
    }
}

void run_softmax(session *s, const glue_plan *plan)
{
    const line_tiling *t = &plan->softmax.tiling;
    softmax_run r = {plan, .pitch = td_round_up(t->lines.inner, t->width)};
    if (t->segments == 1) {
        run_tasks(s, line_tile_count(t), plan->seconds, tiles_task, &r);
        return;
    }
    const int64_t count = t->lines.outer * t->segments * r.pitch,
                  bytes = count * size_of(plan->softmax.input.to);
    TD_CLEANUP(shared_memory_destroy) shared_memory memory = shared_memory_create(s, 2 * bytes);
    if (!memory.bytes)
        return;
    r.peaks = memory.bytes;
    r.totals = memory.bytes + bytes;
    run_tasks(s, line_tile_count(t), plan->seconds * 0.7, tiles_task, &r);
    run_tasks(s, t->lines.outer * t->lines.inner, 10e-9 * (double)count, divisors_task, &r);
    r.second_pass = true;
    run_tasks(s, line_tile_count(t), plan->seconds * 0.3, tiles_task, &r);
}
