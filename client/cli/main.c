/* tensorctl: from a command line to an exit status. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/commands/commands.h"
#include "client/cli/files/output.h"
#include "client/cli/terminal/progress.h"
#include "client/cli/terminal/report.h"

enum { EXIT_USAGE = 2, EXIT_UNREACHABLE = 3 };

/* What to do next, where the library and the daemon cannot know. */
static const char *advice(const options *o, const td_error *error)
{
    switch (error->code) {
    case TD_UNAVAILABLE:
        if (o->standalone)
            return "";
        return strstr(error->message, strerror(EACCES))
                   ? "Join the group that owns the socket and its folder (sudo usermod -aG GROUP "
                     "$USER), and log in again; or use --standalone.\n"
                   : "Start tensord, name another with --server, or use --standalone.\n";
    case TD_UNAUTHENTICATED: return "Give --token-file, or --tls-cert and --tls-key.\n";
    case TD_DEADLINE_EXCEEDED: return o->client.timeout_seconds > 0 ? "Raise --timeout.\n" : "";
    case TD_NOT_FOUND:
        return strstr(error->message, "resident") ? "`tensorctl ls` lists your resident tensors.\n"
                                                  : "";
    default: return "";
    }
}

static td_code work(const options *o, td_error *error)
{
    guard_against_signals();
    /* Text that is being typed in would be drawn over. */
    if (o->commands & (OPS | RUN | INFER | PUT | GET | SHOW | CONVERT) &&
        !(o->commands & (VALIDATE | BENCH)) && !(is_stream(o->input) && isatty(STDIN_FILENO)))
        progress_start();
    const td_code code = run_command(o, error);
    progress_stop();
    return code;
}

int main(int argc, char **argv)
{
    setenv("GRPC_DNS_RESOLVER", "native", false); /* its own knows no box.local */
    setenv("GRPC_VERBOSITY", "NONE", false);      /* its log repeats what our message says */
    options o;
    td_error error;
    if (parse_options(argc, argv, &o, &error) != TD_OK) {
        print_error(&error);
        fputs("Try tensorctl --help, or tensorctl COMMAND --help.\n", stderr);
        return EXIT_USAGE;
    }

    td_code code = TD_OK;
    if (o.help)
        print_help(o.commands);
    else if (o.version)
        puts("tensorctl " TD_VERSION);
    else
        code = work(&o, &error);
    if (code == TD_OK)
        code = flush_printed(&error);
    if (code == TD_OK)
        return EXIT_SUCCESS;

    print_error(&error);
    fputs(advice(&o, &error), stderr);
    return code == TD_UNAVAILABLE ? EXIT_UNREACHABLE : EXIT_FAILURE;
}
