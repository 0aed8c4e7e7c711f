#include "client/cli/calls/request.h"

#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "client/cli/arguments/binding.h"
#include "client/cli/files/input.h"
#include "client/cli/formats/text.h"
#include "core/error.h"

static td_code make_room(request *r, size_t count, td_error *error)
{
    r->graph.inputs = r->inputs = calloc(count + 1, sizeof *r->inputs);
    r->sources = calloc(count + 1, sizeof *r->sources);
    if (!r->inputs || !r->sources)
        return td_out_of_memory(error);
    r->graph.input_count = count;
    return TD_OK;
}

static td_code open_op(request *r, const options *o, td_client *client, td_error *error)
{
    TD_TRY(make_room(r, o->mask ? 2 : 1, error));
    r->graph.steps = r->op_steps;
    r->subject = r->inputs;
    if (!o->mask)
        return TD_OK;
    const read_hints hints = {.max_decoded = o->reading.max_decoded};
    TD_TRY(source_open(&r->sources[1], o->mask, &hints, client, error));
    r->inputs[1] = r->sources[1].input;
    return TD_OK;
}

static size_t graph_size_limit(const unsigned char *bytes, size_t size, void *context)
{
    (void)bytes, (void)size, (void)context;
    return TD_MAX_GRAPH_FILE;
}

static td_code read_graph_file(td_graph_file *file, const char *path, td_error *error)
{
    TD_CLEANUP(mapping_close) mapping content = {0};
    TD_CLEANUP(text_clear) text json = {0};
    TD_TRY(mapping_open(&content, path, graph_size_limit, NULL, NULL, error));
    td_code code = text_decode(content.bytes, content.size, &json, error);
    if (code == TD_OK)
        code = td_graph_file_parse(file, json.at, json.size, error);
    if (code != TD_OK)
        td_error_prefix(error, "%s", path);
    return code;
}

/* A model's idea of one of the request's inputs; else NULL. */
static const td_model_port *port_of(const request *r, const td_input *input)
{
    return r->model ? &r->model->at->inputs[input - r->inputs] : NULL;
}

/* One picture or sentence is a batch of one, for a model that has that axis and could take it. */
static void add_batch_axis(td_input *input, const td_model_port *port)
{
    td_shape *shape = &input->tensor.spec.shape;
    if (input->resident || shape->rank == 0 || port->shape.rank != shape->rank + 1 ||
        (port->shape.dims[0] != 1 && port->shape.dims[0] != TD_DYNAMIC))
        return;
    memmove(shape->dims + 1, shape->dims, (size_t)shape->rank++ * sizeof *shape->dims);
    shape->dims[0] = 1;
}

static void set_input(const request *r, td_input *input, const source *from)
{
    const char *name = input->name;
    *input = from->input;
    input->name = name;
    if (r->model)
        add_batch_axis(input, port_of(r, input));
}

static td_code bind_inputs(request *r, td_names names, const options *o, td_client *client,
                           td_error *error)
{
    TD_AUTO_FREE const char **words = calloc(names.count + 1, sizeof *words);
    if (!words)
        return td_out_of_memory(error);
    TD_TRY(make_room(r, names.count, error));
    TD_TRY(bind_words(o, names, words, error));
    for (size_t i = 0; i < names.count; i++) {
        r->inputs[i].name = r->model ? NULL : names.at[i];
        r->subject = words[i] ? r->subject : &r->inputs[i];
    }
    if (o->frames && !r->subject)
        return td_invalid(error, "--frames needs all other inputs given as NAME=IN");

    /* With a subject, the options that describe a file describe it alone. */
    read_hints hints =
        r->subject ? (read_hints){.max_decoded = o->reading.max_decoded} : o->reading;
    for (size_t i = 0; i < names.count; i++) {
        if (!words[i])
            continue;
        hints.text_dtype = r->model ? port_of(r, &r->inputs[i])->dtype : TD_DTYPE_NONE;
        options typed = *o;
        typed.reading = hints;
        TD_TRY(names.count == 1
                   ? source_open_subject(&r->sources[i], words[i], &typed, client, error)
                   : source_open(&r->sources[i], words[i], &hints, client, error));
        set_input(r, &r->inputs[i], &r->sources[i]);
    }
    return TD_OK;
}

/* With a client of its own if there is none, as for bench. */
static td_code describe_model(td_client *client, const options *o, td_model_list **list,
                              td_error *error)
{
    td_client *own = NULL;
    if (!client)
        TD_TRY(td_client_open(&o->client, &own, error));
    const td_code code =
        td_client_describe_model(client ? client : own, o->operands[0], list, error);
    td_client_close(own);
    return code;
}

static td_code open_model(request *r, const options *o, td_client *client, td_error *error)
{
    TD_TRY(describe_model(client, o, &r->model, error));
    const td_model_status *model = r->model->at;
    const char **names = r->model_names =
        calloc(model->input_count + model->output_count + 1, sizeof *names);
    if (!names)
        return td_out_of_memory(error);
    for (size_t i = 0; i < model->input_count; i++)
        *names++ = model->inputs[i].name;
    r->output_names = (td_names){model->output_count, names};
    for (size_t i = 0; i < model->output_count; i++)
        *names++ = model->outputs[i].name;
    r->graph.model = o->operands[0];
    return bind_inputs(r, (td_names){model->input_count, r->model_names}, o, client, error);
}

static td_code open_graph(request *r, const options *o, td_client *client, td_error *error)
{
    td_graph_file *file = &r->file;
    TD_TRY(read_graph_file(file, o->graph, error));
    r->graph.steps = file->steps;
    r->graph.step_count = file->step_count;
    r->graph.outputs = r->output_names = file->outputs;
    for (td_step *step = file->steps; step < file->steps + file->step_count; step++)
        step->backend = step->backend ? step->backend : o->backend;
    return bind_inputs(r, file->inputs, o, client, error);
}

typedef struct file_identity {
    char text[40];
} file_identity;

static bool identify_file(const char *path, file_identity *identity)
{
    struct stat status;
    if (!path || is_resident(path) || stat(path, &status) != 0)
        return false;
    snprintf(identity->text, sizeof identity->text, "%jx:%jx", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino);
    return true;
}

void request_spare(request *r, const char *word)
{
    TD_AUTO_FREE char *path = word ? strndup(word, path_length(word)) : NULL;
    file_identity identity;
    if (identify_file(path, &identity))
        json_object_set_new(r->spared, identity.text, json_true());
}

/* A file that the user has named as the output is theirs to replace. */
static td_code check_spared(const request *r, const options *o, const targets *t, td_error *error)
{
    for (const char **at = t->at; at < t->at + t->count; at++) {
        file_identity identity;
        if (identify_file(*at, &identity) && json_object_get(r->spared, identity.text) &&
            !(o->output && strcmp(*at, o->output) == 0) &&
            !(o->indices && strcmp(*at, o->indices) == 0))
            return td_invalid(
                error, "%s is an input, and an output would replace it; name another folder", *at);
    }
    return TD_OK;
}

td_code request_open(request *r, const options *o, td_client *client, td_error *error)
{
    *r = (request){.spared = json_object()};
    request_spare(r, o->mask);
    request_spare(r, o->graph);
    for (char *const *word = o->inputs; *word; word++)
        request_spare(r, bound_word(o, *word) ? bound_word(o, *word) : *word);
    if (o->commands & OPS)
        return open_op(r, o, client, error);
    return (o->commands & RUN ? open_graph : open_model)(r, o, client, error);
}

td_code request_open_subject(const request *r, const options *o, const char *word,
                             td_client *client, source *subject, td_error *error)
{
    options typed = *o;
    typed.reading.text_dtype = r->model ? port_of(r, r->subject)->dtype : TD_DTYPE_NONE;
    return source_open_subject(subject, word, &typed, client, error);
}

static td_code aim_op(const options *o, const char *name, targets *t, td_error *error)
{
    TD_TRY(targets_init(t, o->indices ? 2 : 1, error));
    TD_TRY(targets_set(t, 0, o->output, name, o, error));
    return targets_set(t, 1, o->indices, name, o, error);
}

/* One call among many gets one file if that can hold its outputs, and else a folder. */
static td_code aim_graph(td_names outputs, const options *o, const char *name, targets *t,
                         td_error *error)
{
    TD_TRY(targets_init(t, outputs.count, error));
    if (!name && o->commands & INFER && outputs.count == 1 && !is_folder(o->output))
        return targets_set(t, 0, o->output, NULL, o, error);
    if (!name || !o->output)
        return targets_set_named(t, o->output, outputs.at, o, error);
    if (!is_resident(o->output) &&
        (outputs.count == 1 || output_format(NULL, o->out_format)->holds_many)) {
        for (size_t i = 0; i < outputs.count; i++)
            TD_TRY(targets_set(t, i, o->output, name, o, error));
        return TD_OK;
    }
    TD_AUTO_FREE char *place = NULL;
    const bool has_slash = strchr(o->output, 0)[-1] == '/';
    if (asprintf(&place, "%s%s%s/", o->output, has_slash ? "" : "/", name) < 0)
        return td_out_of_memory(error);
    return targets_set_named(t, place, outputs.at, o, error);
}

td_code request_prepare(request *r, const options *o, const source *subject, const char *name,
                        targets *t, td_error *error)
{
    if (r->subject)
        set_input(r, r->subject, subject);
    if (o->commands & OPS)
        TD_TRY(fit_op(o, subject, r->op_steps, &r->graph.step_count, error));
    TD_TRY(o->commands & OPS ? aim_op(o, name, t, error)
                             : aim_graph(r->output_names, o, name, t, error));
    TD_TRY(check_spared(r, o, t, error));
    r->graph.destinations = t->destinations;
    r->graph.destination_count = t->destination_count;
    return TD_OK;
}

void request_close(request *r)
{
    for (size_t i = 0; i < r->graph.input_count; i++)
        source_close(&r->sources[i]);
    json_decref(r->spared);
    free(r->inputs);
    free(r->sources);
    free(r->model_names);
    td_model_list_free(r->model);
    td_graph_file_clear(&r->file);
    *r = (request){0};
}

td_code only_call_open(only_call *c, request *r, const options *o, td_client *client,
                       td_error *error)
{
    *c = (only_call){0};
    if (r->subject && o->is_batch)
        return td_invalid(error, "validate and bench take one IN, and no folder");
    if (r->subject)
        TD_TRY(request_open_subject(r, o, o->input, client, &c->subject, error));
    return request_prepare(r, o, &c->subject, NULL, &c->targets, error);
}

void only_call_close(only_call *c)
{
    source_close(&c->subject);
    targets_clear(&c->targets);
}
