/* tensord-host: runs one plugin for the daemon that started it, until that kills it. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/error.h"
#include "host/child/serve.h"
#include "host/guard.h"
#include "host/log.h"
#include "host/services.h"

enum { EXIT_USAGE = 2 };

typedef struct allowance {
    char **settings;
    _Atomic int64_t bytes;
} allowance;

static const char *setting(void *context, const char *name)
{
    const size_t length = strlen(name);
    for (char **each = ((allowance *)context)->settings; *each; each++)
        if (strncmp(*each, name, length) == 0 && (*each)[length] == '=')
            return *each + length + 1;
    return NULL;
}

static void refund(void *context, size_t bytes)
{
    ((allowance *)context)->bytes += (int64_t)bytes;
}

static bool charge(void *context, size_t bytes)
{
    _Atomic int64_t *left = &((allowance *)context)->bytes;
    for (int64_t seen = *left; bytes <= (size_t)seen;)
        if (atomic_compare_exchange_weak(left, &seen, seen - (int64_t)bytes))
            return true;
    return false;
}

/* False if the daemon is gone already, or never was. */
static bool tie_to_daemon(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return fcntl(TD_CONTROL_FD, F_SETFD, FD_CLOEXEC) == 0 &&
           poll(&(struct pollfd){TD_CONTROL_FD}, 1, 0) == 0;
}

/* When memory runs out, this process is the one that can be started again. */
static void volunteer_for_oom_killer(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static td_code open_plugin(char **argv, td_module *module, td_greeting *greeting)
{
    /* An upgrade replaces this program under a running daemon. */
    if (strcmp(argv[TD_ARG_VERSION], TD_VERSION) != 0)
        return td_fail(&greeting->error, TD_FAILED_PRECONDITION,
                       "version " TD_VERSION " is now installed; restart tensord");
    static allowance allowed;
    allowed.settings = argv + TD_ARG_SETTINGS;
    const char *memory = setting(&allowed, "memory");
    allowed.bytes = memory ? strtoll(memory, NULL, 10) : 0;
    static td_host *host;
    TD_TRY(td_host_create((int)strtol(argv[TD_ARG_THREADS], NULL, 10),
                          (td_host_policy){&allowed, setting, charge, refund}, &host,
                          &greeting->error));
    TD_TRY(td_module_open(module, argv[TD_ARG_PATH], host, &greeting->error));
    if (strcmp(module->calls.name, argv[TD_ARG_NAME]) != 0)
        return td_fail(&greeting->error, TD_FAILED_PRECONDITION,
                       "its name is %s, so its file must be %s.so", module->calls.name,
                       module->calls.name);
    greeting->device_count = (int32_t)td_min(module->device_count, TD_MOST_GREETED);
    memcpy(greeting->devices, module->devices, (size_t)greeting->device_count * sizeof(td_device));
    return TD_OK;
}

int main(int argc, char **argv)
{
    if (argc < TD_ARG_SETTINGS || !tie_to_daemon()) {
        fputs("tensord-host is started by tensord, and is not for running by hand\n", stderr);
        return EXIT_USAGE;
    }
    volunteer_for_oom_killer();
    static char program[96];
    snprintf(program, sizeof program, "tensord-host %s", argv[TD_ARG_NAME]);
    td_log_init(program, (td_log_level)strtol(argv[TD_ARG_LOG], NULL, 10));

    static td_module module;
    static td_greeting greeting;
    const bool opened = open_plugin(argv, &module, &greeting) == TD_OK;
    td_guards_install(); /* after the driver, which may take every signal for itself */
    if (td_send_message(TD_CONTROL_FD, &greeting, sizeof greeting, -1, 0) && opened) {
        char byte;
        int socket;
        while (td_receive_message(TD_CONTROL_FD, &byte, 1, &socket) &&
               td_serve_channel(&module, socket))
            ;
    }
    _exit(EXIT_FAILURE); /* a driver's exit handlers could hang, or race with its threads */
}
