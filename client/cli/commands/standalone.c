#include "client/cli/commands/standalone.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/error.h"

#define cannot_start(error, why) \
    td_fail(error, TD_UNAVAILABLE, "cannot start a private tensord: %s", why)

/* Returns an errno. */
static int spawn(standalone *daemon, const char *models, int daemon_end)
{
    char program[PATH_MAX];
    TD_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return errno;
    snprintf(program, sizeof program, "%s/tensord", dirname(self));

    char *const arguments[] = {"tensord",
                               "--listen",
                               daemon->address,
                               "--owner-fd=3",
                               "--log-level=warning",
                               "--max-message=1G",
                               models ? "--models" : NULL,
                               (char *)models,
                               NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, daemon_end, 3);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    const int cause = posix_spawn(&daemon->pid, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

td_code standalone_start(standalone *daemon, const char *models, td_error *error)
{
    /* The socket has no folder of its own, so that the daemon's leaving removes every trace. */
    unsigned long long name;
    const char *folder = getenv("TMPDIR");
    int ends[2];
    if (getrandom(&name, sizeof name, 0) != sizeof name ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return cannot_start(error, strerror(errno));
    *daemon = (standalone){.lifeline = ends[0]};
    snprintf(daemon->address, sizeof daemon->address, "unix:%s/tensord-%016llx",
             folder && *folder && strlen(folder) < 64 ? folder : "/tmp", name);

    const int cause = spawn(daemon, models, ends[1]);
    close(ends[1]);
    if (cause != 0) {
        close(ends[0]);
        daemon->pid = 0;
        return cannot_start(error, cause == ENOENT ? "it is not installed beside tensorctl"
                                                   : strerror(cause));
    }
    char ready;
    return read(daemon->lifeline, &ready, 1) == 1 ? TD_OK : cannot_start(error, "it exited");
}

void standalone_stop(standalone *daemon)
{
    if (daemon->pid == 0)
        return;
    close(daemon->lifeline);
    waitpid(daemon->pid, NULL, 0);
    daemon->pid = 0;
}
