#include "models/ffmpeg/layers.h"

#include <string.h>

#include "core/error.h"
#include "core/program.h"

enum {
    MAX_LAYERS = 4096,
    MAX_OPERANDS = 2 * MAX_LAYERS,
    MAX_LENGTH = 1 << 16, /* of a kernel, stride, dilation, pad or block */
    MAX_CHANNELS = 1 << 24,
    NAME_KEPT = 127,
    FLOAT_OPERAND = 1,
};

/* The first failure sticks, and every field after it reads as its least value. */
typedef struct reader {
    td_bytes rest;
    int32_t operand_count;
    bool is_chain; /* the layout of 4.2 */
    td_code code;
    td_error *error;
} reader;

static td_bytes take(reader *r, uint64_t size, const char *name)
{
    if (!r->code && size > r->rest.size)
        r->code = td_invalid(r->error, "the file is truncated in the %s", name);
    const td_bytes taken = {r->rest.at, r->code ? 0 : size};
    r->rest = (td_bytes){r->rest.at + taken.size, r->rest.size - taken.size};
    return taken;
}

static int32_t integer(reader *r, const char *name, int32_t least, int32_t most)
{
    int32_t value = least;
    const td_bytes bytes = take(r, sizeof value, name);
    memcpy(&value, bytes.at, bytes.size);
    if (!r->code && (value < least || value > most))
        r->code =
            td_invalid(r->error, "the %s is %d; it must be %d to %d", name, value, least, most);
    return r->code ? least : value;
}

static td_layer_input scalar(reader *r)
{
    td_layer_input input = {.is_scalar = true};
    const td_bytes bytes = take(r, sizeof input.scalar, "scalar");
    memcpy(&input.scalar, bytes.at, bytes.size);
    return input;
}

static int32_t operand(reader *r)
{
    return integer(r, "operand", 0, r->operand_count - 1);
}

static bool flag(reader *r, const char *name)
{
    return integer(r, name, INT32_MIN, INT32_MAX) != 0;
}

static void read_convolution(reader *r, td_layer *layer)
{
    const bool is_dense = layer->kind == TD_LAYER_DENSE;
    layer->dilation = is_dense ? 1 : integer(r, "dilation", 1, MAX_LENGTH);
    layer->edge = is_dense ? TD_EDGE_VALID : integer(r, "padding", 0, TD_EDGE_CLAMP);
    layer->mode = integer(r, "activation", 0, TD_LAST_ACTIVATION);
    layer->in_channels = integer(r, "number of input channels", 1, MAX_CHANNELS);
    layer->out_channels = integer(r, "number of output channels", 1, MAX_CHANNELS);
    layer->kernel = is_dense ? 1 : integer(r, "kernel size", 1, MAX_LENGTH / layer->dilation);
    const bool has_bias = r->is_chain || flag(r, "bias flag");

    const uint64_t row = sizeof(float) * (uint64_t)layer->out_channels;
    uint64_t size;
    if (__builtin_mul_overflow(row * (uint64_t)layer->in_channels,
                               (uint64_t)layer->kernel * (uint64_t)layer->kernel, &size))
        size = UINT64_MAX;
    layer->weights = take(r, size, "weights");
    layer->bias = take(r, has_bias ? row : 0, "bias");
}

static void read_binary(reader *r, td_layer *layer)
{
    layer->mode = integer(r, "binary op", 0, TD_FLOORMOD);
    for (int i = 0; i < 2; i++)
        layer->inputs[i] =
            flag(r, "scalar flag") ? scalar(r) : (td_layer_input){.operand = operand(r)};
}

static void read_layer(reader *r, int32_t index, td_layer *layer)
{
    layer->kind = integer(r, "layer type", TD_LAYER_CONV,
                          r->is_chain ? TD_LAYER_DEPTH_TO_SPACE : TD_LAYER_DENSE);
    switch (layer->kind) {
    case TD_LAYER_CONV:
    case TD_LAYER_DENSE: read_convolution(r, layer); break;
    case TD_LAYER_DEPTH_TO_SPACE: layer->block = integer(r, "block size", 1, MAX_LENGTH); break;
    case TD_LAYER_PAD:
        layer->mode = integer(r, "pad mode", 0, TD_FILL_SYMMETRIC);
        for (int i = 0; i < 8; i++)
            layer->pads[i / 2][i % 2] = integer(r, "pad", 0, MAX_LENGTH);
        break;
    case TD_LAYER_MAXIMUM: layer->inputs[1] = scalar(r); break;
    case TD_LAYER_BINARY: read_binary(r, layer); break;
    case TD_LAYER_UNARY: layer->mode = integer(r, "unary op", 0, TD_LAST_UNARY); break;
    case TD_LAYER_AVG_POOL:
        layer->stride = integer(r, "stride", 1, MAX_LENGTH);
        layer->edge = integer(r, "padding", 0, TD_EDGE_SAME);
        layer->kernel = integer(r, "kernel size", 1, MAX_LENGTH);
        break;
    }
    if (layer->kind != TD_LAYER_BINARY)
        layer->inputs[0].operand = r->is_chain ? index : operand(r);
    layer->output = r->is_chain ? index + 1 : operand(r);
}

static void read_operand(reader *r, td_arena *arena, td_operand *operands)
{
    td_operand *described = &operands[operand(r)];
    const td_bytes name = take(r, (uint64_t)integer(r, "name's length", 0, INT32_MAX), "name");
    const size_t length = (size_t)td_min((int64_t)name.size, NAME_KEPT);
    char *copy = td_arena_take(arena, length + 1, 1);
    if (!r->code && (!copy || described->name))
        r->code =
            copy ? td_invalid(r->error, "its index is given twice") : td_out_of_memory(r->error);
    described->name = copy ? memcpy(copy, name.at, length) : NULL;
    described->role = integer(r, "role", TD_ROLE_INPUT, TD_ROLE_INTERMEDIATE);

    /* FFmpeg computes the others' shapes, and takes the height and width from the frame. */
    const bool is_input = described->role == TD_ROLE_INPUT;
    const int32_t type = integer(r, "type", INT32_MIN, INT32_MAX);
    if (!r->code && is_input && type != FLOAT_OPERAND)
        r->code = td_invalid(r->error, "the type is %d; an input's must be 1 (float)", type);
    take(r, 3 * sizeof(int32_t), "shape");
    described->channels = integer(r, "number of channels", is_input ? -1 : INT32_MIN,
                                  is_input ? MAX_CHANNELS : INT32_MAX);
}

static void read_header(reader *r, td_network *network)
{
    static const char magic[15] = "FFMPEGDNNNATIVE";
    r->is_chain = r->rest.size < sizeof magic || memcmp(r->rest.at, magic, sizeof magic) != 0;
    if (r->is_chain) {
        network->layer_count = integer(r, "number of layers", 1, MAX_LAYERS);
        network->operand_count = network->layer_count + 1;
        return;
    }
    take(r, sizeof magic, "header");
    integer(r, "major version", 1, 1);
    take(r, sizeof(int32_t), "header");

    const size_t trailer = 2 * sizeof(int32_t);
    const td_bytes body = take(r, r->rest.size < trailer ? 0 : r->rest.size - trailer, "layers");
    const bool was_whole = !r->code;
    network->layer_count = integer(r, "number of layers", 1, MAX_LAYERS);
    network->operand_count = integer(r, "number of operands", 1, MAX_OPERANDS);
    if (was_whole && r->code)
        td_error_prefix(r->error, "the file is truncated, or its trailer is corrupt");
    r->rest = body;
}

static td_code read_network(reader *r, td_arena *arena, td_network *network)
{
    read_header(r, network);
    TD_TRY(r->code);
    r->operand_count = network->operand_count;
    network->layers = TD_ARENA_NEW(arena, td_layer, (size_t)network->layer_count);
    network->operands = TD_ARENA_NEW(arena, td_operand, (size_t)network->operand_count);
    if (!network->layers || !network->operands)
        return td_out_of_memory(r->error);
    for (int32_t i = 0; i < network->layer_count; i++) {
        read_layer(r, i, &network->layers[i]);
        TD_TRY(td_blame(r->code, "layers", (size_t)i, r->error));
    }
    for (int32_t i = 0; !r->is_chain && i < network->operand_count; i++) {
        read_operand(r, arena, network->operands);
        TD_TRY(td_blame(r->code, "operands", (size_t)i, r->error));
    }
    if (r->is_chain) {
        const int32_t channels = network->layers[0].in_channels;
        network->operands[0] = (td_operand){"x", TD_ROLE_INPUT, channels ? channels : -1};
        network->operands[network->layer_count] = (td_operand){"y", TD_ROLE_OUTPUT};
    }
    return r->rest.size == 0
               ? TD_OK
               : td_invalid(r->error, "the file has %zu bytes too many", r->rest.size);
}

td_code td_network_read(td_bytes file, td_arena *arena, td_network *network, td_error *error)
{
    reader r = {file, .error = error};
    const td_code code = read_network(&r, arena, network);
    if (code != TD_OK && r.is_chain)
        td_error_prefix(error, "it lacks FFmpeg's header, and is no model of FFmpeg 4.2 either");
    return code;
}
