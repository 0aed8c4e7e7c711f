#include "client/cli/commands/show/statistics.h"

#include <math.h>

#include "client/cli/formats/parallel.h"
#include "core/error.h"
#include "core/half.h"
#include "core/spec.h"
#include "core/tensor.h"

enum { BLOCK = 1024, MOST_PARTS = 64, LEAST_PART = 1 << 18 };

typedef struct moments {
    int64_t count;
    double min, max;
    long double sum, squares; /* of the distances from the mean */
} moments;

static const moments no_moments = {0, INFINITY, -INFINITY};

static void merge(moments *all, const moments *part)
{
    if (part->count == 0)
        return;
    const long double gap = all->count ? part->sum / part->count - all->sum / all->count : 0;
    all->squares +=
        part->squares + gap * gap * all->count * part->count / (all->count + part->count);
    all->sum += part->sum;
    all->count += part->count;
    all->min = fmin(all->min, part->min);
    all->max = fmax(all->max, part->max);
}

/* Returns how many are not NaN. */
static int load(const td_tensor *tensor, int64_t first, int64_t end, double *block)
{
    int count = 0;
#define LOAD(value)                         \
    for (int64_t i = first; i < end; i++) { \
        const double loaded = (value);      \
        block[count] = loaded;              \
        count += loaded == loaded;          \
    }                                       \
    return count
#define AS(type) ((const type *)tensor->data)[i]
    switch (td_is_quantized(&tensor->spec) ? TD_DTYPE_NONE : tensor->spec.dtype) {
    case TD_FLOAT16: LOAD(td_from_float16(AS(uint16_t)));
    case TD_BFLOAT16: LOAD(td_from_bfloat16(AS(uint16_t)));
    case TD_FLOAT32: LOAD(AS(float));
    case TD_FLOAT64: LOAD(AS(double));
    case TD_INT8: LOAD(AS(int8_t));
    case TD_INT16: LOAD(AS(int16_t));
    case TD_INT32: LOAD(AS(int32_t));
    case TD_INT64: LOAD((double)AS(int64_t));
    case TD_UINT8: LOAD(AS(uint8_t));
    case TD_UINT16: LOAD(AS(uint16_t));
    default: LOAD(td_tensor_value(tensor, i));
    }
}

/* In one pass. Distances from one of the elements keep it accurate. */
static moments moments_of(const double *block, int count)
{
    const double origin = isfinite(block[0]) ? block[0] : 0;
    double min = INFINITY, max = -INFINITY, sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        const double distance = block[i] - origin;
        min = block[i] < min ? block[i] : min;
        max = block[i] > max ? block[i] : max;
        sum += distance;
        squares += distance * distance;
    }
    return (moments){count, min, max, (long double)origin * count + sum,
                     squares - (long double)sum * sum / count};
}

typedef struct survey {
    const td_tensor *tensor;
    int64_t elements, part_size;
    moments parts[MOST_PARTS];
} survey;

static void survey_part(void *context, int64_t part)
{
    survey *s = context;
    moments all = no_moments;
    const int64_t end = td_min((part + 1) * s->part_size, s->elements);
    double block[BLOCK] = {0};
    for (int64_t first = part * s->part_size; first < end; first += BLOCK) {
        const int count = load(s->tensor, first, td_min(first + BLOCK, end), block);
        const moments found = count ? moments_of(block, count) : no_moments;
        merge(&all, &found);
    }
    s->parts[part] = all;
}

static statistics measure_here(const td_tensor *tensor)
{
    const int64_t elements = td_shape_elements(&tensor->spec.shape);
    survey s = {tensor, elements, td_max(td_ceil_div(elements, MOST_PARTS), LEAST_PART)};
    const int64_t parts = td_ceil_div(elements, s.part_size);
    parallel_for(parts, survey_part, &s);
    moments all = no_moments;
    for (int64_t i = 0; i < parts; i++)
        merge(&all, &s.parts[i]);
    statistics found = {all.min, all.max, (double)(all.sum / all.count),
                        (double)sqrtl(fabsl(all.squares) / all.count), elements - all.count};

    const bool was_rounded = !td_is_float(tensor->spec.dtype) && !td_is_quantized(&tensor->spec) &&
                             fmax(-all.min, all.max) >= 0x1p53;
    for (int64_t i = 0; was_rounded && i < elements; i++) {
        const long double value = td_element(tensor->spec.dtype, tensor->data, i);
        found.min = i == 0 || value < found.min ? value : found.min;
        found.max = i == 0 || value > found.max ? value : found.max;
    }
    return found;
}

/* Gives each output's one element. */
static td_code ask(const specimen *s, td_graph graph, long double *values, td_error *error)
{
    td_input input = {"x", .resident = s->input.resident, .views = s->input.views};
    graph.inputs = &input;
    graph.input_count = 1;
    td_reply *reply;
    TD_TRY(td_client_execute(s->client, &graph, &reply, error));
    for (size_t i = 0; i < reply->output_count && i < graph.outputs.count; i++) {
        const td_tensor *got = &reply->outputs[i].tensor;
        values[i] =
            td_shape_elements(&got->spec.shape) ? td_element(got->spec.dtype, got->data, 0) : 0;
    }
    td_reply_free(reply);
    return TD_OK;
}

static td_code measure_there(const specimen *s, statistics *found, td_error *error)
{
    static const char *const x[] = {"x", "x"}, *const names[] = {"min", "max", "mean", "std",
                                                                 "plain"};
    static const td_reduce reductions[] = {{TD_REDUCE_MIN, .skip_nan = true},
                                           {TD_REDUCE_MAX, .skip_nan = true},
                                           {TD_REDUCE_MEAN, TD_FLOAT64, .skip_nan = true},
                                           {TD_REDUCE_STD, TD_FLOAT64, .skip_nan = true},
                                           {TD_REDUCE_MAX}};
    enum { COUNT = TD_COUNT(reductions) };
    td_step steps[COUNT];
    for (int i = 0; i < COUNT; i++)
        steps[i] = (td_step){{TD_OP_REDUCE, .reduce = reductions[i]}, {1, x}, {1, &names[i]}};
    long double values[COUNT] = {0};
    TD_TRY(ask(s, (td_graph){.steps = steps, COUNT, {COUNT, names}}, values, error));
    *found = (statistics){values[0], values[1], (double)values[2], (double)values[3]};
    if (!isnan(values[4]))
        return TD_OK;

    /* Only now, since this takes the daemon a byte for each element. */
    steps[0] = (td_step){{TD_OP_BINARY, .binary = {TD_BINARY_NE}}, {2, x}};
    steps[1] = (td_step){{TD_OP_REDUCE, .reduce = {TD_REDUCE_SUM}}, .outputs = {1, names}};
    TD_TRY(ask(s, (td_graph){.steps = steps, 2, {1, names}}, values, error));
    found->nans = (int64_t)values[0];
    return TD_OK;
}

td_code measure_specimen(const specimen *s, statistics *found, td_error *error)
{
    if (s->input.resident)
        return measure_there(s, found, error);
    *found = measure_here(&s->input.tensor);
    return TD_OK;
}
