/* tensorctl validate. */
#include "client/cli/commands/commands.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"
#include "graphfile/step.h"

static json_t *verdicts_json(const td_reply *reply)
{
    json_t *outputs = json_array(), *verdicts = json_array();
    for (size_t i = 0; i < reply->output_count; i++)
        json_array_append_new(outputs, describe(&reply->outputs[i]));
    for (const td_verdict *v = reply->verdicts; v < reply->verdicts + reply->verdict_count; v++)
        json_array_append_new(
            verdicts, json_pack("{s:I,s:s,s:s,s:b,s:b,s:o}", "step", (json_int_t)v->step, "backend",
                                v->backend, "device", v->device, "accepted", v->accepted,
                                "measured", v->measured, v->accepted ? "estimated_us" : "reason",
                                v->accepted ? json_real(v->estimated_seconds * 1e6)
                                            : json_string(v->reason)));
    return json_pack("{s:o,s:o}", "outputs", outputs, "verdicts", verdicts);
}

static td_code print_verdicts(const td_reply *reply, const td_graph *graph, bool json,
                              td_error *error)
{
    if (json)
        return print_json(verdicts_json(reply), error);
    for (size_t i = 0; i < reply->output_count; i++) {
        const td_output *output = &reply->outputs[i];
        const td_spec *spec = &output->tensor.spec;
        if (output->name && *output->name)
            put_name(output->name);
        else
            printf("output %zu", i);
        printf(": %s %s\n", td_dtype_name(spec->dtype), td_shape_text(&spec->shape).text);
    }
    for (const td_verdict *v = reply->verdicts; v < reply->verdicts + reply->verdict_count; v++) {
        if (graph->step_count > 1 && v->step < graph->step_count)
            printf("steps[%zu] %s: ", v->step, td_step_op_name(&graph->steps[v->step].op));
        if (v->accepted)
            printf("%s (%s) accepts, and %s %.0f us\n", v->backend, v->device,
                   v->measured ? "has taken" : "estimates", v->estimated_seconds * 1e6);
        else if (!*v->device)
            printf("%s is unavailable: %s\n", v->backend, v->reason);
        else
            printf("%s (%s) declines: %s\n", v->backend, v->device, v->reason);
    }
    return TD_OK;
}

static td_code check_accepted(const td_reply *reply, size_t step, td_error *error)
{
    for (size_t i = 0; i < reply->verdict_count; i++)
        if (reply->verdicts[i].step == step && reply->verdicts[i].accepted)
            return TD_OK;
    return td_fail(error, TD_UNIMPLEMENTED, "no backend accepts the op");
}

td_code validate_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(request_close) request r = {0};
    TD_CLEANUP(only_call_close) only_call call = {0};
    TD_TRY(request_open(&r, o, client, error));
    TD_TRY(only_call_open(&call, &r, o, client, error));
    const td_graph *graph = &r.graph;
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_validate(client, graph, &reply, error));
    TD_TRY(print_verdicts(reply, graph, o->json, error));
    for (size_t i = 0; i < graph->step_count; i++)
        TD_TRY(td_blame_step(check_accepted(reply, i, error), i, graph->step_count, error));
    return TD_OK;
}
