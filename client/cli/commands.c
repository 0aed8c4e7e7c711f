#include "client/cli/commands.h"

#include "client/cli/bench.h"
#include "client/cli/report.h"
#include "client/cli/request.h"
#include "client/cli/resident.h"
#include "client/cli/standalone.h"
#include "client/cli/tensor_file.h"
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
    TD_TRY(request_open(&r, o, client, error));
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
    TD_TRY(request_open(&r, o, client, error));
    return bench(o, &r.graph, error);
}

static td_code save(const options *o, const request *r, const td_reply *reply, td_error *error)
{
    if (reply->output_count != r->target_count)
        return td_fail(error, TD_INTERNAL, "the reply has %zu outputs, where %zu were asked for",
                       reply->output_count, r->target_count);
    if (o->commands & RUN && o->output && !is_resident(o->output))
        TD_TRY(make_folder(o->output, error));
    return save_outputs(reply, r->targets, error);
}

td_code execute_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(request_close) request r = {0};
    TD_TRY(request_open(&r, o, client, error));
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_execute(client, &r.graph, &reply, error));
    TD_TRY(save(o, &r, reply, error));
    return print_results(reply, r.targets, o->json, error);
}

/* put, get and show: from a file or the daemon, to a file, the daemon or standard output. */
td_code transfer_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(request_close) request r = {0};
    TD_TRY(request_open(&r, o, client, error));
    const td_input *from = r.graph.inputs;
    const td_destination *to = r.graph.destinations;
    td_output moved = {.tensor = from->tensor, .resident = to->resident};
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    if (from->resident) {
        TD_TRY(to->resident ? td_client_execute(client, &r.graph, &reply, error)
                            : td_client_get(client, from->resident, from->views, &reply, error));
        TD_TRY(save(o, &r, reply, error));
        moved.tensor = reply->outputs[0].tensor;
    } else if (to->resident) {
        TD_TRY(td_client_put(client, to->resident, &from->tensor, to->ttl_seconds, error));
    }
    return print_output(&moved, !r.targets[0], o->json, error);
}

td_code list_command(td_client *client, const options *o, td_error *error)
{
    const bool backends = o->commands & BACKENDS;
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY((backends ? td_client_list_backends : td_client_list)(client, &reply, error));
    return (backends ? print_backends : print_residents)(reply, o->json, error);
}

td_code remove_command(td_client *client, const options *o, td_error *error)
{
    TD_TRY(td_client_remove(client, o->resident, error));
    return o->json ? print_json(json_pack("{s:s}", "removed", o->resident), error) : TD_OK;
}

td_code run_command(const options *given, td_error *error)
{
    options o = *given;
    if (o.commands == SHOW && !is_resident(o.input))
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
