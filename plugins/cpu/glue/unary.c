/* cast and sigmoid, a stretch of elements at a time. */
#include "plugins/cpu/glue/plan.h"

enum { STRETCH = 8192, CHUNK = 512 };

double plan_unary(glue_plan *plan, const td_job *job)
{
    unary_plan *p = &plan->unary;
    p->output = (element)job->outputs[0].dtype;
    p->count = td_shape_elements(&job->outputs[0].shape);
    p->sigmoid = job->op.kind == TD_OP_SIGMOID;
    p->input = casting_from(&job->inputs[0], p->sigmoid ? lane_for(p->output) : p->output);
    if (!p->sigmoid) {
        p->input.to_quant = job->outputs[0].quant;
        p->input.round = job->op.cast.round;
        p->input.saturate = job->op.cast.saturate;
    }
    return cast_seconds(plan->tools, &p->input, p->count) +
           pass_seconds(plan->tools, p->sigmoid ? 6 : 0, p->count, p->input.to);
}

static void sigmoid_row(toolkit tools, const unary_plan *p, char *target, const char *source,
                        int64_t count)
{
    const element lane = p->input.to;
    for (int64_t done = 0; done < count; done += CHUNK) {
        _Alignas(MAX_VECTOR) double work[CHUNK];
        const int64_t chunk = td_min(count - done, CHUNK);
        void *results = target + done * size_of(p->output);
        const void *x =
            cast_view(tools, &p->input, work, source + done * size_of(p->input.from), chunk);
        tools.core->apply(ROW_MULTIPLY, lane, work, x, NULL, -1, chunk);
        tools.core->apply(ROW_EXP, lane, work, work, NULL, 0, chunk);
        tools.glue->finish_sigmoid(lane, lane == p->output ? results : work, work, chunk);
        if (lane != p->output)
            cast_row(tools, &(casting){lane, p->output}, results, work, chunk);
    }
}

static void unary_task(worker *w, const void *context, int64_t first, int64_t count)
{
    const glue_plan *plan = context;
    const unary_plan *p = &plan->unary;
    const td_run *run = w->session->run;
    for (int64_t start = first * STRETCH; count > 0; count--, start += STRETCH) {
        checkpoint(w);
        char *target = (char *)run->outputs[0].host + start * size_of(p->output);
        const char *source = (const char *)run->inputs[0].host + start * size_of(p->input.from);
        const int64_t length = td_min(STRETCH, p->count - start);
        if (p->sigmoid)
            sigmoid_row(plan->tools, p, target, source, length);
        else
            cast_row(plan->tools, &p->input, target, source, length);
    }
}

void run_unary(session *s, const glue_plan *plan)
{
    run_tasks(s, td_ceil_div(plan->unary.count, STRETCH), plan->seconds, unary_task, plan);
}
