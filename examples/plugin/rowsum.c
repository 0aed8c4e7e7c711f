/* A whole backend: it sums float32 tensors over their last axes, and declines everything else.
 *
 *     cc -O2 -shared -fPIC $(pkg-config --cflags tensord-plugin) rowsum.c -o rowsum.so
 *     tensord-check rowsum.so */
#include <stdio.h>
#include <stdlib.h>

#include <tensord/plugin.h>

static const double seconds_per_element = 1e-9;

struct td_instance {
    const td_host *host;
};

struct td_plan {
    int64_t rows, columns;
};

static td_code fail(td_error *error, td_code code, const char *message)
{
    if (error) {
        error->code = code;
        snprintf(error->message, sizeof error->message, "%s", message);
    }
    return code;
}

static td_code open_rowsum(const td_host *host, td_instance **instance, td_error *error)
{
    *instance = malloc(sizeof **instance);
    if (!*instance)
        return fail(error, TD_RESOURCE_EXHAUSTED, "out of memory");
    (*instance)->host = host;
    return TD_OK;
}

static void close_rowsum(td_instance *instance)
{
    free(instance);
}

static int list_devices(td_instance *instance, const td_device **devices)
{
    (void)instance;
    static const td_device device = {.kind = TD_DEVICE_CPU,
                                     .host_memory = true,
                                     .name = "scalar",
                                     .description = "an example that sums rows"};
    *devices = &device;
    return 1;
}

static td_plan plan_for(const td_job *job)
{
    const td_shape *shape = &job->inputs[0].shape;
    const int64_t kept = shape->rank - job->op.reduce.axes.count;
    td_plan plan = {1, 1};
    for (int64_t axis = 0; axis < shape->rank; axis++)
        *(axis < kept ? &plan.rows : &plan.columns) *= shape->dims[axis];
    return plan;
}

static double seconds_for(td_plan plan)
{
    return seconds_per_element * (double)plan.rows * (double)(plan.columns + 1);
}

/* The job is valid already, with its axes in increasing order. */
static td_code validate(td_instance *instance, int device, const td_work *work, double *seconds,
                        td_error *error)
{
    (void)instance;
    (void)device;
    const td_job *job = work->job;
    const td_reduce *reduce = &job->op.reduce;
    if (job->op.kind != TD_OP_REDUCE || reduce->mode != TD_REDUCE_SUM || reduce->skip_nan ||
        job->input_count != 1)
        return fail(error, TD_UNIMPLEMENTED, "it has only plain sums");
    if (job->inputs[0].dtype != TD_FLOAT32 || job->outputs[0].dtype != TD_FLOAT32)
        return fail(error, TD_UNIMPLEMENTED, "it has only float32");
    if (reduce->axes.count > 0 &&
        reduce->axes.at[0] != job->inputs[0].shape.rank - reduce->axes.count)
        return fail(error, TD_UNIMPLEMENTED, "it sums only over the last axes");
    *seconds = seconds_for(plan_for(job));
    return TD_OK;
}

static td_code prepare(td_instance *instance, int device, const td_work *work, td_plan **plan,
                       td_error *error)
{
    (void)instance;
    (void)device;
    *plan = malloc(sizeof **plan);
    if (!*plan)
        return fail(error, TD_RESOURCE_EXHAUSTED, "out of memory");
    **plan = plan_for(work->job);
    return TD_OK;
}

static void release_plan(td_instance *instance, td_plan *plan)
{
    (void)instance;
    free(plan);
}

typedef struct rows {
    const td_plan *plan;
    const td_run *run;
} rows;

static void sum_row(void *context, int64_t row, int worker)
{
    (void)worker;
    const rows *all = context;
    if (td_run_cancelled(all->run))
        return;
    const float *input = all->run->inputs[0].host;
    float *output = all->run->outputs[0].host;
    double sum = 0;
    for (int64_t column = 0; column < all->plan->columns; column++)
        sum += input[row * all->plan->columns + column];
    output[row] = (float)sum;
}

static td_code run_plan(td_instance *instance, const td_plan *plan, const td_run *run,
                        td_error *error)
{
    const td_host *host = instance->host;
    host->parallel_for(host, plan->rows, host->threads, seconds_for(*plan), sum_row,
                       &(rows){plan, run});
    return td_run_cancelled(run) ? fail(error, TD_CANCELLED, "the sum was cancelled") : TD_OK;
}

const td_plugin *td_plugin_entry(void)
{
    static const td_plugin table = {
        .size = sizeof table,
        .abi = TD_PLUGIN_ABI,
        .name = "rowsum",
        .open = open_rowsum,
        .close = close_rowsum,
        .list_devices = list_devices,
        .validate = validate,
        .prepare = prepare,
        .release_plan = release_plan,
        .run = run_plan,
    };
    return &table;
}
