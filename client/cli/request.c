#include "client/cli/request.h"

#include <stdarg.h>
#include <string.h>

#include "client/cli/models.h"
#include "client/cli/resident.h"
#include "client/cli/tensor_file.h"
#include "core/error.h"

/* What an input points to: one or the other. */
typedef struct source {
    tensor_file file;
    resident_reference resident;
} source;

td_code request_make_room(request *r, size_t inputs, size_t outputs, td_error *error)
{
    r->graph.inputs = r->inputs = calloc(inputs, sizeof *r->inputs);
    r->sources = calloc(inputs, sizeof *r->sources);
    r->graph.destinations = r->destinations = calloc(outputs, sizeof *r->destinations);
    r->targets = calloc(outputs, sizeof *r->targets);
    return r->inputs && r->sources && r->destinations && r->targets ? TD_OK
                                                                    : td_out_of_memory(error);
}

static td_code add_resident(request *r, const char *name, const char *text, td_error *error)
{
    const size_t index = r->graph.input_count++;
    resident_reference *resident = &r->sources[index].resident;
    TD_TRY(parse_resident(text, resident, error));
    r->inputs[index] = (td_input){name, .resident = resident->name,
                                  .views = {resident->view_count, resident->views}};
    return TD_OK;
}

td_code request_add_input(request *r, const char *name, const char *word, const read_hints *hints,
                          td_client *client, td_error *error)
{
    if (is_resident(word))
        return add_resident(r, name, word + 1, error);
    const size_t index = r->graph.input_count++;
    TD_TRY(tensor_file_open(&r->sources[index].file, word, hints, client, error));
    r->inputs[index] = (td_input){name, r->sources[index].file.tensor};
    return TD_OK;
}

/* The command's IN, with what --dtype and --quant say and its file cannot. */
static td_code add_main_input(request *r, const char *name, const options *o, td_client *client,
                              td_error *error)
{
    TD_TRY(request_add_input(r, name, o->input, &o->reading, client, error));
    if (r->inputs->resident)
        return TD_OK;
    td_spec *spec = &r->inputs->tensor.spec;
    if (o->reading.dtype && o->reading.dtype != spec->dtype)
        return td_invalid(error, "%s holds %s, not %s; --dtype only marks uint16 as bfloat16",
                          o->input, td_dtype_name(spec->dtype), td_dtype_name(o->reading.dtype));
    spec->quant = o->quant;
    return td_spec_check(spec, "input", error);
}

td_code request_add_target(request *r, const options *o, td_error *error, const char *format, ...)
{
    char *target;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&target, format, arguments);
    va_end(arguments);
    if (length < 0)
        return td_out_of_memory(error);
    const size_t index = r->target_count++;
    if (is_resident(target)) {
        r->destinations[index] = (td_destination){target + 1, o->ttl_seconds};
        r->graph.destination_count = r->target_count;
    }
    if (length > 0)
        r->targets[index] = target;
    else
        free(target);
    return TD_OK;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static td_code open_op(request *r, const options *o, td_client *client, td_error *error)
{
    TD_TRY(request_make_room(r, 2, 2, error));
    r->only_step = (td_step){o->op, .backend = o->backend};
    r->graph.steps = &r->only_step;
    r->graph.step_count = 1;
    TD_TRY(add_main_input(r, NULL, o, client, error));
    if (o->mask)
        TD_TRY(request_add_input(r, NULL, o->mask, &(read_hints){0}, client, error));
    TD_TRY(request_add_target(r, o, error, "%s", or_empty(o->output)));
    return o->indices ? request_add_target(r, o, error, "%s", o->indices) : TD_OK;
}

static td_code open_transfer(request *r, const options *o, td_client *client, td_error *error)
{
    static const char *const name = "tensor";
    TD_TRY(request_make_room(r, 1, 1, error));
    r->graph.outputs = (td_names){1, &name};
    TD_TRY(o->commands & GET ? add_resident(r, name, o->resident, error)
                             : add_main_input(r, name, o, client, error));
    return o->commands & PUT ? request_add_target(r, o, error, "@%s", o->resident)
                             : request_add_target(r, o, error, "%s", or_empty(o->output));
}

const char *bound_to(const char *binding, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(binding, name, length) == 0 && binding[length] == '=' ? binding + length + 1
                                                                         : NULL;
}

static td_code check_binding(const td_graph_file *file, const char *binding, td_error *error)
{
    char names[256] = "";
    for (size_t i = 0; i < file->inputs.count; i++) {
        if (bound_to(binding, file->inputs.at[i]))
            return TD_OK;
        snprintf(strchr(names, 0), sizeof names - strlen(names), "%s%s", i ? ", " : "",
                 file->inputs.at[i]);
    }
    return td_invalid(error, "%s names none of the graph's inputs, which are: %s",
                      td_quote(binding).text, names);
}

static td_code find_binding(const options *o, const char *name, const char **word, td_error *error)
{
    *word = NULL;
    for (char *const *binding = o->bindings; *binding; binding++) {
        const char *found = bound_to(*binding, name);
        if (found && *word)
            return td_invalid(error, "the input %s is given twice", name);
        *word = found ? found : *word;
    }
    return *word ? TD_OK : td_invalid(error, "the graph needs the input %s; add %s=IN", name, name);
}

static size_t graph_size_limit(const unsigned char *bytes, size_t size)
{
    (void)bytes;
    (void)size;
    return TD_MAX_GRAPH_FILE;
}

static td_code read_graph_file(td_graph_file *file, const char *path, td_error *error)
{
    TD_CLEANUP(mapping_close) mapping text = {0};
    TD_TRY(mapping_open(&text, path, graph_size_limit, NULL, error));
    const td_code code = td_graph_file_parse(file, text.bytes, text.size, error);
    if (code != TD_OK)
        td_error_prefix(error, "%s", path);
    return code;
}

static td_code add_graph_target(request *r, const options *o, const char *name, td_error *error)
{
    const char *place = or_empty(o->output);
    if (!*place)
        return request_add_target(r, o, error, "%s", place);
    return request_add_target(r, o, error, "%s%s%s%s", place,
                              place[strlen(place) - 1] == '/' ? "" : "/", name,
                              is_resident(place) ? "" : ".npy");
}

static td_code open_graph(request *r, const options *o, td_client *client, td_error *error)
{
    td_graph_file *file = &r->file;
    TD_TRY(read_graph_file(file, o->graph, error));
    TD_TRY(request_make_room(r, file->inputs.count, file->outputs.count, error));
    r->graph.steps = file->steps;
    r->graph.step_count = file->step_count;
    r->graph.outputs = file->outputs;
    for (td_step *step = file->steps; step < file->steps + file->step_count; step++)
        step->backend = step->backend ? step->backend : o->backend;

    for (char *const *binding = o->bindings; *binding; binding++)
        TD_TRY(check_binding(file, *binding, error));
    for (size_t i = 0; i < file->inputs.count; i++) {
        const char *word;
        TD_TRY(find_binding(o, file->inputs.at[i], &word, error));
        TD_TRY(request_add_input(r, file->inputs.at[i], word, &o->reading, client, error));
    }
    for (size_t i = 0; i < file->outputs.count; i++)
        TD_TRY(add_graph_target(r, o, file->outputs.at[i], error));
    return TD_OK;
}

td_code request_open(request *r, const options *o, td_client *client, td_error *error)
{
    *r = (request){0};
    if (o->commands & INFER)
        return open_model_request(r, o, client, error);
    if (o->commands & RUN)
        return open_graph(r, o, client, error);
    return (o->commands & OPS ? open_op : open_transfer)(r, o, client, error);
}

void request_close(request *r)
{
    for (size_t i = 0; i < r->graph.input_count; i++)
        tensor_file_close(&r->sources[i].file);
    for (size_t i = 0; i < r->target_count; i++)
        free((void *)r->targets[i]);
    free(r->inputs);
    free(r->sources);
    free(r->destinations);
    free(r->targets);
    td_graph_file_clear(&r->file);
    *r = (request){0};
}
