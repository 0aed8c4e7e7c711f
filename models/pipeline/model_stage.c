/* The step of a pipeline that runs another model. */
#include <string.h>

#include "models/pipeline/pipeline.h"

enum {
    MAX_DEPTH = 16,

    /* Bounds the stack. It fails the innermost, which may be sound, so it lies far above. */
    MAX_WAITING = 256,
};

/* The pipelines that this thread is loading, each for the one before. */
typedef struct waiting {
    const char *name;
    const struct waiting *before;
} waiting;

static _Thread_local const waiting *innermost;

static bool is_named(const char *name, const char *other)
{
    return name && other && strcmp(name, other) == 0;
}

static td_code too_deep(td_error *error)
{
    return td_invalid(error, "pipelines are nested too deeply; the limit is %d", MAX_DEPTH);
}

static td_code cycle(const char *name, td_error *error)
{
    return td_invalid(error, "the pipelines form a cycle: %s uses itself", td_quote(name).text);
}

/* An earlier version of the pipeline, which a reload would otherwise wrap again each time. */
static bool contains(const td_model *model, const char *name)
{
    bool found = is_named(model->name, name);
    const td_pipeline *p = model->info.format == TD_MODEL_PIPELINE ? model->content : NULL;
    for (size_t i = 0; p && !found && i < p->use_count; i++)
        found = contains(p->uses[i], name);
    return found;
}

static td_code find_model(td_pipeline_reader *r, const char *name, int64_t version,
                          td_model **found)
{
    const td_model_options *options = r->options;
    const waiting self = {options->name, innermost};
    int depth = 0;
    for (const waiting *w = &self; w; w = w->before, depth++)
        if (is_named(w->name, name))
            return cycle(name, r->error);
    if (depth > MAX_WAITING)
        return too_deep(r->error);
    if (!options->find)
        return td_fail(r->error, TD_NOT_FOUND, "there is no model %s", td_quote(name).text);
    innermost = &self;
    const td_code code = options->find(options->context, name, version, found, r->error);
    innermost = self.before;
    return code;
}

static td_code use_model(td_pipeline_reader *r, const char *name, int64_t version, td_stage *stage)
{
    td_model *model = r->model;
    TD_TRY(find_model(r, name, version, &stage->model));
    r->pipeline->uses[r->pipeline->use_count++] = stage->model;
    model->value_count += stage->model->value_count;
    model->depth = (int)td_max(model->depth, stage->model->depth + 1);
    model->info.needs_runtime |= stage->model->info.needs_runtime;
    if (contains(stage->model, model->name))
        return cycle(model->name, r->error);
    return model->depth > MAX_DEPTH ? too_deep(r->error) : TD_OK;
}

static td_code match_object(json_t *object, td_ports ports, const char *kind, const char **names,
                            td_error *error)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        size_t index;
        TD_TRY(td_port_index(ports, key, kind, &index, error));
        const char *expected = td_read_name(value, &names[index]);
        if (expected)
            return td_wrong_value(kind, td_quote(key).text, value, expected, error);
    }
    return TD_OK;
}

/* Gives each port the pipeline's name for it, or NULL. A list goes by name if all its names are the
 * model's own, so that their order cannot swap two inputs, and otherwise by position. */
static td_code match(json_t *given, td_ports ports, const char *kind, const char **names,
                     td_error *error)
{
    if (json_is_object(given))
        return match_object(given, ports, kind, names, error);
    const size_t count = td_list_size(given);
    if (count > ports.count)
        return td_invalid(error, "it lists %zu %ss; the model has %zu", count, kind, ports.count);
    size_t own = 0, misplaced = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        const td_port *port = td_ports_find(ports, td_text_of(td_list_item(given, i)));
        own += port != NULL;
        misplaced = port && port != &ports.at[i] ? i : misplaced;
    }
    if (own < count && misplaced < count)
        return td_invalid(error,
                          "it lists %s in the place of the model's %s %s; to say which is which, "
                          "write an object from the model's names to the pipeline's",
                          td_quote(td_text_of(td_list_item(given, misplaced))).text, kind,
                          td_quote(ports.at[misplaced].name).text);
    for (size_t i = 0; i < count; i++) {
        const char *name = td_text_of(td_list_item(given, i));
        names[own == count ? (size_t)(td_ports_find(ports, name) - ports.at) : i] = name;
    }
    return TD_OK;
}

/* What the pipeline leaves open about an input, the model that reads it settles. */
static void narrow(td_port *input, const td_port *port)
{
    input->dtype = input->dtype ? input->dtype : port->dtype;
    input->steers |= port->steers;
    if (input->shape.rank == TD_DYNAMIC)
        input->shape = port->shape;
    for (int axis = 0; input->shape.rank == port->shape.rank && axis < port->shape.rank; axis++)
        if (input->shape.dims[axis] == TD_DYNAMIC)
            input->shape.dims[axis] = port->shape.dims[axis];
}

static td_code bind_inputs(td_pipeline_reader *r, json_t *given, const char **names,
                           td_stage *stage)
{
    td_pipeline *p = r->pipeline;
    const td_ports ports = stage->model->info.inputs;
    const bool is_first = stage == p->stages;
    TD_TRY(match(given || !is_first ? given : r->input_names, ports, "input", names, r->error));
    for (size_t i = 0; i < ports.count; i++) {
        size_t *number = &stage->inputs[stage->input_count++];
        if (names[i])
            TD_TRY(td_find_value(r, names[i], number));
        else if (i == 0 && !given && !is_first)
            *number = r->implied;
        else
            return td_invalid(r->error, "nothing is given for the model's input %s, %s",
                              td_quote(ports.at[i].name).text, td_port_text(&ports.at[i]).text);
        if (*number < p->input_count)
            narrow(&p->inputs[*number], &ports.at[i]);
        if (ports.at[i].steers && *number >= p->input_count + p->constant_count)
            return td_invalid(r->error,
                              "the model's input %s sets an option, so it must be a constant or an "
                              "input of the pipeline",
                              td_quote(ports.at[i].name).text);
    }
    return TD_OK;
}

static td_code name_outputs(td_pipeline_reader *r, json_t *given, const char **names,
                            const td_stage *stage)
{
    const td_ports ports = stage->model->info.outputs;
    const char *first =
        td_text_of(json_is_object(given) ? json_object_iter_value(json_object_iter(given))
                                         : td_list_item(given, 0));
    TD_TRY(match(given, ports, "output", names, r->error));
    for (size_t i = 0; i < ports.count; i++)
        if (names[i])
            TD_TRY(td_name_value(r, names[i], stage->first_output + i));
    r->implied = stage->first_output;
    r->pipeline->value_count += ports.count;
    return *first ? td_find_value(r, first, &r->implied) : TD_OK;
}

static const char *read_model_name(json_t *value, void *target)
{
    const char *name = *(const char **)target = td_text_of(value);
    return *name && *name != '.' && !strpbrk(name, "/\\") ? NULL : "a model's name, and not a path";
}

static const char *read_version(json_t *value, void *target)
{
    return td_read_integer(value, target) || *(int64_t *)target < 1 ? "a whole number from 1"
                                                                    : NULL;
}

static const char *read_bindings(json_t *value, void *target)
{
    return (json_is_object(value) ? td_read_any : td_read_names)(value, target);
}

td_code td_read_model_stage(td_pipeline_reader *r, json_t *object, td_stage *stage)
{
    struct draft {
        const char *op, *name, *backend;
        int64_t version;
        json_t *inputs, *outputs;
    } d = {0};
    static const td_field fields[] = {
        {"op", td_read_text, offsetof(struct draft, op)},
        {"model", read_model_name, offsetof(struct draft, name), .required = true},
        {"version", read_version, offsetof(struct draft, version)},
        {"inputs", read_bindings, offsetof(struct draft, inputs)},
        {"outputs", read_bindings, offsetof(struct draft, outputs)},
        {"backend", td_read_text, offsetof(struct draft, backend)},
        {0},
    };
    TD_TRY(td_read_fields(object, "step", fields, &d, r->error));
    TD_TRY(use_model(r, d.name, d.version, stage));
    const td_model_info *info = &stage->model->info;
    TD_AUTO_FREE const char **names =
        calloc(info->inputs.count + info->outputs.count, sizeof *names);
    stage->backend = d.backend;
    stage->inputs = TD_ARENA_NEW(&r->model->arena, size_t, info->inputs.count);
    if (!names || !stage->inputs)
        return td_out_of_memory(r->error);
    TD_TRY(bind_inputs(r, d.inputs, names, stage));
    return name_outputs(r, d.outputs, names + info->inputs.count, stage);
}
