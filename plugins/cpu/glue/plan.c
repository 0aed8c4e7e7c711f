#include "plugins/cpu/glue/plan.h"

bool glue_plan_init(glue_plan *plan, const kernels *core, const td_job *job)
{
    static const struct glue_op {
        glue_plan_fn *plan;
        glue_run_fn *run;
    } ops[TD_OP_END] = {
        [TD_OP_CAST] = {plan_unary, run_unary},
        [TD_OP_SIGMOID] = {plan_unary, run_unary},
        [TD_OP_TRANSPOSE] = {plan_transpose, run_transpose},
        [TD_OP_RESHAPE] = {plan_transpose, run_transpose},
        [TD_OP_BINARY] = {plan_binary, run_binary},
        [TD_OP_SOFTMAX] = {plan_softmax, run_softmax},
        [TD_OP_TOP_K] = {plan_top_k, run_top_k},
    };
    static const struct glue_op top_one = {plan_top_one, run_top_one};
    if (job->op.kind >= TD_OP_END || !ops[job->op.kind].plan)
        return false;
    *plan = (glue_plan){{core, core->glue}};
    if (td_shape_elements(&job->outputs[0].shape) > 0) {
        const bool one_winner = job->op.kind == TD_OP_TOP_K && job->op.top_k.k == 1;
        const struct glue_op *op = one_winner ? &top_one : &ops[job->op.kind];
        plan->run = op->run;
        plan->seconds = streaming_seconds(job) + op->plan(plan, job);
    }
    return true;
}

shared_memory shared_memory_create(session *s, int64_t size)
{
    const shared_memory memory = {s->host, s->host->allocate(s->host, (size_t)size), (size_t)size};
    if (!memory.bytes)
        s->failure = TD_RESOURCE_EXHAUSTED;
    return memory;
}

void shared_memory_destroy(shared_memory *memory)
{
    if (memory->bytes)
        memory->host->release(memory->host, memory->bytes, memory->size);
}
