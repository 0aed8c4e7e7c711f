#include "tests/backends/cases.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "core/error.h"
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
    const char *op, *mode = "", *dtype, *layout = "nchw";
    json_t *shape, *axes = NULL, *kernel = NULL, *stride = NULL, *dilation = NULL, *pad = NULL;
    json_t *mask = NULL;
    int skip_nan = false, last = false;
    json_error_t why;
    if (json_unpack_ex(
            json, &why, JSON_STRICT, "{s:s,s:s,s?s,s:s,s:o,s?s,s?o,s?o,s?o,s?o,s?o,s?o,s?b,s?b}",
            "name", &t->name, "op", &op, "mode", &mode, "dtype", &dtype, "shape", &shape, "layout",
            &layout, "axes", &axes, "kernel", &kernel, "stride", &stride, "dilation", &dilation,
            "pad", &pad, "mask", &mask, "skip_nan", &skip_nan, "last", &last) != 0)
        return td_invalid(error, "%s", why.text);

    t->input.dtype = td_dtype_from_name(dtype);
    bool fits = read_list(shape, TD_MAX_RANK, &t->input.shape.rank, t->input.shape.dims);
    if (strcmp(op, "pool") == 0) {
        td_pool *pool = &t->op.pool;
        t->op.kind = TD_OP_POOL;
        pool->mode = td_pool_mode_from_name(mode);
        pool->skip_nan = skip_nan;
        pool->layout = strcmp(layout, "nhwc") == 0   ? TD_NHWC
                       : strcmp(layout, "nchw") == 0 ? TD_NCHW
                                                     : TD_LAYOUT_END;
        fits &= read_spatial(kernel, &pool->kernel) && read_spatial(stride, &pool->stride) &&
                read_spatial(dilation, &pool->dilation) && read_spatial(pad, &pool->pad_begin) &&
                read_spatial(pad, &pool->pad_end);
    } else if (strcmp(op, "reduce") == 0) {
        t->op = (td_op){TD_OP_REDUCE, .reduce = {td_reduce_mode_from_name(mode),
                                                 .skip_nan = skip_nan, .last = last}};
        t->mask.dtype = mask ? TD_BOOL : TD_DTYPE_NONE;
        fits &= read_list(mask, TD_MAX_RANK, &t->mask.shape.rank, t->mask.shape.dims);
        fits &= read_list(axes, TD_MAX_RANK, &t->op.reduce.axes.count, t->op.reduce.axes.at);
    } else if (strcmp(op, "copy") == 0) {
        t->op = (td_op){TD_OP_RESHAPE, .reshape = {{1, {-1}}}};
    }
    t->filling = filling_for(&t->op, FILL_UNIFORM);
    return fits ? TD_OK : td_invalid(error, "a list is too long");
}

static td_code visit_line(harness *h, const char *line, case_fn *visit, td_error *error)
{
    json_error_t why;
    json_auto_t *json = json_loads(line, 0, &why);
    if (!json)
        return td_invalid(error, "%s", why.text);
    trial t = {.seed = h->seed};
    td_job job;
    TD_TRY(read_case(json, &t, error));
    TD_TRY(td_op_resolve(&t.op, (td_spec[]){t.input, t.mask}, t.mask.dtype ? 2 : 1, &job, error));
    return visit(h, &t, &job, error);
}

td_code visit_cases(harness *h, const char *path, case_fn *visit, td_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return td_fail(error, TD_NOT_FOUND, "cannot open %s: %s", path, strerror(errno));
    TD_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    td_code code = TD_OK;
    for (int number = 1; code == TD_OK && getline(&line, &capacity, file) > 0; number++) {
        if (line[strspn(line, " \t\r\n")])
            code = visit_line(h, line, visit, error);
        if (code != TD_OK)
            td_error_prefix(error, "%s, line %d", path, number);
    }
    fclose(file);
    return code;
}

static td_code check_case(harness *h, const trial *t, const td_job *job, td_error *error)
{
    (void)job, (void)error;
    run_trial(h, t);
    return TD_OK;
}

void suite_cases(harness *h)
{
    td_error error;
    if (visit_cases(h, h->cases, check_case, &error) == TD_OK)
        return;
    printf("FAILED %s\n", error.message);
    h->tally.failed++;
}
