/* top-k with one winner is an arg mode of reduce, and then a look at the elements that won. */
#include "plugins/cpu/glue/gather.h"
#include "plugins/cpu/glue/plan.h"

enum { STRETCH = 4096 };

static const double seconds_per_line = 1e-9;

double plan_top_one(glue_plan *plan, const td_job *job)
{
    top_one_plan *p = &plan->top_one;
    const element type = (element)job->inputs[0].dtype; /* codes have the order of their values */
    const bool smallest = job->op.top_k.smallest;
    td_job reduction = *job;
    reduction.op = (td_op){TD_OP_REDUCE, .reduce = {.axes = job->op.top_k.axes}};
    const td_reduce_geometry geometry = td_reduce_geometry_of(&reduction);
    /* Here NaN is the largest value, so it is the smallest only where there is no other. */
    const goal g = {smallest ? STAT_ARGMIN : STAT_ARGMAX, type, I64,
                    .skip_nan = smallest && is_float(type)};
    reduce_plan_init(&p->search, plan->tools.core, g, &geometry, NULL);
    p->lines = td_lines_of(&job->inputs[0].shape, &job->op.top_k.axes);
    return (double)geometry.outputs * seconds_per_line +
           pass_seconds(plan->tools, 1, p->search.input_count, type);
}

static void values_task(worker *w, const void *context, int64_t first, int64_t count)
{
    const top_one_plan *p = context;
    const td_run *run = w->session->run;
    const goal *g = &p->search.recipe.goal;
    const td_lines lines = p->lines;
    const int size = size_of(g->source);
    const int64_t end = td_min((first + count) * STRETCH, lines.outer * lines.inner);
    for (int64_t line = first * STRETCH, taken; line < end; line += taken) {
        checkpoint(w);
        const int64_t column = line % lines.inner, start = (line - column) * lines.length + column;
        const bool runs = lines.inner == 1;
        taken = td_min(td_min(end - line, STRETCH), runs ? STRETCH : lines.inner - column);
        int64_t *indices = (int64_t *)run->outputs[1].host + line;
        for (int64_t i = 0; g->skip_nan && i < taken; i++)
            indices[i] = td_max(indices[i], 0);
        gather(size, (char *)run->outputs[0].host + line * size,
               (const char *)run->inputs[0].host + start * size,
               (picks){indices, taken, lines.length, lines.inner, runs ? lines.length : 1});
    }
}

void run_top_one(session *s, const glue_plan *plan)
{
    const top_one_plan *p = &plan->top_one;
    const int64_t lines = p->lines.outer * p->lines.inner;
    reduce_run(s, &p->search, s->run->inputs[0].host, NULL, s->run->outputs[1].host);
    run_tasks(s, td_ceil_div(lines, STRETCH), (double)lines * seconds_per_line, values_task, p);
}
