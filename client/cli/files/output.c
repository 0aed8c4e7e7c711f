#include "client/cli/files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "client/cli/files/place.h"
#include "client/cli/terminal/progress.h"
#include "core/error.h"

td_code make_folder(const char *path, td_error *error)
{
    struct stat status;
    const bool is_there = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return is_there || mkdir(path, 0777) == 0 ? TD_OK
                                              : file_failure(error, "make the folder", path);
}

/* Only the main thread touches it, handlers included. */
static output_file *volatile uncommitted;

static void discard_and_die(int number)
{
    if (gettid() != getpid()) {
        tgkill(getpid(), getpid(), number);
        return;
    }
    for (const output_file *file = uncommitted; file; file = file->next)
        unlink(file->temporary);
    progress_erase();
    if (number == SIGBUS) { /* inputs are mapped */
        static const char cause[] =
            "tensorctl: an input was truncated while it was being read, or its disk failed\n";
        (void)!write(STDERR_FILENO, cause, sizeof cause - 1);
        _exit(EXIT_FAILURE);
    }
    signal(number, SIG_DFL);
    raise(number);
}

void guard_against_signals(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGBUS};
    const struct sigaction ours = {.sa_handler = discard_and_die, .sa_flags = SA_RESTART};
    struct sigaction before;
    for (size_t i = 0; i < TD_COUNT(fatal); i++)
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(fatal[i], &ours, NULL);
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead */
}

/* No signal comes between making the file and listing it. */
static int make_temporary(output_file *file, char *name)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const int fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0) {
        file->temporary = name;
        LL_PREPEND(uncommitted, file);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return fd;
}

static mode_t default_mode(void)
{
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* As realpath, for a file that is not there yet. */
static char *future_path(const char *path)
{
    TD_AUTO_FREE char *copy = strdup(path);
    TD_AUTO_FREE char *folder = copy ? realpath(dirname(copy), NULL) : NULL;
    const char *slash = strrchr(path, '/');
    char *whole;
    return folder && asprintf(&whole, "%s/%s", folder, slash ? slash + 1 : path) >= 0 ? whole
                                                                                      : NULL;
}

/* A file that is replaced keeps its mode, and a link to it stays a link. */
static FILE *open_beside(output_file *file, const struct stat *existing)
{
    static const char suffix[] = ".XXXXXX";
    char *name;
    file->path = existing ? realpath(file->given_path, NULL) : future_path(file->given_path);
    if (!file->path || (existing && access(file->path, W_OK) != 0))
        return NULL;
    const int64_t longest =
        strrchr(file->path, '/') + 1 - file->path + NAME_MAX - (int64_t)strlen(suffix);
    if (asprintf(&name, "%.*s%s", (int)longest, file->path, suffix) < 0)
        return NULL;
    const int fd = make_temporary(file, name);
    if (fd < 0) {
        free(name);
        return NULL;
    }
    fchmod(fd, existing ? existing->st_mode & 0777 : default_mode());
    return fdopen(fd, "w");
}

td_code output_file_open(output_file *file, const char *path, td_error *error)
{
    *file = (output_file){.given_path = path};
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (is_folder(path))
        return td_invalid(error, "cannot write %s: it names a folder, and this needs a file", path);
    if (is_stream(path))
        file->stream = fdopen(dup(STDOUT_FILENO), "w");
    else if (exists && !S_ISREG(status.st_mode))
        file->stream = fopen(path, "we");
    else
        file->stream = open_beside(file, exists ? &status : NULL);
    if (!file->stream)
        return file_failure(error, "write", path);
    if (isatty(fileno(file->stream)))
        progress_stop(); /* it would be drawn over what is written */
    return TD_OK;
}

td_code output_file_flush(output_file *file, td_error *error)
{
    const bool failed = ferror(file->stream) | (fclose(file->stream) != 0);
    file->stream = NULL;
    return failed ? file_failure(error, "write", file->given_path) : TD_OK;
}

static void forget_temporary(output_file *file)
{
    LL_DELETE(uncommitted, file);
    free(file->temporary);
    file->temporary = NULL;
}

td_code output_file_commit(output_file *file, td_error *error)
{
    if (!file->temporary)
        return TD_OK;
    if (rename(file->temporary, file->path) != 0)
        return file_failure(error, "write", file->given_path);
    forget_temporary(file);
    return TD_OK;
}

void output_file_close(output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary) {
        unlink(file->temporary);
        forget_temporary(file);
    }
    free(file->path);
    *file = (output_file){0};
}
