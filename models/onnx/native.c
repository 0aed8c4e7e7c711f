#include "models/onnx/native.h"

#include <string.h>

#include "core/spec.h"
#include "models/onnx/support.h"
#include "models/onnx/tensor.h"

/* Bounds the depth of `visit`, too. */
enum { MAX_NODES = 1024, MAX_CONSTANTS = 2 * MAX_NODES };

/* A named value: an input, a constant, or what a node writes. */
typedef struct symbol {
    const char *name;
    td_port *input;
    const Td__Onnx__Tensor *initializer;
    struct node *writer;
    td_tensor constant;
    bool is_known; /* while lowering */
} symbol;

typedef struct node {
    const Td__Onnx__Node *proto;
    const td_operator *kind;
    symbol **inputs, *outputs[2]; /* NULL where one is left out */
    enum { UNSEEN, OPEN, ORDERED } state;
    struct node *next; /* in the order in which they run */
} node;

typedef struct native {
    int64_t opset;
    symbol *symbols; /* sorted by name */
    size_t symbol_count;
    symbol **outputs;
    node *first, **end;
} native;

typedef struct loader {
    td_model *model;
    native *graph;
    td_bytes source;
    td_error *error;
} loader;

static int compare_symbols(const void *a, const void *b)
{
    return strcmp(((const symbol *)a)->name, ((const symbol *)b)->name);
}

static symbol *find(const native *graph, const char *name)
{
    return bsearch(&(symbol){name}, graph->symbols, graph->symbol_count, sizeof(symbol),
                   compare_symbols);
}

static td_code list_symbols(loader *l, const Td__Onnx__Graph *proto, td_port *inputs)
{
    native *graph = l->graph;
    const size_t most = proto->n_input + proto->n_initializer + 2 * proto->n_node;
    if (proto->n_node > MAX_NODES)
        return td_fail(l->error, TD_UNIMPLEMENTED, "it has %zu nodes; tensord's backends take %d",
                       proto->n_node, MAX_NODES);
    if (proto->n_initializer > MAX_CONSTANTS)
        return td_fail(l->error, TD_UNIMPLEMENTED,
                       "it has %zu initializers; tensord's backends take %d", proto->n_initializer,
                       MAX_CONSTANTS);
    node *nodes = TD_ARENA_NEW(&l->model->arena, node, proto->n_node);
    symbol *next = graph->symbols = TD_ARENA_NEW(&l->model->arena, symbol, most);
    if (!nodes || !next)
        return td_out_of_memory(l->error);
    for (size_t i = 0; i < proto->n_input; i++)
        *next++ = (symbol){inputs[i].name, .input = &inputs[i]};
    for (size_t i = 0; i < proto->n_initializer; i++)
        *next++ = (symbol){proto->initializer[i]->name, .initializer = proto->initializer[i]};
    for (size_t i = 0; i < proto->n_node; i++) {
        nodes[i] = (node){proto->node[i], td_operator_of(proto->node[i])};
        for (size_t j = 0; j < proto->node[i]->n_output; j++)
            if (*proto->node[i]->output[j])
                *next++ = (symbol){proto->node[i]->output[j], .writer = &nodes[i]};
    }
    graph->symbol_count = (size_t)(next - graph->symbols);
    qsort(graph->symbols, graph->symbol_count, sizeof(symbol), compare_symbols);
    for (size_t i = 1; i < graph->symbol_count; i++)
        if (compare_symbols(&graph->symbols[i - 1], &graph->symbols[i]) == 0)
            return td_invalid(l->error, "it defines %s twice",
                              td_quote(graph->symbols[i].name).text);
    return TD_OK;
}

static td_code read_constant_node(loader *l, const Td__Onnx__Node *proto, td_tensor *tensor)
{
    const Td__Onnx__Attribute *value = proto->n_attribute == 1 ? proto->attribute[0] : NULL;
    if (!value || (strcmp(value->name, "value") == 0) != (value->t != NULL))
        return td_invalid(l->error, "it must have exactly one value");
    if (value->t)
        return td_onnx_tensor_read(value->t, l->source, tensor, l->error);
    const td_spec spec = {strstr(value->name, "float") ? TD_FLOAT32 : TD_INT64};
    if (strchr(value->name, 's'))
        return td_onnx_list_read(value, spec.dtype, l->source, tensor, l->error);
    TD_TRY(td_tensor_create(&spec, tensor, l->error));
    memcpy(tensor->data, spec.dtype == TD_FLOAT32 ? (const void *)&value->f : &value->i,
           td_spec_bytes(&spec));
    return TD_OK;
}

static td_code read_constant(loader *l, symbol *s)
{
    const td_code code =
        s->initializer ? td_onnx_tensor_read(s->initializer, l->source, &s->constant, l->error)
                       : read_constant_node(l, s->writer->proto, &s->constant);
    if (code != TD_OK) {
        td_error_prefix(l->error, "constant %s", td_quote(s->name).text);
        return code;
    }
    s->is_known = true;
    l->model->info.bytes += (int64_t)td_spec_bytes(&s->constant.spec);
    return TD_OK;
}

/* Finds what is known while lowering, and checks that all is known which has to be. */
static td_code trace_known(loader *l, node *n)
{
    const td_folding folding = n->kind->folding;
    bool are_known = true;
    for (size_t i = 0; i < n->proto->n_input; i++) {
        const symbol *input = n->inputs[i];
        are_known = are_known && (!input || input->is_known);
        const bool steers = i == 1 && n->kind->is_steered;
        if (!input || input->is_known || !(steers || folding == TD_FOLDS_ONLY))
            continue;
        if (!steers || !input->input) {
            td_error_set(l->error, TD_UNIMPLEMENTED,
                         "tensord's backends need %s to be a constant, or to follow from shapes",
                         td_quote(input->name).text);
            td_blame_node(n->proto, l->error);
            return TD_UNIMPLEMENTED;
        }
        input->input->steers = true;
    }
    if (n->outputs[0])
        n->outputs[0]->is_known =
            folding == TD_FOLDS_ALWAYS ||
            (folding == TD_FOLDS_IF_KNOWN ? n->inputs[0]->is_known
                                          : folding != TD_COMPUTES && are_known);
    return TD_OK;
}

/* Lists the nodes that a value depends on, each after those that it reads. */
static td_code visit(loader *l, const char *name, symbol **found)
{
    symbol *s = *found = find(l->graph, name);
    if (!s)
        return td_invalid(l->error, "it reads %s, which nothing defines", td_quote(name).text);
    node *n = s->writer;
    if (s->input || s->constant.spec.dtype || (n && n->state == ORDERED))
        return TD_OK;
    if (!n || !n->kind)
        return read_constant(l, s);
    if (n->state == OPEN)
        return td_invalid(l->error, "it has a cycle through %s", td_quote(name).text);

    n->state = OPEN;
    if (!(n->inputs = TD_ARENA_NEW(&l->model->arena, symbol *, n->proto->n_input)))
        return td_out_of_memory(l->error);
    for (size_t i = 0; i < n->proto->n_input; i++)
        if (*n->proto->input[i])
            TD_TRY(visit(l, n->proto->input[i], &n->inputs[i]));
    for (size_t i = 0; i < n->proto->n_output; i++)
        n->outputs[i] = *n->proto->output[i] ? find(l->graph, n->proto->output[i]) : NULL;
    n->state = ORDERED;
    *l->graph->end = n;
    l->graph->end = &n->next;
    return trace_known(l, n);
}

/* `terms` has an entry for each symbol. */
static void lower_node(const native *graph, const node *n, td_builder *b, td_term **terms)
{
    td_node lowered = {b, n->proto, graph->opset, n->kind->mode};
    for (size_t i = 0; i < n->proto->n_input; i++)
        lowered.inputs[i] = n->inputs[i] ? terms[n->inputs[i] - graph->symbols] : NULL;
    td_term *outputs[2] = {n->kind->lower(&lowered)};
    outputs[1] = lowered.indices;
    if (b->is_trial && b->code == TD_FAILED_PRECONDITION) {
        b->code = TD_OK;
        outputs[0] = outputs[1] = td_unknown(b);
    }
    if (b->code)
        td_blame_node(n->proto, &b->error);
    for (size_t i = 0; i < TD_COUNT(outputs); i++)
        if (n->outputs[i])
            terms[n->outputs[i] - graph->symbols] = outputs[i];
}

/* ONNX's tensors carry no scale, and our ops would apply one. */
static td_term *codes_of(td_builder *b, td_term *x)
{
    const td_op strip = {TD_OP_CAST, .cast = {x->spec.dtype, .in_quant = {1}}};
    return td_is_quantized(&x->spec) ? td_apply(b, &strip, x, NULL) : x;
}

static void build(const td_model *model, td_builder *b, td_term *const *inputs, td_term **outputs)
{
    const native *graph = model->content;
    td_term **terms = TD_SCRATCH(b, td_term *, graph->symbol_count);
    for (size_t i = 0; terms && i < graph->symbol_count; i++) {
        const symbol *s = &graph->symbols[i];
        if (s->input)
            terms[i] = codes_of(b, inputs[s->input - model->info.inputs.at]);
        else if (s->constant.spec.dtype)
            terms[i] = td_constant(b, &s->constant.spec, s->constant.data);
    }
    for (const node *n = graph->first; n && !b->code; n = n->next)
        lower_node(graph, n, b, terms);
    for (size_t i = 0; !b->code && i < model->info.outputs.count; i++) {
        const td_port *port = &model->info.outputs.at[i];
        outputs[i] = terms[graph->outputs[i] - graph->symbols];
        const td_dtype dtype = outputs[i]->spec.dtype;
        if (dtype && dtype != port->dtype)
            td_refuse(b, TD_INVALID_ARGUMENT, "output %s is declared as %s, but computed as %s",
                      td_quote(port->name).text, td_dtype_name(port->dtype), td_dtype_name(dtype));
    }
}

static void clear(void *content)
{
    native *graph = content;
    for (size_t i = 0; i < graph->symbol_count; i++)
        td_tensor_destroy(&graph->symbols[i].constant);
}

td_code td_native_load(td_model *model, const Td__Onnx__Model *outline, td_bytes source,
                       td_port *inputs, td_error *error)
{
    static const td_form form = {build, clear};
    const td_ports outputs = model->info.outputs;
    native *graph = TD_ARENA_NEW(&model->arena, native, 1);
    if (!graph || !(graph->outputs = TD_ARENA_NEW(&model->arena, symbol *, outputs.count)))
        return td_out_of_memory(error);
    graph->end = &graph->first;
    model->form = &form;
    model->content = graph;

    loader l = {model, graph, source, error};
    TD_TRY(td_check_operators(outline, &graph->opset, error));
    TD_TRY(list_symbols(&l, outline->graph, inputs));
    for (size_t i = 0; i < outputs.count; i++)
        TD_TRY(visit(&l, outputs.at[i].name, &graph->outputs[i]));
    model->value_count = graph->symbol_count;
    return td_model_try(model, NULL, error);
}
