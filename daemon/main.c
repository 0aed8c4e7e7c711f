/* tensord's command line, and the state of its process. */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <strings.h>
#include <sys/resource.h>

#include "core/error.h"
#include "daemon/daemon.h"
#include "host/guard.h"
#include "host/log.h"

enum { EXIT_USAGE = 2, MOST_OPTIONS = 64 };

/* Sets `done` if the command line asked only for text. */
static td_code read_command_line(int argc, char **argv, td_settings *settings, bool *done,
                                 td_error *error)
{
    struct option options[MOST_OPTIONS] = {{"help", no_argument, NULL, 'h'},
                                           {"version", no_argument, NULL, 'V'}};
    for (size_t i = 0; td_setting_name(i); i++)
        options[i + 2] = (struct option){td_setting_name(i), required_argument};

    for (int option, index = 0; (option = getopt_long(argc, argv, "h", options, &index)) != -1;) {
        *done = option == 'h' || option == 'V';
        if (option == 'h') {
            puts("Usage: tensord [OPTION]...\nServes pooling and reductions over gRPC. Defaults "
                 "are in brackets.\n");
            td_settings_print_help(stdout);
        } else if (option == 'V') {
            puts("tensord " TD_VERSION);
        } else if (option != 0) {
            return td_invalid(error, "see tensord --help");
        }
        if (*done)
            return TD_OK;
        TD_TRY(td_settings_set(settings, options[index].name, optarg, error));
    }
    if (optind < argc)
        return td_invalid(error, "%s is not an option; see tensord --help",
                          td_quote(argv[optind]).text);
    return TD_OK;
}

static td_code start_log(const char *wanted, td_error *error)
{
    static const char *const names[] = {"error", "warning", "info", "debug"};
    for (td_log_level level = TD_LOG_ERROR; level <= TD_LOG_DEBUG; level++) {
        if (strcasecmp(wanted, names[level]) == 0) {
            td_log_init("tensord", level);
            return TD_OK;
        }
    }
    return td_invalid(error, "log-level is %s; it must be error, warning, info or debug",
                      td_quote(wanted).text);
}

static td_code configure(int argc, char **argv, td_settings *settings, bool *done, td_error *error)
{
    TD_TRY(td_settings_init(settings, error));
    TD_TRY(read_command_line(argc, argv, settings, done, error));
    TD_TRY(td_settings_complete(settings, error));
    return start_log(settings->log_level, error);
}

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);

    /* Page faults dominate large messages, so the heap keeps its pages until the daemon is idle. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 512 << 20);
    mallopt(M_MXFAST, 0);    /* every request would have these lists merged again */
    mallopt(M_ARENA_MAX, 1); /* malloc_trim leaves the top of any other arena alone */
    td_guards_install();

    /* Connections and large buffers each take a descriptor. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int main(int argc, char **argv)
{
    TD_CLEANUP(td_settings_clear) td_settings settings = {0};
    td_error error;
    bool done = false;
    int status =
        configure(argc, argv, &settings, &done, &error) == TD_OK ? EXIT_SUCCESS : EXIT_USAGE;
    if (status == EXIT_SUCCESS && !done) {
        prepare_process();
        status = td_daemon_run(&settings, &error) == TD_OK ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (status != EXIT_SUCCESS)
        td_log(TD_LOG_ERROR, "%s", error.message);
    return status;
}
