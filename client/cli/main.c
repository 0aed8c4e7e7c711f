/* tensorctl: from a command line to an exit status. */
#include <errno.h>
#include <string.h>

#include "client/cli/commands.h"
#include "core/error.h"

enum { EXIT_USAGE = 2, EXIT_UNREACHABLE = 3 };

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
        code = run_command(&o, &error);
    if (code == TD_OK && (fflush(stdout) != 0 || ferror(stdout)))
        code = td_fail(&error, TD_UNKNOWN, "cannot write to standard output: %s", strerror(errno));
    if (code == TD_OK)
        return EXIT_SUCCESS;

    fprintf(stderr, "tensorctl: %s\n", error.message);
    if (code == TD_UNAVAILABLE && !o.standalone)
        fputs("Start tensord, name another with --server, or use --standalone.\n", stderr);
    return code == TD_UNAVAILABLE ? EXIT_UNREACHABLE : EXIT_FAILURE;
}
