#include "client/cli/commands/show/statistics.h"

#include <math.h>

#include "client/cli/commands/show/values.h"
#include "client/cli/formats/parallel.h"
#include "core/error.h"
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

/* In one pass, with several sums under way. Distances from one of the elements keep it accurate. */
static moments moments_of(double *block, int count)
{
    enum { LANES = 4 };
    const double origin = block[0];
    for (int i = count; i < BLOCK; i++)
        block[i] = origin; /* at no distance, so it changes nothing */
    double min[LANES], max[LANES], sum[LANES] = {0}, squares[LANES] = {0};
    for (int lane = 0; lane < LANES; lane++)
        min[lane] = max[lane] = origin;
    for (int i = 0; i < BLOCK; i += LANES)
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++) {
            const double value = block[i + lane], distance = value - origin;
            min[lane] = min[lane] < value ? min[lane] : value;
            max[lane] = max[lane] > value ? max[lane] : value;
            sum[lane] += distance;
            squares[lane] += distance * distance;
        }
    for (int lane = 1; lane < LANES; lane++) {
        min[0] = fmin(min[0], min[lane]);
        max[0] = fmax(max[0], max[lane]);
        sum[0] += sum[lane];
        squares[0] += squares[lane];
    }
    return (moments){count, min[0], max[0], (long double)origin * count + sum[0],
                     squares[0] - (long double)sum[0] * sum[0] / count};
}

static void survey_block(const td_tensor *tensor, int64_t first, int size, moments *all)
{
    double block[BLOCK];
    load_values(tensor, first, size, block);
    int count = size;
    moments found = moments_of(block, count);
    if (isnan(found.sum)) {
        count = 0;
        for (int i = 0; i < size; i++) {
            block[count] = block[i];
            count += !isnan(block[i]);
        }
        found = count ? moments_of(block, count) : no_moments;
    }
    if (isfinite(found.squares)) {
        merge(all, &found);
        return;
    }
    for (int i = 0; i < count; i++) /* infinities, or values whose squares need a long double */
        merge(all, &(moments){1, block[i], block[i], block[i], isinf(block[i]) ? NAN : 0});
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
    for (int64_t first = part * s->part_size; first < end; first += BLOCK)
        survey_block(s->tensor, first, (int)td_min(end - first, BLOCK), &all);
    s->parts[part] = all;
}

/* For 64-bit integers that a double would round. With its sign flipped, an int64 sorts as a uint64.
 */
static void find_exact_range(const td_tensor *tensor, int64_t elements, statistics *found)
{
    const uint64_t *data = tensor->data, flip = (uint64_t)(tensor->spec.dtype == TD_INT64) << 63;
    uint64_t min = UINT64_MAX, max = 0;
    for (int64_t i = 0; i < elements; i++) {
        min = (data[i] ^ flip) < min ? data[i] ^ flip : min;
        max = (data[i] ^ flip) > max ? data[i] ^ flip : max;
    }
    found->min = (long double)min - flip;
    found->max = (long double)max - flip;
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
    const td_dtype dtype = tensor->spec.dtype;
    if ((dtype == TD_INT64 || dtype == TD_UINT64) && fmax(-all.min, all.max) >= 0x1p53)
        find_exact_range(tensor, elements, &found);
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
