#include "models/onnx/writer.h"

#include <string.h>

#include "core/error.h"
#include "models/onnx/tensor.h"

static void *copy_of(td_writer *w, const void *bytes, size_t size)
{
    void *copy = td_arena_reserve(w->arena, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

/* Adds a copy of a message to a repeated field, whose room doubles at each power of two. */
static void append(td_writer *w, void *field, size_t *count, const ProtobufCMessage *message)
{
    void **items;
    memcpy(&items, field, sizeof items);
    if ((*count & (*count - 1)) == 0) {
        void **more = TD_ARENA_NEW(w->arena, void *, 2 * *count + 1);
        for (size_t i = 0; more && i < *count; i++)
            more[i] = items[i];
        items = more;
    }
    void *copy = copy_of(w, message, message->descriptor->sizeof_message);
    if (!items || !copy)
        return;
    items[(*count)++] = copy;
    memcpy(field, &items, sizeof items);
}

#define APPEND(w, owner, field, message) \
    append(w, &(owner)->field, &(owner)->n_##field, &(message).base)

static char *new_name(td_writer *w)
{
    char name[32];
    snprintf(name, sizeof name, "tensord/%u", w->name_count++);
    char *copy = td_arena_copy(w->arena, name);
    return copy ? copy : "";
}

const char *td_write_node_of(td_writer *w, const char *op_type, const char *const *inputs)
{
    Td__Onnx__Node node = TD__ONNX__NODE__INIT;
    const char *output = new_name(w);
    while (inputs[node.n_input])
        node.n_input++;
    node.op_type = (char *)op_type;
    node.input = copy_of(w, inputs, node.n_input * sizeof *inputs);
    node.output = copy_of(w, &output, sizeof output);
    node.n_output = 1;
    APPEND(w, &w->graph, node, node);
    return output;
}

static void set(td_writer *w, const char *name, int kind, Td__Onnx__Attribute attribute)
{
    attribute.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&td__onnx__attribute__descriptor);
    attribute.name = (char *)name;
    attribute.has_type = true;
    attribute.type = kind;
    if (!w->arena->failed)
        APPEND(w, w->graph.node[w->graph.n_node - 1], attribute, attribute);
}

void td_set_integer(td_writer *w, const char *name, int64_t value)
{
    set(w, name, TD__ONNX__ATTRIBUTE__KIND__INT, (Td__Onnx__Attribute){.has_i = true, .i = value});
}

void td_set_number(td_writer *w, const char *name, float value)
{
    set(w, name, TD__ONNX__ATTRIBUTE__KIND__FLOAT,
        (Td__Onnx__Attribute){.has_f = true, .f = value});
}

void td_set_text(td_writer *w, const char *name, const char *value)
{
    set(w, name, TD__ONNX__ATTRIBUTE__KIND__STRING,
        (Td__Onnx__Attribute){.has_s = true, .s = {strlen(value), (uint8_t *)value}});
}

void td_set_list(td_writer *w, const char *name, td_axes values)
{
    set(w, name, TD__ONNX__ATTRIBUTE__KIND__INTS,
        (Td__Onnx__Attribute){.n_ints = (size_t)values.count,
                              .ints = copy_of(w, values.at, sizeof values.at)});
}

static const char *write_tensor(td_writer *w, int type, td_axes shape, const void *bytes,
                                size_t size)
{
    Td__Onnx__Tensor tensor = TD__ONNX__TENSOR__INIT;
    tensor.name = new_name(w);
    tensor.has_data_type = tensor.has_raw_data = true;
    tensor.data_type = type;
    tensor.n_dims = (size_t)shape.count;
    tensor.dims = copy_of(w, shape.at, sizeof shape.at);
    tensor.raw_data = (ProtobufCBinaryData){size, (uint8_t *)bytes};
    APPEND(w, &w->graph, initializer, tensor);
    return tensor.name;
}

const char *td_write_floats(td_writer *w, td_axes shape, td_bytes bytes)
{
    return write_tensor(w, TD_ONNX_FLOAT, shape, bytes.at, bytes.size);
}

const char *td_write_number(td_writer *w, float value)
{
    return write_tensor(w, TD_ONNX_FLOAT, (td_axes){0}, copy_of(w, &value, sizeof value),
                        sizeof value);
}

const char *td_write_integer(td_writer *w, int64_t value)
{
    return write_tensor(w, TD_ONNX_INT64, (td_axes){0}, copy_of(w, &value, sizeof value),
                        sizeof value);
}

const char *td_write_list(td_writer *w, td_axes values)
{
    const size_t size = (size_t)values.count * sizeof *values.at;
    return write_tensor(w, TD_ONNX_INT64, (td_axes){1, {values.count}}, copy_of(w, values.at, size),
                        size);
}

static Td__Onnx__Value value_of(td_writer *w, const char *name, td_axes dims)
{
    Td__Onnx__Shape shape = TD__ONNX__SHAPE__INIT;
    for (int axis = 0; axis < dims.count; axis++) {
        Td__Onnx__Dimension dim = TD__ONNX__DIMENSION__INIT;
        dim.has_dim_value = dims.at[axis] != TD_DYNAMIC;
        dim.dim_value = dims.at[axis];
        APPEND(w, &shape, dim, dim);
    }
    Td__Onnx__TensorType tensor_type = TD__ONNX__TENSOR_TYPE__INIT;
    tensor_type.has_elem_type = true;
    tensor_type.elem_type = TD_ONNX_FLOAT;
    tensor_type.shape = copy_of(w, &shape, sizeof shape);
    Td__Onnx__Type type = TD__ONNX__TYPE__INIT;
    type.tensor_type = copy_of(w, &tensor_type, sizeof tensor_type);
    Td__Onnx__Value value = TD__ONNX__VALUE__INIT;
    value.name = (char *)name;
    value.type = copy_of(w, &type, sizeof type);
    return value;
}

void td_write_input(td_writer *w, const char *name, td_axes shape)
{
    const Td__Onnx__Value value = value_of(w, name, shape);
    APPEND(w, &w->graph, input, value);
}

void td_write_output(td_writer *w, const char *name, td_axes shape)
{
    const Td__Onnx__Value value = value_of(w, name, shape);
    APPEND(w, &w->graph, output, value);
    if (!w->arena->failed)
        w->graph.node[w->graph.n_node - 1]->output[0] = (char *)name;
}

td_code td_writer_pack(td_writer *w, td_snapshot *to, td_error *error)
{
    Td__Onnx__Opset opset = TD__ONNX__OPSET__INIT;
    opset.has_version = true;
    opset.version = 13;
    Td__Onnx__Model model = TD__ONNX__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = 7;
    model.graph = &w->graph;
    APPEND(w, &model, opset_import, opset);
    w->graph.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&td__onnx__graph__descriptor);
    w->graph.name = "tensord";
    if (w->arena->failed)
        return td_out_of_memory(error);
    uint8_t *bytes;
    TD_TRY(td_snapshot_extend(to, td__onnx__model__get_packed_size(&model), &bytes, error));
    td__onnx__model__pack(&model, bytes);
    return TD_OK;
}
