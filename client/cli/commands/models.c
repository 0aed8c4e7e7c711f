/* tensorctl models. */
#include <tensord/inference.h>

#include "client/cli/commands/commands.h"
#include "client/cli/formats/json.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"

static void free_list(td_model_list **list)
{
    td_model_list_free(*list);
}

static json_t *ports_as_json(const td_model_port *ports, size_t count)
{
    json_t *list = json_array();
    for (const td_model_port *port = ports; count-- > 0; port++) {
        json_array_append_new(list, json_pack("{s:s,s:s?,s:o}", "name", port->name, "dtype",
                                              port->dtype ? td_dtype_name(port->dtype) : NULL,
                                              "shape", shape_to_json(&port->shape)));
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
