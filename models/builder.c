#include "models/builder.h"

#include <tensord/plugin.h>

#include "models/open_shapes.h"

/* The most that max-steps can allow a request. It also bounds what a model's cache can hold. */
enum { MAX_DRAFTS = 1024 };

typedef struct td_draft {
    td_step step;
    td_term **inputs, *outputs;
    size_t input_count, output_count;
    struct td_draft *previous;
} td_draft;

void *td_builder_take(td_builder *b, td_arena *arena, size_t count, size_t size)
{
    void *memory = b->code ? NULL : td_arena_take(arena, count, size);
    if (!memory)
        td_refuse(b, TD_RESOURCE_EXHAUSTED, "out of memory");
    return memory;
}

static const td_term unknown = {.spec.shape.rank = TD_DYNAMIC};

td_term *td_unknown(td_builder *b)
{
    b->nothing[0] = b->nothing[1] = unknown;
    return b->nothing;
}

td_term *td_constant(td_builder *b, const td_spec *spec, const void *data)
{
    td_term *term = TD_SCRATCH(b, td_term, 1);
    if (!term)
        return td_unknown(b);
    *term = (td_term){*spec, .is_exact = true, data, .next_constant = b->constants};
    return b->constants = term;
}

td_term *td_term_like(td_builder *b, td_dtype dtype, const td_shape *shape)
{
    td_term *term = TD_SCRATCH(b, td_term, 1);
    if (!term)
        return td_unknown(b);
    *term = (td_term){{dtype, .shape = *shape}, dtype && td_shape_is_known(shape)};
    return term;
}

static td_draft *add_draft(td_builder *b, const td_op *op, td_term *const *inputs,
                           size_t input_count, size_t output_count)
{
    if (++b->draft_count > MAX_DRAFTS)
        td_refuse(b, TD_UNIMPLEMENTED, "it is too large: it takes more than %d steps", MAX_DRAFTS);
    td_draft *draft = TD_SCRATCH(b, td_draft, 1);
    td_term **copies = TD_SCRATCH(b, td_term *, input_count);
    td_term *outputs = TD_SCRATCH(b, td_term, output_count);
    if (b->code)
        return NULL;
    for (size_t i = 0; i < input_count; i++)
        copies[i] = inputs[i];
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = (td_term){unknown.spec, .writer = draft};
    *draft = (td_draft){
        {*op, .backend = b->backend}, copies, outputs, input_count, output_count, b->last};
    return b->last = draft;
}

size_t td_output_count(const td_op *op)
{
    return op->kind == TD_OP_TOP_K || (op->kind == TD_OP_POOL && op->pool.indices) ? 2 : 1;
}

static bool is_described(const td_term *term)
{
    return term->spec.dtype && term->spec.shape.rank != TD_DYNAMIC;
}

/* A run may not keep to what a model declares, so only a trial fails for that. */
static void infer(td_builder *b, td_draft *draft)
{
    const td_op *op = &draft->step.op;
    const td_term *x = draft->inputs[0], *y = draft->inputs[draft->input_count - 1];
    const bool is_exact = x->is_exact && y->is_exact;
    if (!is_described(x) || !is_described(y) ||
        (!is_exact && op->kind == TD_OP_SQUEEZE && op->squeeze.axes.count == 0))
        return;
    td_error error;
    td_spec outputs[2];
    const td_spec inputs[] = {x->spec, y->spec};
    if (td_resolve_open(op, inputs, (int)draft->input_count, outputs, &error) != TD_OK) {
        if (is_exact || b->is_trial)
            td_refuse(b, error.code, "%s", error.message);
        return;
    }
    for (size_t i = 0; i < draft->output_count; i++) {
        draft->outputs[i].spec = outputs[i];
        draft->outputs[i].is_exact = is_exact;
    }
}

td_term *td_apply(td_builder *b, const td_op *op, td_term *x, td_term *y)
{
    td_draft *draft = add_draft(b, op, (td_term *[]){x, y}, y ? 2 : 1, td_output_count(op));
    if (!draft)
        return td_unknown(b);
    infer(b, draft);
    const bool only_reshapes =
        op->kind == TD_OP_RESHAPE || op->kind == TD_OP_SQUEEZE || op->kind == TD_OP_UNSQUEEZE;
    return only_reshapes && x->data && !y ? td_constant(b, &draft->outputs->spec, x->data)
                                          : draft->outputs;
}

td_term *td_apply_whole(td_builder *b, const td_whole_model *model, td_term *const *inputs,
                        td_ports outputs, bool outputs_are_exact)
{
    td_spec *specs = TD_KEPT(b, td_spec, outputs.count);
    td_draft *draft =
        add_draft(b, &(td_op){TD_OP_MODEL}, inputs, (size_t)model->key.input_count, outputs.count);
    if (!draft)
        return NULL;
    draft->step.model = model;
    draft->step.model_outputs = specs;
    for (size_t i = 0; i < outputs.count; i++) {
        td_term *term = &draft->outputs[i];
        term->spec = specs[i] = (td_spec){outputs.at[i].dtype, .shape = outputs.at[i].shape};
        term->is_exact = outputs_are_exact;
        if (outputs_are_exact)
            continue;
        specs[i].shape = unknown.spec.shape;
        if (!b->is_trial)
            td_leave_open(&term->spec.shape);
    }
    return draft->outputs;
}

const td_op *td_written_by(const td_term *term, td_op_kind kind, td_term **input)
{
    if (!term->writer || term->writer->step.op.kind != kind)
        return NULL;
    *input = term->writer->inputs[0];
    return &term->writer->step.op;
}

bool td_need_rank(td_builder *b, const td_term *term)
{
    if (!is_described(term))
        td_refuse(b, TD_FAILED_PRECONDITION,
                  "it needs the type and rank of its input, which an earlier model leaves open");
    return !b->code;
}

bool td_need_shape(td_builder *b, const td_term *term)
{
    if (td_need_rank(b, term) && !term->is_exact && !b->is_trial)
        td_refuse(b, TD_FAILED_PRECONDITION,
                  "it needs the shape of its input, which an earlier model leaves open");
    return !b->code;
}

/* A model's own names may be long, and those of the models in a pipeline may clash. */
static const char *name_of(td_builder *b, td_term *term)
{
    enum { NAME_BYTES = 15 };
    char *name = term->name ? NULL : TD_KEPT(b, char, NAME_BYTES);
    if (name) {
        snprintf(name, NAME_BYTES, "#%u", (unsigned)b->name_count++);
        term->name = name;
    }
    return term->name;
}

static td_names names_of(td_builder *b, td_term *const *terms, size_t count)
{
    const char **names = TD_KEPT(b, const char *, count);
    for (size_t i = 0; names && i < count; i++)
        names[i] = name_of(b, terms[i]);
    return (td_names){count, names};
}

/* Names the inputs of a step if anything has named one of its outputs. */
static bool keep_if_needed(td_builder *b, td_draft *draft)
{
    size_t count = draft->output_count;
    while (count > 0 && !draft->outputs[count - 1].name)
        count--;
    const char **names = count ? TD_KEPT(b, const char *, count) : NULL;
    if (!names)
        return false;
    for (size_t i = 0; i < count; i++)
        names[i] = draft->outputs[i].name;
    draft->step.outputs = (td_names){count, names};
    draft->step.inputs = names_of(b, draft->inputs, draft->input_count);
    return true;
}

static void finish_steps(td_builder *b, td_graph *graph)
{
    for (td_draft *draft = b->last; draft; draft = draft->previous)
        graph->step_count += keep_if_needed(b, draft);
    td_step *steps = TD_KEPT(b, td_step, graph->step_count);
    size_t left = steps ? graph->step_count : 0;
    for (const td_draft *draft = b->last; draft && left > 0; draft = draft->previous)
        if (draft->step.outputs.count)
            steps[--left] = draft->step;
    graph->steps = steps;
}

static void finish_inputs(td_builder *b, td_term *inputs, size_t count, td_lowering *lowering)
{
    for (const td_term *term = b->constants; term; term = term->next_constant)
        lowering->constant_count += term->name != NULL;
    lowering->graph.input_count = count + lowering->constant_count;
    td_input *next = TD_KEPT(b, td_input, lowering->graph.input_count);
    lowering->graph.inputs = next;
    for (size_t i = 0; next && i < count; i++)
        *next++ = (td_input){name_of(b, &inputs[i]), {inputs[i].spec}};
    for (const td_term *term = b->constants; next && term; term = term->next_constant)
        if (term->name)
            *next++ = (td_input){term->name, {term->spec, (void *)term->data}};
}

void td_builder_finish(td_builder *b, td_term *inputs, size_t input_count, td_term **results,
                       size_t result_count, td_lowering *lowering)
{
    /* Each result needs bytes of its own, and max(x, x) copies a value of any type and shape. */
    static const td_op copy = {TD_OP_BINARY, .binary = {TD_BINARY_MAX}};
    b->draft_count = 0; /* the limit is on what a trial counts */
    for (size_t i = 0; i < result_count; i++) {
        if (results[i]->is_result || !results[i]->writer)
            results[i] = td_apply(b, &copy, results[i], results[i]);
        results[i]->is_result = true;
    }
    lowering->graph.outputs = names_of(b, results, result_count);
    finish_steps(b, &lowering->graph);
    finish_inputs(b, inputs, input_count, lowering);
}
