#include "tests/backends/reference.h"

#include <err.h>
#include <math.h>

#include "core/spec.h"
#include "core/tensor.h"
#include "core/util.h"
#include "tests/backends/indices.h"

/* Collects one output's elements. */
typedef struct collector {
    const td_tensor *input;
    bool skip_nan;
    long double *values;
    int64_t *positions;
    int64_t count, capacity, skipped;
} collector;

static void collect(collector *c, int64_t offset, int64_t position)
{
    const td_spec *spec = &c->input->spec;
    long double value = td_element(spec->dtype, c->input->data, offset);
    if (td_is_quantized(spec))
        value = (value - spec->quant.zero_point) * spec->quant.scale;
    if (c->skip_nan && isnan(value)) {
        c->skipped++;
        return;
    }
    if (c->count == c->capacity) {
        c->capacity = 2 * c->capacity + 64;
        c->values = reallocarray(c->values, (size_t)c->capacity, sizeof *c->values);
        c->positions = reallocarray(c->positions, (size_t)c->capacity, sizeof *c->positions);
        if (!c->values || !c->positions)
            errx(1, "the reference is out of memory");
    }
    c->values[c->count] = value;
    c->positions[c->count++] = position;
}

static void collector_clear(collector *c)
{
    free(c->values);
    free(c->positions);
}

static sample sample_of(const collector *c, td_dtype output)
{
    return (sample){&c->input->spec, output, c->values, c->positions, c->count};
}

/* How pooling treats one axis of the tensor. */
typedef struct axis_rule {
    int64_t input, output, kernel, stride, dilation, before, after;
    bool adaptive;
} axis_rule;

static int64_t option_at(const td_spatial *option, int64_t i, int64_t fallback)
{
    return option->count == 0 ? fallback : option->at[option->count == 1 ? 0 : i];
}

static axis_rule rule_for(const td_pool *pool, const td_shape *shape, int64_t axis)
{
    const int64_t spatial = !pool->global       ? pool->kernel.count + pool->adaptive.count
                            : pool->global_axes ? pool->global_axes
                                                : shape->rank - 2;
    const int64_t i =
        axis - (shape->rank - spatial - (pool->layout == TD_NHWC && shape->rank > spatial));
    const int64_t input = shape->dims[axis];
    if (i < 0 || i >= spatial)
        return (axis_rule){input, input, 1, 1, 1};
    if (!pool->kernel.count)
        return (axis_rule){input, option_at(&pool->adaptive, i, 1), .dilation = 1,
                           .adaptive = true};

    const int64_t kernel = pool->kernel.at[i];
    axis_rule r = {input,
                   0,
                   kernel,
                   option_at(&pool->stride, i, kernel),
                   option_at(&pool->dilation, i, 1),
                   option_at(&pool->pad_begin, i, 0),
                   option_at(&pool->pad_end, i, 0)};
    const int64_t span = r.dilation * (kernel - 1) + 1;
    if (pool->padding != TD_PAD_EXPLICIT) {
        r.output = (input + r.stride - 1) / r.stride;
        const int64_t pad = td_max(0, (r.output - 1) * r.stride + span - input);
        r.before = pool->padding == TD_PAD_SAME ? pad / 2 : pad - pad / 2;
        r.after = pad - r.before;
        return r;
    }
    const long double steps =
        (long double)(input + r.before + r.after - span) / (long double)r.stride;
    r.output = (int64_t)(pool->rounding == TD_ROUND_FLOOR ? floorl(steps) : ceill(steps)) + 1;
    if (pool->rounding == TD_ROUND_CEIL && (r.output - 1) * r.stride >= input + r.before)
        r.output--;
    r.output = r.output < 1 ? -1 : r.output;
    return r;
}

/* Output `o` has its places from `first` up to `end`, in the input or in declared padding. */
typedef struct extent {
    int64_t first, end;
} extent;

static extent extent_of(const axis_rule *r, int64_t o)
{
    if (r->adaptive)
        return (extent){o * r->input / r->output, ((o + 1) * r->input + r->output - 1) / r->output};
    const int64_t first = o * r->stride - r->before;
    return (extent){first, td_min(first + r->kernel * r->dilation, r->input + r->after)};
}

static int64_t places_in(const axis_rule *rules, const int64_t *output_index, int64_t rank)
{
    int64_t places = 1;
    for (int64_t axis = 0; axis < rank; axis++) {
        const extent e = extent_of(&rules[axis], output_index[axis]);
        places *= td_ceil_div(td_max(e.end - e.first, 0), rules[axis].dilation);
    }
    return places;
}

/* Collects a window from `axis` inwards. It steps over the padding, which may be vast. */
static void collect_window(collector *c, const axis_rule *rules, const int64_t *output_index,
                           int64_t rank, int64_t axis, int64_t offset)
{
    if (axis >= rank) {
        collect(c, offset, offset);
        return;
    }
    const axis_rule *r = &rules[axis];
    const extent e = extent_of(r, output_index[axis]);
    for (int64_t at = e.first + td_round_up(td_max(-e.first, 0), r->dilation);
         at < td_min(e.end, r->input); at += r->dilation)
        collect_window(c, rules, output_index, rank, axis + 1, offset * r->input + at);
}

static bounds as_codes(bounds real, td_quant quant)
{
    return (bounds){roundl(real.low / quant.scale) + quant.zero_point - 1,
                    roundl(real.high / quant.scale) + quant.zero_point + 1};
}

static void walk_pool(const td_pool *pool, const td_tensor *input, const td_spec *output,
                      verdict_fn *verdict, void *context)
{
    axis_rule rules[TD_MAX_RANK] = {0};
    for (int64_t axis = 0; axis < output->shape.rank; axis++)
        rules[axis] = rule_for(pool, &input->spec.shape, axis);

    TD_CLEANUP(collector_clear) collector c = {input, pool->skip_nan};
    int64_t index[TD_MAX_RANK] = {0}, number = 0;
    do {
        c.count = c.skipped = 0;
        if (td_shape_elements(&input->spec.shape) > 0) /* or its other axes may be vast */
            collect_window(&c, rules, index, output->shape.rank, 0, 0);
        const int64_t places = places_in(rules, index, output->shape.rank);
        const sample window = sample_of(&c, output->dtype);
        bounds b = pooled_bounds(pool->mode, pool->p != 0 ? pool->p : 2,
                                 pool->count_pad ? places - c.skipped : c.count, &window);
        if (output->dtype == TD_BOOL)
            b = (bounds){roundl(b.low), roundl(b.high)};
        if (!verdict(context, 0, number, td_is_quantized(output) ? as_codes(b, output->quant) : b))
            return;
        if (pool->indices &&
            !verdict(context, 1, number, reduced_bounds(TD_REDUCE_ARGMAX, false, &window)))
            return;
        number++;
    } while (next_index(index, &output->shape));
}

static td_reduce as_reduce(const td_op *op)
{
    if (op->kind == TD_OP_REDUCE)
        return op->reduce;
    td_reduce reduce = {op->contract.mode, op->contract.out_dtype, op->contract.axes,
                        .skip_nan = op->contract.skip_nan};
    for (int i = 0; i < reduce.axes.count; i++)
        reduce.axes.at[i] -= 4;
    return reduce;
}

static bool is_reduced(const td_reduce *reduce, int64_t axis, int64_t rank)
{
    return reduce->axes.count == 0 || is_listed(&reduce->axes, axis, rank);
}

static void walk_reduce(const td_reduce *reduce, const td_tensor *input, const td_tensor *mask,
                        td_dtype output, verdict_fn *verdict, void *context)
{
    const td_shape *shape = &input->spec.shape;
    td_shape kept = *shape, slice = *shape;
    for (int64_t axis = 0; axis < shape->rank; axis++)
        (is_reduced(reduce, axis, shape->rank) ? &kept : &slice)->dims[axis] = 1;

    TD_CLEANUP(collector_clear) collector c = {input, reduce->skip_nan};
    int64_t outer[TD_MAX_RANK] = {0}, inner[TD_MAX_RANK] = {0}, number = 0;
    const int64_t slice_count = td_shape_elements(&slice);
    do {
        c.count = 0;
        for (int64_t position = 0; position < slice_count; position++, next_index(inner, &slice)) {
            int64_t index[TD_MAX_RANK];
            for (int64_t axis = 0; axis < shape->rank; axis++)
                index[axis] = outer[axis] + inner[axis];
            if (!mask ||
                td_tensor_value(mask, offset_in(&mask->spec.shape, index, shape->rank)) != 0)
                collect(&c, offset_in(shape, index, shape->rank), position);
        }
        const sample elements = sample_of(&c, output);
        if (!verdict(context, 0, number++, reduced_bounds(reduce->mode, reduce->last, &elements)))
            return;
    } while (next_index(outer, &kept));
}

static td_dtype reduced_dtype(const td_op *op, const td_spec *input)
{
    const td_reduce reduce = as_reduce(op);
    const td_dtype values = td_is_quantized(input) ? TD_FLOAT32 : input->dtype;
    if (reduce.out_dtype)
        return reduce.out_dtype;
    switch (reduce.mode) {
    case TD_REDUCE_ALL:
    case TD_REDUCE_ANY: return op->kind == TD_OP_CONTRACT ? values : TD_BOOL;
    case TD_REDUCE_ARGMAX:
    case TD_REDUCE_ARGMIN: return TD_INT64;
    case TD_REDUCE_MAX:
    case TD_REDUCE_MIN: return values;
    case TD_REDUCE_SUM:
    case TD_REDUCE_PRODUCT:
    case TD_REDUCE_L1:
    case TD_REDUCE_SUMSQ:
        if (!td_is_float(values))
            return td_dtype_class_of(values) == TD_CLASS_UNSIGNED ? TD_UINT64 : TD_INT64;
        return values;
    default: return td_is_float(values) ? values : TD_FLOAT64;
    }
}

bool reference_spec(const td_op *op, const td_spec *input, td_spec *output)
{
    const td_shape *shape = &input->shape;
    if (op->kind == TD_OP_POOL) {
        *output = *input;
        output->quant = op->pool.out_quant.scale != 0 ? op->pool.out_quant : input->quant;
        bool fits = true;
        for (int64_t axis = 0; axis < shape->rank; axis++) {
            output->shape.dims[axis] = rule_for(&op->pool, shape, axis).output;
            fits &= output->shape.dims[axis] >= 0;
        }
        return fits;
    }

    const td_reduce reduce = as_reduce(op);
    const bool needs_element = reduce.mode == TD_REDUCE_ARGMAX || reduce.mode == TD_REDUCE_ARGMIN;
    int64_t kept = 0;
    for (int64_t axis = 0; axis < shape->rank; axis++)
        kept += !is_reduced(&reduce, axis, shape->rank);
    *output = (td_spec){reduced_dtype(op, input)};
    while (op->kind == TD_OP_CONTRACT && output->shape.rank < 4 - kept)
        output->shape.dims[output->shape.rank++] = 1;
    for (int64_t axis = 0; axis < shape->rank; axis++) {
        if (!is_reduced(&reduce, axis, shape->rank))
            output->shape.dims[output->shape.rank++] = shape->dims[axis];
        else if (needs_element && shape->dims[axis] == 0)
            return false;
        else if (reduce.keep_dims)
            output->shape.dims[output->shape.rank++] = 1;
    }
    return true;
}

void reference_walk(const td_op *op, const td_tensor *input, const td_tensor *mask,
                    verdict_fn *verdict, void *context)
{
    td_spec output;
    if (!reference_spec(op, &input->spec, &output) || td_shape_elements(&output.shape) == 0)
        return;
    if (op->kind == TD_OP_POOL) {
        walk_pool(&op->pool, input, &output, verdict, context);
    } else {
        const td_reduce reduce = as_reduce(op);
        walk_reduce(&reduce, input, mask, output.dtype, verdict, context);
    }
}
