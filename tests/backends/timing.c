#include "tests/backends/timing.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "core/error.h"
#include "host/execute.h"
#include "tests/backends/data.h"
#include "tests/backends/suites.h"

static bool read_list(const json_t *array, int64_t capacity, int64_t *count, int64_t *values)
{
    *count = (int64_t)json_array_size(array);
    for (int64_t i = 0; i < td_min(*count, capacity); i++)
        values[i] = json_integer_value(json_array_get(array, (size_t)i));
    return *count <= capacity;
}

static bool read_spatial(const json_t *array, td_spatial *spatial)
{
    return read_list(array, TD_MAX_SPATIAL, &spatial->count, spatial->at);
}

/* The trial borrows its name from `json`. */
static td_code read_case(json_t *json, trial *t, td_error *error)
{
    const char *op, *mode, *dtype, *layout = "nchw";
    json_t *shape, *axes = NULL, *kernel = NULL, *stride = NULL, *dilation = NULL, *pad = NULL;
    json_error_t why;
    if (json_unpack_ex(json, &why, JSON_STRICT, "{s:s,s:s,s:s,s:s,s:o,s?s,s?o,s?o,s?o,s?o,s?o}",
                       "name", &t->name, "op", &op, "mode", &mode, "dtype", &dtype, "shape", &shape,
                       "layout", &layout, "axes", &axes, "kernel", &kernel, "stride", &stride,
                       "dilation", &dilation, "pad", &pad) != 0)
        return td_invalid(error, "%s", why.text);

    t->input.dtype = td_dtype_from_name(dtype);
    bool fits = read_list(shape, TD_MAX_RANK, &t->input.shape.rank, t->input.shape.dims);
    if (strcmp(op, "pool") == 0) {
        td_pool *pool = &t->op.pool;
        t->op.kind = TD_OP_POOL;
        pool->mode = td_pool_mode_from_name(mode);
        pool->layout = strcmp(layout, "nhwc") == 0   ? TD_NHWC
                       : strcmp(layout, "nchw") == 0 ? TD_NCHW
                                                     : TD_LAYOUT_END;
        fits &= read_spatial(kernel, &pool->kernel) && read_spatial(stride, &pool->stride) &&
                read_spatial(dilation, &pool->dilation) && read_spatial(pad, &pool->pad_begin) &&
                read_spatial(pad, &pool->pad_end);
    } else if (strcmp(op, "reduce") == 0) {
        t->op = (td_op){TD_OP_REDUCE, .reduce = {td_reduce_mode_from_name(mode)}};
        fits &= read_list(axes, TD_MAX_RANK, &t->op.reduce.axes.count, t->op.reduce.axes.at);
    }
    t->filling = filling_for(&t->op, FILL_UNIFORM);
    return fits ? TD_OK : td_invalid(error, "a list is too long");
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static td_code median_microseconds(const td_module *module, td_execution run, double *median,
                                   td_error *error)
{
    enum { LEAST_RUNS = 5, MOST_RUNS = 2000, BUDGET_NS = 100000000 };
    const td_work work = {sizeof work, run.job};
    double times[MOST_RUNS], estimate;
    td_plan *plan;
    TD_TRY(module->calls.validate(module->instance, run.device, &work, &estimate, error));
    TD_TRY(module->calls.prepare(module->instance, run.device, &work, &plan, error));
    run.module = module;
    run.plan = plan;

    td_code code = TD_OK;
    size_t count = 0;
    for (int64_t now = td_now_ns(), end = now + BUDGET_NS;
         code == TD_OK && count < MOST_RUNS && (count < LEAST_RUNS || now < end);) {
        const int64_t start = now;
        code = td_execute_plan(&run, error);
        now = td_now_ns();
        times[count++] = (double)(now - start) / 1e3;
    }
    module->calls.release_plan(module->instance, plan);
    qsort(times, count, sizeof *times, by_value);
    *median = times[count / 2];
    return code;
}

static td_code time_case(harness *h, const char *line, td_error *error)
{
    json_error_t why;
    json_auto_t *json = json_loads(line, 0, &why);
    if (!json)
        return td_invalid(error, "%s", why.text);
    trial t = {.seed = h->seed};
    td_job job;
    TD_TRY(read_case(json, &t, error));
    TD_TRY(td_op_resolve(&t.op, &t.input, 1, &job, error));

    TD_CLEANUP(guarded_destroy) guarded input = guarded_create(td_spec_bytes(&t.input), false);
    TD_CLEANUP(guarded_destroy)
    guarded output = guarded_create(td_spec_bytes(&job.outputs[0]), false);
    fill_input(&t, input.data);
    const td_execution run = {.device = h->device,
                              .job = &job,
                              .inputs = {{input.data}},
                              .outputs = {{output.data}},
                              .cancel = &(int){0}};
    double serial, threaded;
    TD_TRY(median_microseconds(&h->serial, run, &serial, error));
    TD_TRY(median_microseconds(&h->threaded, run, &threaded, error));
    printf("%-28s %12.1f %12.1f %10.1f\n", td_quote(t.name).text, serial, threaded,
           (double)(input.bytes + output.bytes) / serial / 1e3);
    return TD_OK;
}

td_code time_cases(harness *h, const char *path, td_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return td_fail(error, TD_NOT_FOUND, "cannot open %s: %s", path, strerror(errno));
    printf("%-28s %12s %12s %10s\n", "case", "1 thread, us", "threaded, us", "GB/s on 1");
    TD_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    td_code code = TD_OK;
    for (int number = 1; code == TD_OK && getline(&line, &capacity, file) > 0; number++) {
        if (line[strspn(line, " \t\r\n")])
            code = time_case(h, line, error);
        if (code != TD_OK)
            td_error_prefix(error, "%s, line %d", path, number);
    }
    fclose(file);
    return code;
}
