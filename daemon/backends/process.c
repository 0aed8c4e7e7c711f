#include "daemon/backends/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/error.h"
#include "daemon/backends/host_path.h"
#include "host/log.h"
#include "host/protocol.h"

/* What loaders, drivers and sanitizers read. The daemon's own variables may hold secrets. */
static const char *const variables[] = {
    "PATH",        "HOME",     "TMPDIR",          "TZ",
    "LD_*",        "XDG_*",    "CACHE_DIRECTORY", "JOURNAL_STREAM",
    "OCL_*",       "OPENCL_*", "OCLGRIND_*",      "POCL_*",
    "RUSTICL_*",   "MESA_*",   "GALLIUM_*",       "LP_*",
    "LIBGL_*",     "DRI_*",    "EGL_*",           "__EGL_*",
    "__GL*",       "__NV_*",   "CUDA_*",          "NVIDIA_*",
    "AMD_*",       "GPU_*",    "HSA_*",           "ROCR_*",
    "INTEL_*",     "NEO_*",    "MALI_*",          "OMP_*",
    "*SAN_OPTIONS"};

static const char *const shared_settings[] = {"cache-dir", "gpu-*"};

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

/* Whether it is the plugin's name, in any case, and then '_' or '-' and more. */
static bool is_named_after(const char *name, const char *plugin)
{
    for (; *plugin; plugin++, name++)
        if (tolower((unsigned char)*name) != *plugin && !(*plugin == '-' && *name == '_'))
            return false;
    return *name == '_' || *name == '-';
}

static bool passes_on(const char *entry, const char *plugin, const td_text_list *also)
{
    char name[NAME_MAX];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(entry, "="), entry);
    return is_named_after(name, plugin) || matches_any(name, variables, TD_COUNT(variables)) ||
           matches_any(name, (const char *const *)also->at, also->count);
}

static char **environment_for(const char *plugin, const td_settings *settings)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **kept = calloc(count + 2, sizeof *kept);
    if (!kept)
        return NULL;
    kept[0] = "ORT_DISABLE_TELEMETRY=1"; /* a plugin could set it only too late */
    for (size_t i = 0, next = 1; i < count; i++)
        if (passes_on(environ[i], plugin, &settings->plugin_env))
            kept[next++] = environ[i];
    return kept;
}

typedef struct arguments {
    int count;
    bool failed;
    char *at[32];
} arguments;

static void clear_arguments(arguments *list)
{
    while (list->count > 0)
        free(list->at[--list->count]);
}

TD_PRINTF(2) static void add(arguments *list, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    list->failed |= list->count + 1 == (int)TD_COUNT(list->at) ||
                    vasprintf(&list->at[list->count], format, values) < 0;
    list->count += !list->failed;
    va_end(values);
}

static td_code list_arguments(arguments *list, const char *plugin, const char *name,
                              const td_settings *settings, td_error *error)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return td_fail(error, TD_UNAVAILABLE, "cannot tell where tensord is installed");
    add(list, "%s/%s", dirname(program), TD_HOST_FROM_BIN);
    add(list, "%s", TD_VERSION);
    add(list, "%s", plugin);
    add(list, "%s", name);
    add(list, "%" PRId64, settings->threads);
    add(list, "%d", td_log_threshold());
    add(list, "memory=%" PRId64, settings->memory);
    for (size_t i = 0; i < TD_SETTING_COUNT; i++) {
        const char *setting = td_setting_table[i].name;
        if (td_settings_text(settings, setting) &&
            (is_named_after(setting, name) ||
             matches_any(setting, shared_settings, TD_COUNT(shared_settings))))
            add(list, "%s=%s", setting, td_settings_text(settings, setting));
    }
    return list->failed ? td_out_of_memory(error) : TD_OK;
}

/* Gives an errno. */
static int spawn(char **argv, char **environment, int control, pid_t *pid)
{
    /* A service manager sends these to the child too, which must last through the drain. */
    sigset_t blocked, all;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGHUP);
    sigfillset(&all);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    const bool arranged =
        posix_spawn_file_actions_adddup2(&files, control, TD_CONTROL_FD) == 0 &&
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0 &&
        posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_addclosefrom_np(&files, TD_CONTROL_FD + 1) == 0;
    const int cause =
        arranged ? posix_spawn(pid, argv[0], &files, &attributes, argv, environment) : ENOMEM;
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

td_code td_spawn_host(const char *plugin, const char *name, const td_settings *settings,
                      int control, pid_t *pid, td_error *error)
{
    TD_CLEANUP(clear_arguments) arguments list = {0};
    TD_TRY(list_arguments(&list, plugin, name, settings, error));
    TD_AUTO_FREE char **environment = environment_for(name, settings);
    const int cause = environment ? spawn(list.at, environment, control, pid) : ENOMEM;
    if (cause != 0)
        return td_fail(error, TD_UNAVAILABLE, "cannot start %s: %s", list.at[0], strerror(cause));
    return TD_OK;
}

static bool is_in_state(pid_t pid, int state)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, state | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool td_has_ended(pid_t pid)
{
    return is_in_state(pid, WEXITED);
}

static int64_t processor_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return 0;
    return (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
}

td_code td_watch_look(td_watch *watch, td_error *error)
{
    enum { MOST_STOPPED_NS = 200000000, LONGEST_TICK_NS = 100000000 };

    /* Time in which the daemon did not run either, as in a paused container, does not count. */
    const int64_t now = td_now_ns(), used = processor_ns(watch->pid);
    const int64_t passed =
        watch->last_look_ns ? td_min(now - watch->last_look_ns, LONGEST_TICK_NS) : 0;
    watch->last_look_ns = now;
    watch->waited_ns += passed;
    watch->idle_ns += passed;
    watch->stopped_ns = is_in_state(watch->pid, WSTOPPED) ? watch->stopped_ns + passed : 0;

    /* Waiting for a GPU takes no processor, so the estimate adds to the patience. */
    const double patience = (double)watch->settings->max_hang + 10 * watch->estimate;
    if (passed == 0 || (double)(used - watch->used_ns) * 1e-9 > patience / 100) {
        watch->used_ns = used;
        watch->idle_ns = 0;
    }
    if (watch->stopped_ns > MOST_STOPPED_NS)
        return td_fail(error, TD_UNAVAILABLE, "its process was stopped, and has been killed");
    if ((double)watch->idle_ns * 1e-9 > patience)
        return td_fail(error, TD_UNAVAILABLE,
                       "its process did nothing for %.0f s (see max-hang), and has been killed",
                       patience);
    if ((double)watch->waited_ns * 1e-9 > patience + (double)watch->settings->max_work)
        return td_fail(error, TD_UNAVAILABLE,
                       "one call took %.0f s (see max-work), so its process has been killed",
                       (double)watch->waited_ns * 1e-9);
    return TD_OK;
}
