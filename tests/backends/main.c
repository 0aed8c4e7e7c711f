/* tensord-check: compares a plugin with the reference, or times it. */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/parse.h"
#include "host/log.h"
#include "host/services.h"
#include "tests/backends/disturb.h"
#include "tests/backends/suites.h"
#include "tests/backends/timing.h"

enum { EXIT_USAGE = 2, MOST_SETTINGS = 16 };

static const struct suite {
    const char *name;
    void (*run)(harness *h);
} suites[] = {
    {"faults", suite_faults},
    {"acl", suite_acl},
    {"edges", suite_edges},
    {"random", suite_random},
    {"options", suite_options},
    {"large", suite_large},
    {"vast", suite_vast},
    {"huge", suite_huge},
    {"glue-edges", suite_glue_edges},
    {"glue-random", suite_glue_random},
};

static const char usage[] =
    "Usage: tensord-check PLUGIN.so [OPTION]...\n"
    "Compares a backend plugin with the reference, on one thread and on several.\n"
    "\n"
    "  --suite NAME      faults, acl, edges, random, options, large, vast, huge,\n"
    "                    glue-edges or glue-random; may be repeated (all)\n"
    "  --seed N          for shapes and data (1)\n"
    "  --count N         random trials (5000)\n"
    "  --trial N         only this trial of each suite, to repeat a failure\n"
    "  --every N         only one trial in N, starting from the seed; best a prime (1)\n"
    "  --devices         list the plugin's devices instead\n"
    "  --device N        the plugin's device (0)\n"
    "  --threads N       for the second run of each trial (one per processor, at least 2)\n"
    "  --set NAME=VALUE  a setting for the plugin, such as cpu-isa=avx2\n"
    "  --complete        count a declined op as a failure\n"
    "  --require TYPES   the same, but only for pool, reduce and contract on these types, such\n"
    "                    as float32,uint8; those that compute in float64 need it listed too\n"
    "  --cases FILE      check the cases in FILE, one JSON object a line, as one more suite\n"
    "  --time FILE       time such cases instead, with their data already on the device\n"
    "  --verbose         name each trial, give each reason for declining, and log everything\n"
    "\n"
    "Exit status: 0 all passed, 1 something failed, 2 wrong usage.\n";

typedef struct options {
    const char *plugin, *timed;
    unsigned suites; /* a bit for each */
    int64_t threads;
    bool complete, list_devices;
    const char *settings[MOST_SETTINGS];
    int setting_count;
} options;

static const char *find_setting(void *context, const char *name)
{
    const options *given = context;
    const size_t length = strlen(name);
    for (int i = given->setting_count - 1; i >= 0; i--)
        if (strncmp(given->settings[i], name, length) == 0 && given->settings[i][length] == '=')
            return given->settings[i] + length + 1;
    return NULL;
}

static int64_t number_argument(const char *option, int64_t least, int64_t most)
{
    int64_t value;
    if (!td_parse_integer(optarg, &value) || value < least || value > most)
        errx(EXIT_USAGE, "--%s is %s; it must be a number from %" PRId64 " to %" PRId64, option,
             td_quote(optarg).text, least, most);
    return value;
}

static unsigned suite_argument(void)
{
    for (size_t i = 0; i < TD_COUNT(suites); i++)
        if (strcmp(optarg, suites[i].name) == 0)
            return 1U << i;
    errx(EXIT_USAGE, "--suite is %s; see --help for the names", td_quote(optarg).text);
}

static unsigned types_argument(void)
{
    unsigned types = 0;
    for (char *rest = optarg, *name; (name = strsep(&rest, ","));) {
        td_dtype dtype;
        const char *expected = td_parse_dtype(name, &dtype);
        if (expected)
            errx(EXIT_USAGE, "--require has %s; it must be %s", td_quote(name).text, expected);
        types |= 1U << dtype;
    }
    return types;
}

static void parse_options(int argc, char **argv, options *given, harness *h)
{
    static const struct option known[] = {
        {"suite", required_argument, NULL, 'u'},   {"seed", required_argument, NULL, 's'},
        {"count", required_argument, NULL, 'n'},   {"trial", required_argument, NULL, 'r'},
        {"device", required_argument, NULL, 'd'},  {"threads", required_argument, NULL, 'j'},
        {"set", required_argument, NULL, 'S'},     {"complete", no_argument, NULL, 'c'},
        {"time", required_argument, NULL, 't'},    {"verbose", no_argument, NULL, 'v'},
        {"every", required_argument, NULL, 'e'},   {"devices", no_argument, NULL, 'D'},
        {"require", required_argument, NULL, 'R'}, {"cases", required_argument, NULL, 'C'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'u': given->suites |= suite_argument(); break;
        case 's': h->seed = (uint64_t)number_argument("seed", 0, INT64_MAX); break;
        case 'n': h->random_count = number_argument("count", 1, INT64_MAX); break;
        case 'r': h->only = number_argument("trial", 0, INT64_MAX); break;
        case 'd': h->device = (int)number_argument("device", 0, INT16_MAX); break;
        case 'j': given->threads = number_argument("threads", 1, 1024); break;
        case 'c': given->complete = true; break;
        case 'e': h->every = number_argument("every", 1, INT64_MAX); break;
        case 'D': given->list_devices = true; break;
        case 'R': h->required |= types_argument(); break;
        case 'C': h->cases = optarg; break;
        case 't': given->timed = optarg; break;
        case 'v': h->verbose = true; break;
        case 'S':
            if (!strchr(optarg, '=') || given->setting_count == MOST_SETTINGS)
                errx(EXIT_USAGE, "--set takes NAME=VALUE, at most %d times", MOST_SETTINGS);
            given->settings[given->setting_count++] = optarg;
            break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: errx(EXIT_USAGE, "see --help");
        }
    }
    if (optind != argc - 1)
        errx(EXIT_USAGE, "name one plugin; see --help");
    given->plugin = argv[optind];
}

static td_host *open_plugin(options *given, int64_t threads, td_module *module)
{
    td_host *host;
    td_error error;
    if (td_host_create((int)threads,
                       (td_host_policy){given, find_setting, charge_memory, refund_memory}, &host,
                       &error) != TD_OK ||
        td_module_open(module, given->plugin, host, &error) != TD_OK)
        errx(EXIT_FAILURE, "cannot load %s: %s", given->plugin, error.message);
    return host;
}

static void run_suite(harness *h, const struct suite *suite, bool complete, tally *all)
{
    const int64_t start = td_now_ns();
    h->tally = (tally){0};
    h->trial_number = 0;
    suite->run(h);
    printf("suite %s: %" PRId64 " right, %" PRId64 " wrong, %" PRId64 " declined, in %.1f s\n",
           suite->name, h->tally.passed, h->tally.failed, h->tally.declined,
           (double)(td_now_ns() - start) / 1e9);
    all->passed += h->tally.passed;
    all->failed += h->tally.failed + (complete ? h->tally.declined : 0);
}

static bool run_suites(harness *h, const options *given)
{
    tally all = {0};
    for (size_t i = 0; i < TD_COUNT(suites); i++)
        if (given->suites >> i & 1 || (!given->suites && !h->cases))
            run_suite(h, &suites[i], given->complete, &all);
    if (h->cases)
        run_suite(h, &(struct suite){"cases", suite_cases}, given->complete, &all);
    printf("%" PRId64 " passed, %" PRId64 " failed\n", all.passed, all.failed);
    return all.failed == 0 && all.passed > 0;
}

static void list_devices(const td_module *module)
{
    static const char *const kinds[] = {"cpu", "gpu", "emulated"};
    for (int i = 0; i < module->device_count; i++) {
        const td_device *device = &module->devices[i];
        printf("%d\t%s\t%s\t%s memory\t%s\n", i, device->name,
               (size_t)device->kind < TD_COUNT(kinds) ? kinds[device->kind] : "unknown",
               device->host_memory ? "host" : "own", device->description);
    }
}

static bool act(harness *h, const options *given)
{
    if (given->list_devices) {
        list_devices(&h->threaded);
        return true;
    }
    const td_device *device = &h->threaded.devices[h->device];
    printf("%s on %s (%s), seed %" PRIu64 "\n", h->threaded.calls.name, device->name,
           device->description, h->seed);
    if (!given->timed)
        return run_suites(h, given);
    td_error error;
    if (time_cases(h, given->timed, &error) == TD_OK)
        return true;
    warnx("%s", error.message);
    return false;
}

int main(int argc, char **argv)
{
    options given = {.threads = td_max(td_processor_count(), 2)};
    harness h = {.seed = 1, .random_count = 5000, .only = -1};
    parse_options(argc, argv, &given, &h);
    td_log_init("tensord-check", h.verbose ? TD_LOG_DEBUG : TD_LOG_INFO);
    td_host *serial_host = open_plugin(&given, 1, &h.serial);
    td_host *threaded_host = open_plugin(&given, given.threads, &h.threaded);
    if (h.device >= h.threaded.device_count)
        errx(EXIT_USAGE, "--device is %d; the plugin has %d", h.device, h.threaded.device_count);

    const bool passed = act(&h, &given);
    td_module_close(&h.serial);
    td_module_close(&h.threaded);
    td_host_destroy(serial_host);
    td_host_destroy(threaded_host);
    if (bytes_on_loan() != 0)
        errx(EXIT_FAILURE, "the plugin has kept %" PRId64 " bytes of the host's", bytes_on_loan());
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
