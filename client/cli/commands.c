#include "client/cli/commands.h"

#include "client/cli/bench.h"
#include "client/cli/report.h"
#include "client/cli/request.h"
#include "client/cli/standalone.h"
#include "core/error.h"

static void close_client(td_client **client)
{
    td_client_close(*client);
}

static void free_reply(td_reply **reply)
{
    td_reply_free(*reply);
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

td_code bench_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(request_close) request r = {0};
    TD_CLEANUP(only_call_close) only_call call = {0};
    TD_TRY(request_open(&r, o, client, error));
    TD_TRY(only_call_open(&call, &r, o, client, error));
    return bench(o, &r.graph, error);
}

td_code execute_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(request_close) request r = {0};
    TD_TRY(request_open(&r, o, client, error));
    if (r.subject && (o->frames || o->is_batch))
        return (o->frames ? run_frames : run_batch)(client, o, &r, error);
    TD_CLEANUP(only_call_close) only_call call = {0};
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(only_call_open(&call, &r, o, client, error));
    TD_TRY(td_client_execute(client, &r.graph, &reply, error));
    TD_TRY(save_to(&call.targets, reply, o, error));
    return print_results(reply, call.targets.at, NULL, o->json, error);
}

/* From a file or the daemon, to a file, the daemon or, if `place` is NULL, standard output. */
static td_code transfer(td_client *client, const options *o, const source *from, const char *place,
                        td_error *error)
{
    static const char *const name = "tensor";
    const td_destination to = {is_resident(place) ? place + 1 : NULL, o->ttl_seconds};
    td_input input = from->input;
    input.name = name;
    td_output moved = {.tensor = input.tensor, .resident = to.resident};
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    if (input.resident) {
        const td_graph copy = {&input, 1, .outputs = {1, &name}, &to, 1};
        TD_TRY(to.resident ? td_client_execute(client, &copy, &reply, error)
                           : td_client_get(client, input.resident, input.views, &reply, error));
        if (reply->output_count != 1)
            return td_fail(error, TD_INTERNAL, "the reply has no output");
        moved.tensor = reply->outputs[0].tensor;
    } else if (to.resident) {
        TD_TRY(td_client_put(client, to.resident, &input.tensor, to.ttl_seconds, error));
    }
    TD_TRY(save_outputs(&(td_reply){&moved, 1}, &place, o->out_format, error));
    return print_output(&moved, !place, o->json, error);
}

td_code put_command(td_client *client, const options *o, td_error *error)
{
    char place[TD_MAX_NAME + 2];
    snprintf(place, sizeof place, "@%s", o->resident);
    TD_CLEANUP(source_close) source from = {0};
    TD_TRY(source_open_subject(&from, o->input, o, client, error));
    return transfer(client, o, &from, place, error);
}

td_code get_command(td_client *client, const options *o, td_error *error)
{
    source from;
    TD_TRY(source_open_resident(&from, o->resident, error));
    return transfer(client, o, &from, o->output, error);
}

td_code convert_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(source_close) source from = {0};
    TD_TRY(source_open_subject(&from, o->input, o, client, error));
    return transfer(client, o, &from, o->output, error);
}

static td_code list_keys(const options *o, td_error *error)
{
    json_auto_t *keys = json_array();
    TD_TRY(tensor_file_list(o->operands[0], &o->reading, keys, error));
    if (o->json)
        return print_json(json_pack("{s:O}", "keys", keys), error);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        put_name(json_string_value(json_array_get(keys, i)));
        putchar('\n');
    }
    return TD_OK;
}

td_code list_command(td_client *client, const options *o, td_error *error)
{
    if (o->operands[0])
        return list_keys(o, error);
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_list(client, &reply, error));
    return print_residents(reply, o->json, error);
}

td_code backends_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_list_backends(client, &reply, error));
    return print_backends(reply, o->json, error);
}

td_code remove_command(td_client *client, const options *o, td_error *error)
{
    TD_TRY(td_client_remove(client, o->resident, error));
    return o->json ? print_json(json_pack("{s:s}", "removed", o->resident), error) : TD_OK;
}

static bool needs_daemon(const options *o)
{
    if (o->commands & (SHOW | CONVERT))
        return is_resident(o->input) || is_resident(o->output);
    return o->commands != LS || !o->operands[0];
}

td_code run_command(const options *given, td_error *error)
{
    options o = *given;
    o.reading.may_reverse = fits_reversed(&o);
    if (!needs_daemon(&o))
        return o.run(NULL, &o, error);

    TD_CLEANUP(standalone_stop) standalone private_daemon = {0};
    if (o.standalone) {
        TD_TRY(standalone_start(&private_daemon, o.models, error));
        o.client.server = private_daemon.address;
    }
    TD_CLEANUP(close_client) td_client *client = NULL;
    if (!(o.commands & BENCH)) /* whose callers each have their own */
        TD_TRY(td_client_open(&o.client, &client, error));
    return o.run(client, &o, error);
}
