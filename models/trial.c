/* Finds a model's faults when it is loaded, though its shapes come only with a request. */
#include <string.h>

#include "models/form.h"

/* The first two have many divisors, so that most reshapes take them. The last broadcasts. */
static const int64_t stand_ins[] = {840, 1680, 1};

typedef struct trial {
    td_arena kept;
    td_builder builder;
    td_term **outputs;
} trial;

static void run(const td_model *model, int64_t stand_in, trial *t)
{
    const td_ports ports = model->info.inputs;
    td_builder *b = &t->builder;
    *b = (td_builder){&t->kept, .stand_in = stand_in, .is_trial = true};
    td_term *terms = TD_SCRATCH(b, td_term, ports.count);
    td_term **inputs = TD_SCRATCH(b, td_term *, ports.count);
    t->outputs = TD_SCRATCH(b, td_term *, model->info.outputs.count);
    if (b->code)
        return;
    for (size_t i = 0; i < ports.count; i++) {
        terms[i] = td_term_like(b, &ports.at[i]);
        inputs[i] = &terms[i];
    }
    model->form->build(model, b, inputs, t->outputs);
}

/* A fault that lies in the stand-ins shows them in its message, or goes away with others. */
static td_code judge(const trial *trials, td_error *error)
{
    const td_builder *first = &trials[0].builder;
    bool agree = first->code != TD_OK;
    for (size_t i = 0; i < TD_COUNT(stand_ins); i++) {
        const td_builder *b = &trials[i].builder;
        if (b->code == TD_UNIMPLEMENTED || b->code == TD_RESOURCE_EXHAUSTED)
            return td_fail(error, b->code, "%s", b->error.message);
        agree = agree && strcmp(b->error.message, first->error.message) == 0;
    }
    return agree ? td_fail(error, first->code, "%s", first->error.message) : TD_OK;
}

static void describe(const trial *trials, size_t index, td_port *port)
{
    size_t passed = 0;
    bool is_exact = false;
    port->shape.rank = TD_DYNAMIC;
    for (const trial *t = trials; t < trials + TD_COUNT(stand_ins); t++) {
        if (t->builder.code)
            continue;
        const td_spec *spec = &t->outputs[index]->spec;
        if (passed++ == 0) {
            *port = (td_port){port->name, spec->dtype, spec->shape};
            is_exact = t->outputs[index]->is_exact;
        }
        for (int axis = 0; axis < port->shape.rank; axis++)
            if (port->shape.dims[axis] != spec->shape.dims[axis])
                port->shape.dims[axis] = TD_DYNAMIC;
    }
    for (int axis = 0; passed == 1 && !is_exact && axis < port->shape.rank; axis++)
        port->shape.dims[axis] = TD_DYNAMIC;
}

td_code td_model_try(const td_model *model, td_port *outputs, td_error *error)
{
    trial trials[TD_COUNT(stand_ins)] = {0};
    for (size_t i = 0; i < TD_COUNT(stand_ins); i++)
        run(model, stand_ins[i], &trials[i]);
    const td_code code = judge(trials, error);
    for (size_t i = 0; outputs && i < model->info.outputs.count; i++)
        describe(trials, i, &outputs[i]);
    for (size_t i = 0; i < TD_COUNT(stand_ins); i++) {
        td_arena_clear(&trials[i].kept);
        td_arena_clear(&trials[i].builder.scratch);
    }
    return code;
}
