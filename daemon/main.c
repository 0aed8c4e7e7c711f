/* tensord's command line, and the state of its process. */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "core/error.h"
#include "daemon/daemon.h"
#include "daemon/ops/systemd.h"
#include "daemon/rpc/tuning.h"
#include "host/guard.h"
#include "host/log.h"

enum { EXIT_USAGE = 2 };

typedef enum errand { SERVE, CHECK = 'k', HELP = 'h', VERSION = 'V' } errand;

static void print_help(void)
{
    puts("Usage: tensord [OPTION]...\n"
         "Serves tensor ops and models over gRPC. Each setting is a flag, and a line NAME = VALUE "
         "of\n"
         "the config file. Defaults are in brackets, and SIGHUP applies the settings marked *.\n");
    const td_setting *owner = td_setting_named("owner-fd");
    for (size_t i = 0; i < TD_SETTING_COUNT; i++)
        if (&td_setting_table[i] != owner)
            td_setting_print_help(&td_setting_table[i], stdout);
    puts("\nOptions:\n"
         "  --config FILE\n        read settings from this file; flags override it\n"
         "  --check-config\n        check the settings and the files that they name, and exit");
    td_setting_print_help(owner, stdout);
    puts("  --help\n        print this text\n"
         "  --version\n        print the version");
}

/* `line` has room for a flag in each argument. */
static td_code read_command_line(int argc, char **argv, td_command_line *line, errand *wanted,
                                 td_error *error)
{
    enum { CONFIG = 'c', FIRST_SETTING = 256, OWN_OPTIONS = 4 };
    struct option options[OWN_OPTIONS + TD_SETTING_COUNT + 1] = {
        {"help", no_argument, NULL, HELP},
        {"version", no_argument, NULL, VERSION},
        {"config", required_argument, NULL, CONFIG},
        {"check-config", no_argument, NULL, CHECK},
    };
    for (int i = 0; i < TD_SETTING_COUNT; i++) {
        const td_setting *setting = &td_setting_table[i];
        options[OWN_OPTIONS + i] = (struct option){
            setting->name, setting->kind == TD_AS_SWITCH ? optional_argument : required_argument,
            NULL, FIRST_SETTING + i};
    }

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == '?')
            return td_invalid(error, "see tensord --help");
        if (option == CONFIG && line->config_file)
            return td_invalid(error, "--config may be given only once");
        if (option >= FIRST_SETTING)
            line->flags[line->flag_count++] =
                (td_flag){&td_setting_table[option - FIRST_SETTING], optarg ? optarg : "yes"};
        else if (option == CONFIG)
            line->config_file = optarg;
        else
            *wanted = (errand)option;
    }
    if (optind < argc)
        return td_invalid(error, "%s is not an option; see tensord --help",
                          td_quote(argv[optind]).text);
    return TD_OK;
}

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if it is inherited as ignored, children end without a trace */
    td_prepare_grpc();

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

static int run(int argc, char **argv, td_error *error)
{
    TD_AUTO_FREE td_flag *flags = calloc((size_t)argc, sizeof *flags);
    td_command_line line = {.flags = flags};
    errand wanted = SERVE;
    if ((flags ? read_command_line(argc, argv, &line, &wanted, error) : td_out_of_memory(error)) !=
        TD_OK)
        return EXIT_USAGE;
    if (wanted == HELP)
        print_help();
    if (wanted == VERSION)
        puts("tensord " TD_VERSION);
    if (wanted == HELP || wanted == VERSION)
        return EXIT_SUCCESS;

    TD_CLEANUP(td_config_clear) td_config config = {0};
    if (td_config_load(&config, &line, NULL, error) != TD_OK ||
        (wanted == CHECK && td_config_check_folders(&config, error) != TD_OK))
        return EXIT_USAGE;
    if (wanted == CHECK) {
        puts("the settings are valid");
        return EXIT_SUCCESS;
    }
    td_log_set_level(config.log_level);
    prepare_process();
    return td_daemon_run(&config, &line, error) == TD_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    td_log_init("tensord", TD_LOG_INFO);
    td_systemd_use_journal();
    td_error error;
    const int status = run(argc, argv, &error);
    if (status != EXIT_SUCCESS)
        td_log_event(TD_LOG_ERROR, "start-failed", NULL, "%s", error.message);
    return status;
}
