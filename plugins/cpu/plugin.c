/* The cpu plugin's entry points: from jobs to pooling, reduction and glue plans. */
#include "core/error.h"
#include "plugins/cpu/glue/plan.h"
#include "plugins/cpu/isa.h"
#include "plugins/cpu/pool.h"
#include "plugins/cpu/reduce.h"

struct td_instance {
    const td_host *host;
    isa isa;
    bool flags_work;
    td_device device;
};

/* Each output is computed on its own, except that a glue op gives all of its outputs at once. */
typedef struct output_plan {
    enum { NOTHING_TO_DO, BY_POOLING, BY_REDUCTION, BY_GLUE } way;
    union {
        pool_plan pool;
        reduce_plan reduce;
        glue_plan glue;
    };
} output_plan;

struct td_plan {
    bool masked;
    int output_count;
    output_plan outputs[2];
    memos memos; /* the one part that runs change */
};

static goal goal_of(const td_job *job, int output, statistic wanted)
{
    const td_spec *from = &job->inputs[0], *to = &job->outputs[output];
    return (goal){wanted, (element)from->dtype, (element)to->dtype, from->quant, to->quant};
}

/* Pooling whole planes is a reduction, which threads can share however few the outputs are. */
static bool as_reduction(const td_pool_geometry *pool, td_reduce_geometry *reduction)
{
    int64_t plane = 1;
    for (int a = 0; a < TD_MAX_SPATIAL; a++) {
        const td_window window = td_pool_window(&pool->axes[a], 0);
        if (pool->axes[a].output != 1 || window.taps != pool->axes[a].input || window.taps == 0 ||
            window.padded_taps != window.taps)
            return false;
        plane *= window.taps;
    }
    *reduction = (td_reduce_geometry){.outputs = pool->planes * pool->channels,
                                      .elements_per_output = plane};
    const td_reduce_loop loops[] = {{pool->planes}, {plane, .reduced = true}, {pool->channels}};
    for (size_t i = 0; i < TD_COUNT(loops); i++)
        if (loops[i].length > 1)
            reduction->loops[reduction->count++] = loops[i];
    return plane > 1;
}

static void plan_pool(output_plan *plan, const kernels *k, const td_job *job, int output)
{
    static const statistic statistics[TD_POOL_END] = {[TD_POOL_MAX] = STAT_MAX,
                                                      [TD_POOL_AVG] = STAT_MEAN,
                                                      [TD_POOL_L2] = STAT_RMS,
                                                      [TD_POOL_LP] = STAT_LP};
    const td_pool *pool = &job->op.pool;
    goal g = goal_of(job, output, output == 0 ? statistics[pool->mode] : STAT_ARGMAX);
    g.pooled = true;
    g.p = pool->p;
    g.skip_nan = pool->skip_nan;

    const td_pool_geometry geometry = td_pool_geometry_of(job);
    td_reduce_geometry reduction;
    plan->way = output == 0 && as_reduction(&geometry, &reduction) ? BY_REDUCTION : BY_POOLING;
    if (plan->way == BY_REDUCTION)
        reduce_plan_init(&plan->reduce, k, g, &reduction, NULL);
    else
        pool_plan_init(&plan->pool, k, g, geometry, pool->count_pad);
}

static void plan_reduce(output_plan *plan, const kernels *k, const td_job *job)
{
    goal g = goal_of(job, 0, (statistic)job->op.reduce.mode);
    g.skip_nan = job->op.reduce.skip_nan;
    g.last = job->op.reduce.last;
    const td_reduce_geometry geometry = td_reduce_geometry_of(job);
    plan->way = BY_REDUCTION;
    reduce_plan_init(&plan->reduce, k, g, &geometry, job->input_count > 1 ? &job->inputs[1] : NULL);
}

static td_code make_plan(const td_instance *instance, const td_job *job, td_plan *plan,
                         td_error *error)
{
    plan->masked = job->input_count > 1;
    if (job->op.kind != TD_OP_POOL && job->op.kind != TD_OP_REDUCE) {
        if (!glue_plan_init(&plan->outputs[0].glue, instance->isa.kernels, job))
            return td_fail(error, TD_UNIMPLEMENTED, "it has no %s op",
                           td_op_kind_name(job->op.kind));
        plan->output_count = 1;
        plan->outputs[0].way = plan->outputs[0].glue.run ? BY_GLUE : NOTHING_TO_DO;
        return TD_OK;
    }
    plan->output_count = job->output_count;
    for (int i = 0; i < job->output_count; i++) {
        if (td_shape_elements(&job->outputs[i].shape) == 0)
            plan->outputs[i].way = NOTHING_TO_DO;
        else if (job->op.kind == TD_OP_POOL)
            plan_pool(&plan->outputs[i], instance->isa.kernels, job, i);
        else
            plan_reduce(&plan->outputs[i], instance->isa.kernels, job);
    }
    return TD_OK;
}

static td_code cpu_validate(td_instance *instance, int device, const td_work *work, double *seconds,
                            td_error *error)
{
    (void)device;
    td_plan plan;
    TD_TRY(make_plan(instance, work->job, &plan, error));
    *seconds = 0;
    for (const output_plan *output = plan.outputs; output < plan.outputs + plan.output_count;
         output++)
        if (output->way != NOTHING_TO_DO)
            *seconds += output->way == BY_POOLING     ? output->pool.seconds
                        : output->way == BY_REDUCTION ? output->reduce.seconds
                                                      : output->glue.seconds;
    return TD_OK;
}

static td_code cpu_prepare(td_instance *instance, int device, const td_work *work, td_plan **plan,
                           td_error *error)
{
    (void)device;
    TD_AUTO_FREE td_plan *made = malloc(sizeof *made);
    if (!made)
        return td_out_of_memory(error);
    TD_TRY(make_plan(instance, work->job, made, error));
    made->memos = (memos){0};
    *plan = made;
    made = NULL;
    return TD_OK;
}

static void cpu_release_plan(td_instance *instance, td_plan *plan)
{
    (void)instance;
    if (plan)
        memos_clear(&plan->memos);
    free(plan);
}

static td_code cpu_run(td_instance *instance, const td_plan *plan, const td_run *run,
                       td_error *error)
{
    session s = {instance->host, instance->isa.kernels, run, instance->flags_work,
                 (memos *)&plan->memos};
    const void *input = run->inputs[0].host, *mask = plan->masked ? run->inputs[1].host : NULL;
    for (int i = 0; i < plan->output_count; i++) {
        if (plan->outputs[i].way == BY_POOLING)
            pool_run(&s, &plan->outputs[i].pool, input, run->outputs[i].host);
        else if (plan->outputs[i].way == BY_REDUCTION)
            reduce_run(&s, &plan->outputs[i].reduce, input, mask, run->outputs[i].host);
        else if (plan->outputs[i].way == BY_GLUE)
            plan->outputs[i].glue.run(&s, &plan->outputs[i].glue);
    }
    if (s.failure == TD_RESOURCE_EXHAUSTED)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the memory setting leaves too little for scratch");
    return s.failure == TD_OK ? TD_OK : td_fail(error, TD_CANCELLED, "the op was cancelled");
}

static td_code cpu_open(const td_host *host, td_instance **instance, td_error *error)
{
    isa chosen;
    TD_TRY(isa_choose(host->setting(host, "cpu-isa"), &chosen, error));
    td_instance *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return td_out_of_memory(error);
    *cpu = (td_instance){
        host, chosen, isa_raises_flags(&chosen), {TD_DEVICE_CPU, .host_memory = true}};
    snprintf(cpu->device.name, sizeof cpu->device.name, "%s", chosen.name);
    snprintf(cpu->device.description, sizeof cpu->device.description, "%d-bit vectors, %d thread%s",
             8 * chosen.kernels->vector_bytes, host->threads, host->threads == 1 ? "" : "s");
    *instance = cpu;
    return TD_OK;
}

static void cpu_close(td_instance *instance)
{
    free(instance);
}

static int cpu_list_devices(td_instance *instance, const td_device **devices)
{
    *devices = &instance->device;
    return 1;
}

const td_plugin *td_plugin_entry(void)
{
    static const td_plugin table = {
        .size = sizeof table,
        .abi = TD_PLUGIN_ABI,
        .name = "cpu",
        .open = cpu_open,
        .close = cpu_close,
        .list_devices = cpu_list_devices,
        .validate = cpu_validate,
        .prepare = cpu_prepare,
        .release_plan = cpu_release_plan,
        .run = cpu_run,
    };
    return &table;
}
