#include "models/pipeline/pipeline.h"

#include "core/program.h"
#include "graphfile/graph_file.h"
#include "graphfile/step.h"
#include "models/pipeline/tensors.h"

enum { MAX_VALUES = 16384 };

static void build_model_stage(const td_stage *stage, td_builder *b, td_term **values)
{
    const td_model *model = stage->model;
    td_term **inputs = TD_SCRATCH(b, td_term *, stage->input_count);
    for (size_t i = 0; inputs && i < stage->input_count; i++) {
        inputs[i] = values[stage->inputs[i]];
        td_check_input(b, &model->info.inputs.at[i], inputs[i]);
    }
    if (!b->code)
        model->form->build(model, b, inputs, values + stage->first_output);
    if (b->code && model->name)
        td_error_prefix(&b->error, "model %s", td_quote(model->name).text);
}

static void build_op_stage(const td_stage *stage, td_builder *b, td_term **values)
{
    td_term *y = stage->input_count > 1 ? values[stage->inputs[1]] : NULL;
    td_term *outputs = td_apply(b, &stage->op, values[stage->inputs[0]], y);
    for (size_t i = 0; i < td_output_count(&stage->op); i++)
        values[stage->first_output + i] = &outputs[i];
}

static void build(const td_model *model, td_builder *b, td_term *const *inputs, td_term **outputs)
{
    const td_pipeline *p = model->content;
    td_term **values = TD_SCRATCH(b, td_term *, p->value_count);
    if (!values)
        return;
    for (size_t i = 0; i < p->input_count; i++)
        values[i] = inputs[i];
    for (size_t i = 0; i < p->constant_count; i++)
        values[p->input_count + i] = td_constant(b, &p->constants[i].spec, p->constants[i].data);

    const char *backend = b->backend;
    for (size_t i = 0; !b->code && i < p->stage_count; i++) {
        const td_stage *stage = &p->stages[i];
        b->backend = stage->backend ? stage->backend : backend;
        (stage->model ? build_model_stage : build_op_stage)(stage, b, values);
        td_blame(b->code, "steps", i, &b->error);
    }
    b->backend = backend;
    for (size_t i = 0; i < model->info.outputs.count; i++)
        outputs[i] = values[p->results[i]];
}

static void clear(void *content)
{
    td_pipeline *p = content;
    for (size_t i = 0; i < p->constant_count; i++)
        td_tensor_destroy(&p->constants[i]);
    for (size_t i = 0; i < p->use_count; i++)
        td_model_release(p->uses[i]);
}

td_code td_name_value(td_pipeline_reader *r, const char *name, size_t number)
{
    if (json_object_get(r->numbers, name))
        return td_invalid(r->error, "the name %s is given twice; names must be unique",
                          td_quote(name).text);
    return json_object_set_new(r->numbers, name, json_integer((json_int_t)number)) == 0
               ? TD_OK
               : td_out_of_memory(r->error);
}

td_code td_find_value(td_pipeline_reader *r, const char *name, size_t *number)
{
    const json_t *found = json_object_get(r->numbers, name);
    *number = (size_t)json_integer_value(found);
    return found ? TD_OK
                 : td_invalid(r->error, "no input, constant or earlier output has the name %s",
                              td_quote(name).text);
}

static td_code keep_text(td_pipeline_reader *r, const char **text)
{
    return *text && !(*text = td_arena_copy(&r->model->arena, *text)) ? td_out_of_memory(r->error)
                                                                      : TD_OK;
}

static td_code read_input(td_pipeline_reader *r, json_t *value)
{
    td_port *port = &r->pipeline->inputs[r->pipeline->input_count++];
    TD_TRY(td_read_input(value, port, r->error));
    TD_TRY(keep_text(r, &port->name));
    if (json_array_append_new(r->input_names, json_string(port->name)) != 0)
        return td_out_of_memory(r->error);
    return td_name_value(r, port->name, r->pipeline->value_count++);
}

static td_code read_constants(td_pipeline_reader *r, json_t *constants)
{
    td_pipeline *p = r->pipeline;
    const char *name;
    json_t *value;
    json_object_foreach(constants, name, value) {
        td_tensor *tensor = &p->constants[p->constant_count++];
        const td_code code = td_read_constant(value, tensor, r->error);
        if (code != TD_OK) {
            td_error_prefix(r->error, "constant %s", td_quote(name).text);
            return code;
        }
        r->model->info.bytes += (int64_t)td_spec_bytes(&tensor->spec);
        TD_TRY(td_name_value(r, name, p->value_count++));
    }
    return TD_OK;
}

static td_code read_op_stage(td_pipeline_reader *r, json_t *object, td_stage *stage)
{
    td_step_text text;
    TD_TRY(td_read_step(object, &text, r->error));
    json_t *inputs = text.inputs || stage > r->pipeline->stages ? text.inputs : r->input_names;
    const size_t output_count = td_output_count(&text.op);
    stage->op = text.op;
    stage->backend = text.backend;
    stage->input_count = inputs ? td_list_size(inputs) : 1;
    if (stage->input_count > 2)
        return td_invalid(r->error, "the step has %zu inputs; no op takes more than two",
                          stage->input_count);
    if (td_list_size(text.outputs) > output_count)
        return td_invalid(r->error, "outputs has %zu names; the op gives only %zu",
                          td_list_size(text.outputs), output_count);
    if (!(stage->inputs = TD_ARENA_NEW(&r->model->arena, size_t, stage->input_count)))
        return td_out_of_memory(r->error);

    stage->inputs[0] = r->implied;
    for (size_t i = 0; i < td_list_size(inputs); i++)
        TD_TRY(td_find_value(r, td_text_of(td_list_item(inputs, i)), &stage->inputs[i]));
    for (size_t i = 0; i < td_list_size(text.outputs); i++)
        TD_TRY(
            td_name_value(r, td_text_of(td_list_item(text.outputs, i)), stage->first_output + i));
    r->implied = stage->first_output;
    r->pipeline->value_count += output_count;
    return TD_OK;
}

static td_code check_size(const td_pipeline_reader *r)
{
    if (r->model->value_count <= MAX_VALUES)
        return TD_OK;
    return td_invalid(r->error,
                      "it is too large: with the models that it uses, it has more than %d values",
                      MAX_VALUES);
}

static td_code read_stage(td_pipeline_reader *r, json_t *object)
{
    td_stage *stage = &r->pipeline->stages[r->pipeline->stage_count++];
    stage->first_output = r->pipeline->value_count;
    TD_TRY((td_is_model_step(object) ? td_read_model_stage : read_op_stage)(r, object, stage));
    TD_TRY(check_size(r));
    return keep_text(r, &stage->backend);
}

static td_code read_output(td_pipeline_reader *r, json_t *name, td_port *outputs)
{
    td_ports *listed = &r->model->info.outputs;
    td_port *port = &outputs[listed->count];
    port->name = td_text_of(name);
    if (td_ports_find(*listed, port->name))
        return td_invalid(r->error, "%s is already listed", td_quote(port->name).text);
    TD_TRY(td_find_value(r, port->name, &r->pipeline->results[listed->count++]));
    return keep_text(r, &port->name);
}

static const char *read_inputs(json_t *value, void *target)
{
    td_read_any(value, target);
    return td_list_size(value) > 0 ? NULL : "one or more inputs";
}

static const char *read_object(json_t *value, void *target)
{
    td_read_any(value, target);
    return json_is_object(value) ? NULL : "an object from names to values";
}

static td_code read_pipeline(td_pipeline_reader *r, json_t *json)
{
    struct lists {
        json_t *inputs, *constants, *steps, *outputs;
    } lists = {0};
    static const td_field fields[] = {
        {"inputs", read_inputs, offsetof(struct lists, inputs), .required = true},
        {"constants", read_object, offsetof(struct lists, constants)},
        {"steps", td_read_steps, offsetof(struct lists, steps), .required = true},
        {"outputs", td_read_names, offsetof(struct lists, outputs), .required = true},
        {0},
    };
    TD_TRY(td_read_fields(json, "graph", fields, &lists, r->error));
    const size_t inputs = td_list_size(lists.inputs), constants = json_object_size(lists.constants);
    const size_t steps = td_list_size(lists.steps), outputs = td_list_size(lists.outputs);
    if (inputs > TD_MAX_PORTS || outputs > TD_MAX_PORTS)
        return td_invalid(r->error, "it has more than %d inputs or outputs", TD_MAX_PORTS);
    r->model->value_count = inputs + constants + steps;
    TD_TRY(check_size(r));

    td_pipeline *p = r->pipeline;
    td_arena *arena = &r->model->arena;
    td_port *ports = TD_ARENA_NEW(arena, td_port, outputs);
    *p = (td_pipeline){TD_ARENA_NEW(arena, td_port, inputs),
                       TD_ARENA_NEW(arena, td_tensor, constants),
                       TD_ARENA_NEW(arena, td_stage, steps), TD_ARENA_NEW(arena, size_t, outputs),
                       TD_ARENA_NEW(arena, td_model *, steps)};
    if (arena->failed)
        return td_out_of_memory(r->error);
    td_model_info *info = &r->model->info;
    info->inputs = (td_ports){inputs, p->inputs};
    info->outputs.at = ports;

    for (size_t i = 0; i < inputs; i++)
        TD_TRY(td_blame(read_input(r, td_list_item(lists.inputs, i)), "inputs", i, r->error));
    TD_TRY(read_constants(r, lists.constants));
    for (size_t i = 0; i < steps; i++)
        TD_TRY(td_blame(read_stage(r, td_list_item(lists.steps, i)), "steps", i, r->error));
    for (size_t i = 0; i < outputs; i++)
        TD_TRY(td_blame(read_output(r, td_list_item(lists.outputs, i), ports), "outputs", i,
                        r->error));
    return td_model_try(r->model, ports, r->error);
}

td_code td_pipeline_load(td_model *model, td_bytes text, const td_model_options *options,
                         td_error *error)
{
    static const td_form form = {build, clear};
    json_auto_t *json = NULL, *numbers = json_object(), *input_names = json_array();
    TD_TRY(td_graph_json_parse(text.at, text.size, &json, error));
    td_pipeline_reader r = {model,       TD_ARENA_NEW(&model->arena, td_pipeline, 1),
                            options,     numbers,
                            input_names, .error = error};
    if (!r.pipeline || !numbers || !input_names)
        return td_out_of_memory(error);
    model->form = &form;
    model->content = r.pipeline;
    model->depth = 1;
    return read_pipeline(&r, json);
}
