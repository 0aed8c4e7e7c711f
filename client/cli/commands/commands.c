#include "client/cli/commands/commands.h"

#include "client/cli/commands/standalone.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"

static void close_client(td_client **client)
{
    td_client_close(*client);
}

static td_code execute_command(td_client *client, const options *o, td_error *error)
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

static bool needs_daemon(const options *o)
{
    if (o->commands & (SHOW | CONVERT))
        return is_resident(o->input) || is_resident(o->output);
    return o->commands != LS || !o->operands[0];
}

static command_fn *command_of(const options *o)
{
    const unsigned outer = o->commands & (VALIDATE | BENCH);
    switch (outer ? outer : o->commands) {
    case VALIDATE: return validate_command;
    case BENCH: return bench_command;
    case PUT: return put_command;
    case GET: return get_command;
    case CONVERT: return convert_command;
    case RM: return remove_command;
    case LS: return list_command;
    case SHOW: return show_command;
    case BACKENDS: return backends_command;
    case MODELS: return models_command;
    case STATUS: return status_command;
    default: return execute_command;
    }
}

td_code run_command(const options *given, td_error *error)
{
    options o = *given;
    o.reading.may_reverse = fits_reversed(&o);
    if (!needs_daemon(&o))
        return command_of(&o)(NULL, &o, error);

    TD_CLEANUP(standalone_stop) standalone private_daemon = {0};
    if (o.standalone) {
        TD_TRY(standalone_start(&private_daemon, o.models, error));
        o.client.server = private_daemon.address;
    }
    TD_CLEANUP(close_client) td_client *client = NULL;
    if (!(o.commands & BENCH)) /* whose callers each have their own */
        TD_TRY(td_client_open(&o.client, &client, error));
    return command_of(&o)(client, &o, error);
}
