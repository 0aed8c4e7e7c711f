/* An ONNX file's inputs and outputs, and the choice between our backends and ONNX Runtime. */
#include <jansson.h>
#include <string.h>

#include <tensord/plugin.h>

#include "models/onnx/external.h"
#include "models/onnx/native.h"
#include "models/onnx/tensor.h"

enum { MAX_PORT_NAME = 1024 };

static bool is_utf8(const char *text)
{
    json_t *string = json_string(text);
    const bool is_valid = string != NULL;
    json_decref(string);
    return is_valid;
}

static td_code read_port(const Td__Onnx__Value *value, td_port *port, td_error *error)
{
    if (!*value->name || strlen(value->name) > MAX_PORT_NAME || !is_utf8(value->name))
        return td_invalid(error, "its name must be UTF-8 of 1 to %d bytes", MAX_PORT_NAME);
    if (!value->type)
        return td_invalid(error, "the file does not give its type");
    const Td__Onnx__TensorType *type = value->type->tensor_type;
    if (!type)
        return td_fail(error, TD_UNIMPLEMENTED,
                       "it is not a tensor; tensord serves no sequences or maps, so export "
                       "scikit-learn's classifiers with zipmap off");
    TD_TRY(td_onnx_dtype(type->elem_type, &port->dtype, error));
    if (type->shape && type->shape->n_dim > TD_MAX_RANK)
        return td_invalid(error, "its rank is %zu; it must be at most %d", type->shape->n_dim,
                          TD_MAX_RANK);
    port->shape.rank = type->shape ? (int64_t)type->shape->n_dim : TD_DYNAMIC;
    for (int axis = 0; type->shape && axis < port->shape.rank; axis++) {
        const Td__Onnx__Dimension *dim = type->shape->dim[axis];
        port->shape.dims[axis] = dim->has_dim_value ? td_max(dim->dim_value, -1) : TD_DYNAMIC;
    }
    return TD_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Old exporters list every weight as an input too. Takes those off the list. */
static td_code drop_initialized_inputs(Td__Onnx__Graph *graph, td_error *error)
{
    TD_AUTO_FREE const char **names =
        calloc(graph->n_initializer + graph->n_sparse_initializer + 1, sizeof *names);
    if (!names)
        return td_out_of_memory(error);
    size_t count = 0, kept = 0;
    for (size_t i = 0; i < graph->n_initializer; i++)
        names[count++] = graph->initializer[i]->name;
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        if (graph->sparse_initializer[i]->values)
            names[count++] = graph->sparse_initializer[i]->values->name;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < graph->n_input; i++)
        if (!bsearch(&graph->input[i]->name, names, count, sizeof *names, compare_names))
            graph->input[kept++] = graph->input[i];
    graph->n_input = kept;
    return TD_OK;
}

static td_code read_ports(td_arena *arena, Td__Onnx__Value *const *values, size_t count,
                          const char *kind, td_ports *ports, td_error *error)
{
    if (count > TD_MAX_PORTS)
        return td_invalid(error, "it has %zu %ss; the limit is %d", count, kind, TD_MAX_PORTS);
    td_port *at = TD_ARENA_NEW(arena, td_port, count);
    for (size_t i = 0; at && i < count; i++) {
        const td_code code = td_ports_find((td_ports){i, at}, values[i]->name)
                                 ? td_invalid(error, "it is listed twice")
                                 : read_port(values[i], &at[i], error);
        if (code != TD_OK) {
            td_error_prefix(error, "%s %s", kind, td_quote(values[i]->name).text);
            return code;
        }
        if (!(at[i].name = td_arena_copy(arena, values[i]->name)))
            at = NULL;
    }
    *ports = (td_ports){count, at};
    return at ? TD_OK : td_out_of_memory(error);
}

static td_code describe(td_model *model, Td__Onnx__Graph *graph, td_error *error)
{
    td_model_info *info = &model->info;
    TD_TRY(drop_initialized_inputs(graph, error));
    TD_TRY(read_ports(&model->arena, graph->input, graph->n_input, "input", &info->inputs, error));
    return read_ports(&model->arena, graph->output, graph->n_output, "output", &info->outputs,
                      error);
}

typedef struct whole {
    td_whole_model model;
    td_snapshot source;
    bool is_static;
} whole;

static void build_whole(const td_model *model, td_builder *b, td_term *const *inputs,
                        td_term **outputs)
{
    const whole *w = model->content;
    td_term *terms = td_apply_whole(b, &w->model, inputs, model->info.outputs, w->is_static);
    for (size_t i = 0; terms && i < model->info.outputs.count; i++)
        outputs[i] = &terms[i];
}

static void clear_whole(void *content)
{
    td_snapshot_clear(&((whole *)content)->source);
}

static bool are_static(td_ports ports)
{
    for (size_t i = 0; i < ports.count; i++)
        if (!td_shape_is_known(&ports.at[i].shape))
            return false;
    return true;
}

/* Takes the source. */
static td_code load_whole(td_model *model, td_snapshot *source, td_error *error)
{
    static const td_form form = {build_whole, clear_whole};
    static atomic_uint_fast64_t last_id;
    td_model_info *info = &model->info;
    if (info->inputs.count + info->outputs.count > TD_MAX_PORTS)
        return td_invalid(error, "it has %zu inputs and outputs; the onnxruntime plugin takes %d",
                          info->inputs.count + info->outputs.count, TD_MAX_PORTS);
    whole *w = TD_ARENA_NEW(&model->arena, whole, 1);
    if (!w)
        return td_out_of_memory(error);
    TD_TRY(td_snapshot_seal(source, error));
    const td_model_key key = {atomic_fetch_add(&last_id, 1) + 1, (int32_t)info->inputs.count,
                              (int32_t)info->outputs.count};

    /* Exporters let people name dimensions freely, and ONNX Runtime does not hold them to it: an
     * upscaler's output is often as "high" as its input. So no name is trusted to give a size. */
    *w = (whole){{key, source->bytes, source->size, source->fd},
                 *source,
                 are_static(info->inputs) && are_static(info->outputs)};
    *source = (td_snapshot){0};
    model->form = &form;
    model->content = w;
    model->value_count = info->inputs.count + info->outputs.count;
    info->needs_runtime = true;
    info->whole = &w->model;
    info->bytes = (int64_t)w->model.size;
    return TD_OK;
}

static td_code read_outline(td_model *owner, td_snapshot *source, const char *path,
                            Td__Onnx__Model **model, td_error *error)
{
    const ProtobufCMessageDescriptor *type = &td__onnx__model__descriptor;
    td_arena *arena = &owner->arena;
    td_outline outline;
    TD_TRY(td_outline_read(type, td_snapshot_bytes(source), arena, &outline, error));
    if (outline.has_external_data) {
        if (!path)
            return td_invalid(error, "it has external data, but no folder to find that in");
        TD_CLEANUP(td_snapshot_clear) td_snapshot original = *source;
        *source = (td_snapshot){original.limit};
        TD_TRY(td_read_external_data(td_snapshot_bytes(&original), path, source, &owner->data_files,
                                     error));
        td_arena_clear(arena);
        TD_TRY(td_outline_read(type, td_snapshot_bytes(source), arena, &outline, error));
    }
    *model = (Td__Onnx__Model *)outline.message;
    const char *lacking = !(*model)->graph             ? "graph"
                          : !(*model)->graph->n_output ? "outputs"
                          : !(*model)->n_opset_import  ? "opset"
                                                       : NULL;
    return lacking ? td_invalid(error, "it is not ONNX, or is truncated: it has no %s", lacking)
                   : TD_OK;
}

td_code td_onnx_load(td_model *model, td_snapshot *source, const char *path,
                     const td_model_options *options, td_error *error)
{
    Td__Onnx__Model *outline;
    TD_TRY(read_outline(model, source, path, &outline, error));
    TD_TRY(describe(model, outline->graph, error));

    td_error reason;
    const td_code code = td_native_load(model, outline, td_snapshot_bytes(source),
                                        (td_port *)model->info.inputs.at, &reason);
    if (code != TD_UNIMPLEMENTED)
        return code == TD_OK ? TD_OK : td_fail(error, code, "%s", reason.message);
    if (!options->has_runtime)
        return td_fail(
            error, TD_UNIMPLEMENTED,
            "it needs the onnxruntime plugin, which is not installed (install the package "
            "tensord-onnxruntime, or build tensord with ONNX Runtime): %.360s",
            reason.message);

    if (model->form)
        model->form->clear(model->content);
    model->form = NULL;
    TD_CLEANUP(td_arena_clear) td_arena first = model->arena; /* the outline goes with it */
    model->arena = (td_arena){0};
    TD_TRY(describe(model, outline->graph, error));
    return load_whole(model, source, error);
}
