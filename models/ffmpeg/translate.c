/* ONNX has its channels first, so each input is transposed on the way in and each output on the way
 * out. */
#include "models/ffmpeg/translate.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/error.h"
#include "core/program.h"
#include "models/ffmpeg/layers.h"
#include "models/onnx/writer.h"

static const td_axes channels_first = {4, {0, 3, 1, 2}}, channels_last = {4, {0, 2, 3, 1}};

/* What an operand holds at some point. */
typedef struct value {
    const char *name; /* NULL until it is written */
    int64_t channels; /* may be TD_DYNAMIC */
} value;

static const char *transposed(td_writer *w, const char *x, td_axes order)
{
    const char *y = td_write_node(w, "Transpose", x);
    td_set_list(w, "perm", order);
    return y;
}

static const char *activated(td_writer *w, const char *x, int32_t activation)
{
    static const char *const names[TD_LAST_ACTIVATION + 1] = {"Relu", "Tanh", "Sigmoid", NULL,
                                                              "LeakyRelu"};
    if (!names[activation])
        return x;
    const char *y = td_write_node(w, names[activation], x);
    if (activation == TD_LAST_ACTIVATION)
        td_set_number(w, "alpha", 0.2F);
    return y;
}

static const char *convolved(td_writer *w, const td_layer *layer, const char *x)
{
    /* An even kernel reaches further back than forward, and "valid" trims the shorter reach from
     * both sides, so its first output still reads zeros. */
    const int64_t k = layer->kernel, dilation = layer->dilation;
    int64_t before = k / 2 * dilation, after = (k - 1) / 2 * dilation;
    if (layer->edge == TD_EDGE_VALID) {
        before -= after;
        after = 0;
    } else if (layer->edge == TD_EDGE_CLAMP && before > 0) {
        const td_axes pads = {8, {0, 0, before, before, 0, 0, after, after}};
        x = td_write_node(w, "Pad", x, td_write_list(w, pads));
        td_set_text(w, "mode", "edge");
        before = after = 0;
    }
    const td_axes shape = {4, {layer->out_channels, k, k, layer->in_channels}};
    const char *weights = transposed(w, td_write_floats(w, shape, layer->weights), channels_first);
    const char *bias =
        layer->bias.size ? td_write_floats(w, (td_axes){1, {shape.at[0]}}, layer->bias) : NULL;
    const char *y = td_write_node(w, "Conv", x, weights, bias);
    td_set_list(w, "dilations", (td_axes){2, {dilation, dilation}});
    td_set_list(w, "pads", (td_axes){4, {before, before, after, after}});
    return activated(w, y, layer->mode);
}

/* ONNX Runtime makes "same" padding negative where the last window ends short of the edge, which
 * shifts every window. So what lies past that window is cut off first. */
static const char *cropped(td_writer *w, const td_layer *layer, const char *x)
{
    const char *plane = td_write_list(w, (td_axes){2, {2, 3}});
    const char *stride = td_write_integer(w, layer->stride);
    const char *size = td_write_node(w, "Gather", td_write_node(w, "Shape", x), plane);
    const char *last = td_write_node(w, "Sub", size, td_write_integer(w, 1));
    const char *start = td_write_node(w, "Mul", td_write_node(w, "Div", last, stride), stride);
    const char *end = td_write_node(w, "Add", start, td_write_integer(w, layer->kernel));
    return td_write_node(w, "Slice", x, td_write_list(w, (td_axes){2}), end, plane);
}

static const char *pooled(td_writer *w, const td_layer *layer, const char *x)
{
    const char *y = td_write_node(w, "AveragePool", x);
    td_set_list(w, "kernel_shape", (td_axes){2, {layer->kernel, layer->kernel}});
    td_set_list(w, "strides", (td_axes){2, {layer->stride, layer->stride}});
    td_set_text(w, "auto_pad", layer->edge == TD_EDGE_SAME ? "SAME_UPPER" : "VALID");
    return y;
}

/* The items from `first` backwards. A mirror that is wider than the input fails in Gather. */
static const char *reversed(td_writer *w, const char *x, int axis, int64_t first, int64_t count)
{
    const char *indices =
        td_write_node(w, "Range", td_write_integer(w, first), td_write_integer(w, first - count),
                      td_write_integer(w, -1));
    const char *y = td_write_node(w, "Gather", x, indices);
    td_set_integer(w, "axis", axis);
    return y;
}

/* ONNX's Pad cannot repeat the edge of a mirror. */
static const char *padded(td_writer *w, const td_layer *layer, const char *x)
{
    td_axes pads = {8};
    for (int axis = 0; axis < 4; axis++) {
        pads.at[axis] = layer->pads[channels_first.at[axis]][0];
        pads.at[axis + 4] = layer->pads[channels_first.at[axis]][1];
    }
    if (layer->mode == TD_FILL_ZERO)
        return td_write_node(w, "Pad", x, td_write_list(w, pads));
    const int skipped = layer->mode == TD_FILL_REFLECT;
    for (int axis = 0; axis < 4; axis++) {
        const int64_t before = pads.at[axis], after = pads.at[axis + 4];
        if (before + after == 0)
            continue;
        const char *head = before ? reversed(w, x, axis, before - 1 + skipped, before) : NULL;
        const char *tail = after ? reversed(w, x, axis, -1 - skipped, after) : NULL;
        x = head ? td_write_node(w, "Concat", head, x, tail) : td_write_node(w, "Concat", x, tail);
        td_set_integer(w, "axis", axis);
    }
    return x;
}

static const char *truncated(td_writer *w, const char *x)
{
    return td_write_node(w, "Mul", td_write_node(w, "Sign", x),
                         td_write_node(w, "Floor", td_write_node(w, "Abs", x)));
}

static const char *combined(td_writer *w, int32_t op, const char *x, const char *y)
{
    static const char *const names[TD_FLOORMOD] = {"Sub", "Add", "Mul", "Div", "Min"};
    if (op != TD_FLOORMOD)
        return td_write_node(w, names[op], x, y);
    const char *remainder = td_write_node(w, "Mod", truncated(w, x), truncated(w, y));
    td_set_integer(w, "fmod", 1);
    return remainder;
}

static const char *mapped(td_writer *w, int32_t op, const char *x)
{
    static const char *const names[TD_LAST_UNARY + 1] = {
        "Abs",  "Sin",   "Cos",   "Tan",   "Asin", "Acos",  "Atan", "Sinh", "Cosh",
        "Tanh", "Asinh", "Acosh", "Atanh", "Ceil", "Floor", NULL,   "Exp",
    };
    if (op != TD_UNARY_ROUND)
        return td_write_node(w, names[op], x);

    /* Ties go away from zero, and in ONNX's Round to even. A full half would round 0.49999997 up.
     */
    const char *half = td_write_number(w, nextafterf(0.5F, 0));
    const char *nudge = td_write_node(w, "Mul", td_write_node(w, "Sign", x), half);
    return truncated(w, td_write_node(w, "Add", x, nudge));
}

static const char *write_layer(td_writer *w, const td_layer *layer, const char *x, const char *y)
{
    switch (layer->kind) {
    case TD_LAYER_CONV:
    case TD_LAYER_DENSE: return convolved(w, layer, x);
    case TD_LAYER_PAD: return padded(w, layer, x);
    case TD_LAYER_AVG_POOL: return pooled(w, layer, x);
    case TD_LAYER_BINARY: return combined(w, layer->mode, x, y);
    case TD_LAYER_UNARY: return mapped(w, layer->mode, x);
    case TD_LAYER_MAXIMUM: /* which turns NaN into the scalar */
        return td_write_node(w, "Where", td_write_node(w, "Greater", x, y), x, y);
    case TD_LAYER_DEPTH_TO_SPACE: break;
    }
    const char *spread = td_write_node(w, "DepthToSpace", x);
    td_set_integer(w, "blocksize", layer->block);
    return spread;
}

/* Turns *channels from the input's into the output's. */
static td_code follow_channels(const td_layer *layer, int64_t *channels, td_error *error)
{
    const int64_t given = *channels, area = (int64_t)layer->block * layer->block;
    if (layer->in_channels)
        *channels = layer->out_channels;
    if (given == TD_DYNAMIC)
        return TD_OK;
    if (layer->in_channels && given != layer->in_channels)
        return td_invalid(error, "it takes %d channels, but is given %" PRId64, layer->in_channels,
                          given);
    if (area && given % area != 0)
        return td_invalid(error, "blocks of %d by %d do not divide its %" PRId64 " channels",
                          layer->block, layer->block, given);
    *channels = *channels / td_max(area, 1) + layer->pads[3][0] + layer->pads[3][1];
    return TD_OK;
}

static td_code check_binary(const td_layer *layer, const value *x, const value *y, td_error *error)
{
    if (layer->inputs[0].is_scalar && layer->inputs[1].is_scalar)
        return td_invalid(error, "both of its inputs are scalars");
    if (layer->mode == TD_FLOORMOD && layer->inputs[1].is_scalar &&
        !(fabsf(layer->inputs[1].scalar) >= 1))
        return td_invalid(error, "it takes a remainder by %g, which truncates to 0",
                          layer->inputs[1].scalar);
    if (x->channels != y->channels && td_min(x->channels, y->channels) != TD_DYNAMIC)
        return td_invalid(error, "its inputs have %" PRId64 " and %" PRId64 " channels",
                          x->channels, y->channels);
    return TD_OK;
}

static td_code add_layer(td_writer *w, const td_layer *layer, bool for_runtime, value *values,
                         td_error *error)
{
    value in[2] = {{NULL, TD_DYNAMIC}, {NULL, TD_DYNAMIC}};
    const bool has_two = layer->kind == TD_LAYER_BINARY || layer->kind == TD_LAYER_MAXIMUM;
    for (int i = 0; i < 1 + has_two; i++) {
        const td_layer_input *input = &layer->inputs[i];
        in[i] = input->is_scalar ? (value){td_write_number(w, input->scalar), TD_DYNAMIC}
                                 : values[input->operand];
        if (!in[i].name)
            return td_invalid(error, "it reads operand %d, which nothing has written",
                              input->operand);
        if (!input->is_scalar && input->operand == layer->output)
            return td_invalid(error, "it writes operand %d, which it also reads", layer->output);
    }
    if (layer->kind == TD_LAYER_BINARY)
        TD_TRY(check_binary(layer, &in[0], &in[1], error));
    int64_t channels = td_max(in[0].channels, in[1].channels);
    TD_TRY(follow_channels(layer, &channels, error));
    if (for_runtime && layer->edge == TD_EDGE_SAME && layer->stride > layer->kernel)
        in[0].name = cropped(w, layer, in[0].name);
    values[layer->output] = (value){write_layer(w, layer, in[0].name, in[1].name), channels};
    return TD_OK;
}

static td_axes frames_of(int64_t channels)
{
    return (td_axes){4, {TD_DYNAMIC, TD_DYNAMIC, TD_DYNAMIC, channels}};
}

static td_code add_outputs(td_writer *w, const td_network *network, const value *values,
                           td_error *error)
{
    for (int32_t i = 0; i < network->operand_count; i++) {
        const td_operand *operand = &network->operands[i];
        if (operand->role != TD_ROLE_OUTPUT)
            continue;
        if (!values[i].name)
            return td_invalid(error, "no layer writes its output %s", td_quote(operand->name).text);
        for (size_t j = 0; j < w->graph.n_input; j++)
            if (strcmp(w->graph.input[j]->name, operand->name) == 0)
                return td_invalid(error, "%s is both an input and an output",
                                  td_quote(operand->name).text);
        transposed(w, values[i].name, channels_last);
        td_write_output(w, operand->name, frames_of(values[i].channels));
    }
    return w->graph.n_output ? TD_OK : td_invalid(error, "none of its operands is an output");
}

td_code td_ffmpeg_translate(td_bytes file, bool for_runtime, td_snapshot *onnx, td_error *error)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    td_network network = {0};
    TD_TRY(td_network_read(file, &arena, &network, error));
    value *values = TD_ARENA_NEW(&arena, value, (size_t)network.operand_count);
    if (!values)
        return td_out_of_memory(error);

    td_writer w = {&arena};
    for (int32_t i = 0; i < network.operand_count; i++) {
        const td_operand *operand = &network.operands[i];
        if (operand->role != TD_ROLE_INPUT)
            continue;
        const int64_t channels = operand->channels ? operand->channels : TD_DYNAMIC;
        td_write_input(&w, operand->name, frames_of(channels));
        values[i] = (value){transposed(&w, operand->name, channels_first), channels};
    }
    for (int32_t i = 0; i < network.layer_count; i++)
        TD_TRY(td_blame(add_layer(&w, &network.layers[i], for_runtime, values, error), "layers",
                        (size_t)i, error));
    TD_TRY(add_outputs(&w, &network, values, error));
    return td_writer_pack(&w, onnx, error);
}
