#include "client/cli/models.h"

#include <inttypes.h>
#include <string.h>

#include <tensord/inference.h>

#include "client/cli/deliver.h"
#include "client/cli/report.h"
#include "client/cli/resident.h"
#include "core/error.h"

static void free_list(td_model_list **list)
{
    td_model_list_free(*list);
}

static json_t *ports_as_json(const td_model_port *ports, size_t count)
{
    json_t *list = json_array();
    for (const td_model_port *port = ports; count-- > 0; port++) {
        json_t *shape = json_array();
        for (int64_t axis = 0; axis < port->shape.rank; axis++)
            json_array_append_new(shape, json_integer(port->shape.dims[axis]));
        json_array_append_new(list, json_pack("{s:s,s:s?,s:o}", "name", port->name, "dtype",
                                              port->dtype ? td_dtype_name(port->dtype) : NULL,
                                              "shape", shape));
    }
    return list;
}

static td_code print_as_json(const td_model_list *list, td_error *error)
{
    json_t *models = json_array();
    for (const td_model_status *m = list->at; m < list->at + list->count; m++)
        json_array_append_new(models, json_pack("{s:s,s:s,s:b,s:s?,s:s?,s:o,s:o}", "name", m->name,
                                                "version", m->version, "ready", m->ready, "problem",
                                                *m->problem ? m->problem : NULL, "platform",
                                                m->ready ? m->platform : NULL, "inputs",
                                                ports_as_json(m->inputs, m->input_count), "outputs",
                                                ports_as_json(m->outputs, m->output_count)));
    return print_json(json_pack("{s:o}", "models", models), error);
}

static void print_ports(const char *role, const td_model_port *ports, size_t count)
{
    for (const td_model_port *port = ports; count-- > 0; port++)
        printf("  %-7s %s %s %s\n", role, td_quote(port->name).text,
               port->dtype ? td_dtype_name(port->dtype) : "any", td_shape_text(&port->shape).text);
}

static void print_as_text(const td_model_list *list)
{
    for (const td_model_status *m = list->at; m < list->at + list->count; m++) {
        printf("%s:%s  %s%s\n", m->name, m->version, m->ready ? "ready, " : "not ready",
               m->platform);
        print_ports("input", m->inputs, m->input_count);
        print_ports("output", m->outputs, m->output_count);
        if (*m->problem)
            printf("  problem %s\n", m->problem);
    }
}

td_code models_command(td_client *client, const options *o, td_error *error)
{
    if (o->unload)
        TD_TRY(td_client_unload_model(client, o->unload, error));
    if (o->load)
        TD_TRY(td_client_load_model(client, o->load, error));
    TD_CLEANUP(free_list) td_model_list *list = NULL;
    TD_TRY(o->operands[0] ? td_client_describe_model(client, o->operands[0], &list, error)
                          : td_client_list_models(client, &list, error));
    if (o->json)
        return print_as_json(list, error);
    print_as_text(list);
    return TD_OK;
}

/* With a client of its own if there is none, as for bench. */
static td_code describe(td_client *client, const options *o, td_model_list **list, td_error *error)
{
    td_client *own = NULL;
    if (!client)
        TD_TRY(td_client_open(&o->client, &own, error));
    const td_code code =
        td_client_describe_model(client ? client : own, o->operands[0], list, error);
    td_client_close(own);
    return code;
}

static bool names_an_input(const td_model_status *model, const char *word)
{
    for (size_t i = 0; i < model->input_count; i++)
        if (bound_to(word, model->inputs[i].name))
            return true;
    return false;
}

/* Words with a name go to that input, and the others to the remaining inputs in order. */
static td_code pick_word(const td_model_status *model, const td_model_port *port,
                         char *const *words, char *const **unnamed, const char **picked,
                         td_error *error)
{
    *picked = NULL;
    for (; *words; words++) {
        if (bound_to(*words, port->name) && *picked)
            return td_invalid(error, "the input %s is given twice", td_quote(port->name).text);
        *picked = *picked ? *picked : bound_to(*words, port->name);
    }
    while (**unnamed && names_an_input(model, **unnamed))
        ++*unnamed;
    if (!*picked && **unnamed)
        *picked = *(*unnamed)++;
    if (*picked)
        return TD_OK;
    return td_invalid(
        error, "the model needs the input %s, %s of shape %s", td_quote(port->name).text,
        port->dtype ? td_dtype_name(port->dtype) : "any type", td_shape_text(&port->shape).text);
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

static td_code add_inputs(request *r, const td_model_status *model, const options *o,
                          td_client *client, td_error *error)
{
    char *const *words = o->operands + 1, *const *unnamed = words;
    for (size_t i = 0; i < model->input_count; i++) {
        const td_model_port *port = &model->inputs[i];
        const char *word;
        TD_TRY(pick_word(model, port, words, &unnamed, &word, error));
        const td_code code = request_add_input(r, NULL, word, &o->reading, client, error);
        if (code != TD_OK)
            td_error_prefix(error, "input %s", td_quote(port->name).text);
        TD_TRY(code);
        add_batch_axis(&r->inputs[i], port);
    }
    for (; *unnamed; unnamed++)
        if (!names_an_input(model, *unnamed))
            return td_invalid(error, "%s is one input too many; the model has %zu",
                              td_quote(*unnamed).text, model->input_count);
    return TD_OK;
}

td_code open_model_request(request *r, const options *o, td_client *client, td_error *error)
{
    TD_CLEANUP(free_list) td_model_list *list = NULL;
    TD_TRY(describe(client, o, &list, error));
    const td_model_status *model = list->at;
    TD_TRY(request_make_room(r, model->input_count, model->output_count, error));
    r->graph.model = o->operands[0];
    TD_TRY(add_inputs(r, model, o, client, error));
    if (!o->output || !is_resident(o->output))
        return TD_OK;
    if (model->output_count == 1)
        return request_add_target(r, o, error, "%s", o->output);
    for (size_t i = 0; i < model->output_count; i++)
        TD_TRY(request_add_target(r, o, error, "%s/%s", o->output, model->outputs[i].name));
    return TD_OK;
}

td_code infer_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(request_close) request r = {0};
    td_reply *reply;
    TD_TRY(request_open(&r, o, client, error));
    TD_TRY(td_client_execute(client, &r.graph, &reply, error));
    const td_code code = r.target_count == reply->output_count
                             ? print_results(reply, r.targets, o->json, error)
                             : deliver(reply, o, error);
    td_reply_free(reply);
    return code;
}
