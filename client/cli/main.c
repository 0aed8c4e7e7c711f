/* tensorctl: from a parsed command line to calls, and to an exit status. */
#include <errno.h>
#include <string.h>

#include "client/cli/bench.h"
#include "client/cli/report.h"
#include "client/cli/standalone.h"
#include "client/cli/tensor_file.h"
#include "core/error.h"

enum { EXIT_USAGE = 2, EXIT_UNREACHABLE = 3 };

static void close_client(td_client **client)
{
    td_client_close(*client);
}

static void free_reply(td_reply **reply)
{
    td_reply_free(*reply);
}

static td_code validate(td_client *client, const options *o, const td_graph *graph, td_error *error)
{
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_validate(client, graph, &reply, error));
    TD_TRY(print_verdicts(reply, o->json, error));
    for (size_t i = 0; i < reply->verdict_count; i++)
        if (reply->verdicts[i].accepted)
            return TD_OK;
    return td_fail(error, TD_UNIMPLEMENTED, "no backend accepts the op");
}

static td_code execute(td_client *client, const options *o, const td_graph *graph, td_error *error)
{
    const char *const paths[TD_MAX_OPERANDS] = {o->output, o->indices};
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_execute(client, graph, &reply, error));
    TD_TRY(save_outputs(reply, paths, error));
    return print_results(reply, paths, o->json, error);
}

static td_code list_backends(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_list_backends(client, &reply, error));
    return print_backends(reply, o->json, error);
}

static td_code call_daemon(options o, const td_graph *graph, td_error *error)
{
    TD_CLEANUP(standalone_stop) standalone private_daemon = {0};
    if (o.standalone) {
        TD_TRY(standalone_start(&private_daemon, error));
        o.client.server = private_daemon.address;
    }
    if (o.commands & BENCH)
        return bench(&o, graph, error);

    TD_CLEANUP(close_client) td_client *client = NULL;
    TD_TRY(td_client_open(&o.client, &client, error));
    if (o.commands & BACKENDS)
        return list_backends(client, &o, error);
    return (o.commands & VALIDATE ? validate : execute)(client, &o, graph, error);
}

static td_code run(const options *o, td_error *error)
{
    TD_CLEANUP(tensor_file_close) tensor_file input = {0};
    TD_CLEANUP(tensor_file_close) tensor_file mask = {0};
    if (o->input)
        TD_TRY(tensor_file_open(&input, o->input, o->dtype, o->quant, error));
    if (o->mask)
        TD_TRY(tensor_file_open(&mask, o->mask, TD_DTYPE_NONE, (td_quant){0}, error));
    if (o->commands & SHOW)
        return print_tensor(&input.tensor, o->json, error);

    const td_input inputs[] = {{.tensor = input.tensor}, {.tensor = mask.tensor}};
    const td_step step = {o->op, .backend = o->backend};
    return call_daemon(*o, &(td_graph){inputs, o->mask ? 2 : 1, &step, 1}, error);
}

int main(int argc, char **argv)
{
    options o;
    td_error error;
    if (parse_options(argc, argv, &o, &error) != TD_OK) {
        fprintf(stderr, "tensorctl: %s\nTry tensorctl --help, or tensorctl COMMAND --help.\n",
                error.message);
        return EXIT_USAGE;
    }

    td_code code = TD_OK;
    if (o.help)
        print_help(o.commands);
    else if (o.version)
        puts("tensorctl " TD_VERSION);
    else
        code = run(&o, &error);
    if (code == TD_OK && (fflush(stdout) != 0 || ferror(stdout)))
        code = td_fail(&error, TD_UNKNOWN, "cannot write to standard output: %s", strerror(errno));
    if (code == TD_OK)
        return EXIT_SUCCESS;

    fprintf(stderr, "tensorctl: %s\n", error.message);
    if (code == TD_UNAVAILABLE && !o.standalone)
        fputs("Start tensord, name another with --server, or use --standalone.\n", stderr);
    return code == TD_UNAVAILABLE ? EXIT_UNREACHABLE : EXIT_FAILURE;
}
