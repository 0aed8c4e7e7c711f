/* cast and sigmoid, a stretch of elements at a time. */
#include "plugins/cpu/glue/plan.h"

enum { STRETCH = 8192 };

double plan_unary(glue_plan *plan, const td_job *job)
{
    unary_plan *p = &plan->unary;
    p->count = td_shape_elements(&job->outputs[0].shape);
    p->sigmoid = job->op.kind == TD_OP_SIGMOID;
    p->input = casting_from(&job->inputs[0], (element)job->outputs[0].dtype);
    if (!p->sigmoid) {
        p->input.to_quant = job->outputs[0].quant;
        p->input.round = job->op.cast.round;
        p->input.saturate = job->op.cast.saturate;
    }
    return cast_seconds(plan->tools, &p->input, p->count) +
           pass_seconds(plan->tools, p->sigmoid ? 5 : 0, p->count, lane_for(p->input.to));
}

static void unary_task(worker *w, const void *context, int64_t first, int64_t count)
{
    const glue_plan *plan = context;
    const unary_plan *p = &plan->unary;
    const td_run *run = w->session->run;
    for (int64_t start = first * STRETCH; count > 0; count--, start += STRETCH) {
        checkpoint(w);
        char *target = (char *)run->outputs[0].host + start * size_of(p->input.to);
        const char *source = (const char *)run->inputs[0].host + start * size_of(p->input.from);
        const int64_t length = td_min(STRETCH, p->count - start);
        if (p->sigmoid)
            plan->tools.glue->sigmoid(p->input.to, target,
                                      cast_view(plan->tools, &p->input, target, source, length),
                                      length);
        else
            cast_row(plan->tools, &p->input, target, source, length);
    }
}

void run_unary(session *s, const glue_plan *plan)
{
    run_tasks(s, td_ceil_div(plan->unary.count, STRETCH), plan->seconds, unary_task, plan);
}
