/* A tensor of 34 million floats, more than the 128 MiB that some devices can bind at once. The
 * reference would take many seconds, so the elements are small integers and plain loops judge. */
#include <inttypes.h>
#include <math.h>

#include "core/error.h"
#include "tests/backends/data.h"
#include "tests/backends/required.h"
#include "tests/backends/suites.h"

enum { ROWS = 8501, COLUMNS = 4001, COUNT = ROWS * COLUMNS, PEAK_AT = COUNT - 77 };

static float element_at(int64_t i)
{
    return i == PEAK_AT ? 2000 : (float)((uint32_t)i * 2654435761U >> 22);
}

static double total(int64_t output)
{
    int64_t sum = output;
    for (int64_t i = 0; i < COUNT; i++)
        sum += (int64_t)element_at(i);
    return (double)sum;
}

static double place_of_peak(int64_t output)
{
    return (double)(PEAK_AT + output);
}

static double column_mean(int64_t column)
{
    double sum = 0;
    for (int64_t row = 0; row < ROWS; row++)
        sum += element_at(row * COLUMNS + column);
    return sum / ROWS;
}

/* Windows of 3 by 1, 2 rows apart, so that some lie across any cut. */
static double window_max(int64_t output)
{
    const int64_t first = output + output / COLUMNS * COLUMNS;
    return fmaxf(element_at(first),
                 fmaxf(element_at(first + COLUMNS), element_at(first + 2L * COLUMNS)));
}

typedef struct vast_trial {
    const char *name;
    td_op op;
    double (*expected)(int64_t output);
    double tolerance;
} vast_trial;

static td_code judge_vast(const harness *h, const vast_trial *t, void *input, td_error *error)
{
    td_job job;
    TD_TRY(td_op_resolve(&t->op, &(td_spec){TD_FLOAT32, .shape = {2, {ROWS, COLUMNS}}}, 1, &job,
                         error));
    TD_CLEANUP(guarded_destroy)
    guarded output = guarded_create(td_spec_bytes(&job.outputs[0]), true);
    const td_code code =
        run_job(&h->threaded, h->device, &job, &input, (void *[]){output.data}, error);
    TD_TRY(unless_required(h, &job, code, error));
    const td_tensor result = {job.outputs[0], output.data};
    for (int64_t i = 0, count = td_shape_elements(&result.spec.shape); i < count; i++) {
        const double got = td_tensor_value(&result, i), expected = t->expected(i);
        if (!(fabs(got - expected) <= t->tolerance * expected))
            return td_fail(error, TD_DATA_LOSS, "output[%" PRId64 "] is %.10g; it must be %.10g", i,
                           got, expected);
    }
    return TD_OK;
}

void suite_vast(harness *h)
{
    static const vast_trial trials[] = {
        {"sum", {TD_OP_REDUCE, .reduce = {TD_REDUCE_SUM}}, total, 4e-6},
        {"argmax", {TD_OP_REDUCE, .reduce = {TD_REDUCE_ARGMAX}}, place_of_peak},
        {"mean of columns",
         {TD_OP_REDUCE, .reduce = {TD_REDUCE_MEAN, .axes = {1, {0}}}},
         column_mean,
         4e-6},
        {"max pooling",
         {TD_OP_POOL, .pool = {TD_POOL_MAX, .kernel = {2, {3, 1}}, .stride = {2, {2, 1}}}},
         window_max},
    };
    TD_CLEANUP(guarded_destroy) guarded input = guarded_create(COUNT * sizeof(float), true);
    for (int64_t i = 0; i < COUNT; i++)
        ((float *)(void *)input.data)[i] = element_at(i);
    guarded_make_read_only(&input);
    for (size_t i = 0; i < TD_COUNT(trials); i++) {
        td_error error;
        if (is_due(h) && !tally_up(&h->tally, judge_vast(h, &trials[i], input.data, &error)))
            printf("FAILED trial %zu: %s of a vast tensor\n    %s\n", i, trials[i].name,
                   error.message);
    }
}
