#include "client/cli/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "client/cli/progress.h"
#include "core/error.h"

enum { START_BYTES = 128 << 10, PIPE_BYTES = 1 << 20 };

static td_code failure(td_error *error, const char *action, const char *path)
{
    return td_fail(error, TD_UNKNOWN, "cannot %s %s: %s", action, path, strerror(errno));
}

bool is_stream(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

bool is_folder(const char *path)
{
    struct stat status;
    return path && *path &&
           (strchr(path, 0)[-1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)));
}

bool is_device(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

td_code open_for_reading(const char *path, int *fd, td_error *error)
{
    *fd = is_stream(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (*fd < 0)
        return failure(error, "read", path);
    fcntl(*fd, F_SETPIPE_SZ, PIPE_BYTES); /* a hint, for fewer turns between writer and reader */
    return TD_OK;
}

static td_code fill(mapping *file, int fd, const char *path, td_error *error)
{
    ssize_t count = 1;
    while (count > 0 && file->size < file->capacity) {
        mapping_reach(file, file->size + PIPE_BYTES);
        count = read(fd, file->bytes + file->size, file->capacity - file->size);
        file->size += (size_t)td_max(count, 0);
    }
    return count < 0 ? failure(error, "read", path) : TD_OK;
}

static td_code read_stream(mapping *file, int fd, const char *path, size_limit_fn *limit,
                           void *context, td_client *client, td_error *error)
{
    TD_TRY(mapping_allocate(file, START_BYTES, NULL, error));
    TD_TRY(fill(file, fd, path, error));
    const size_t most = file->size < START_BYTES ? 0 : limit(file->bytes, file->size, context);
    if (most < START_BYTES)
        return TD_OK;

    TD_CLEANUP(mapping_close) mapping start = *file;
    *file = (mapping){0};
    TD_TRY(mapping_allocate(file, most + 1, client, error));
    memcpy(file->bytes, start.bytes, file->size = start.size);
    return fill(file, fd, path, error);
}

static td_code load(mapping *file, int fd, const char *path, size_limit_fn *limit, void *context,
                    td_client *client, td_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return failure(error, "read", path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0 || lseek(fd, 0, SEEK_CUR) > 0)
        return read_stream(file, fd, path, limit, context, client, error);

    void *bytes;
    size_t size = (size_t)status.st_size;
    if (client)
        TD_TRY(td_client_map_file(client, fd, &bytes, &size, error));
    else
        bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return failure(error, "read", path);
    *file = (mapping){bytes, size, size, .client = client, .is_whole_file = true};
    return TD_OK;
}

td_code mapping_open(mapping *file, const char *path, size_limit_fn *limit, void *context,
                     td_client *client, td_error *error)
{
    *file = (mapping){0};
    int fd;
    TD_TRY(open_for_reading(path, &fd, error));
    const td_code code = load(file, fd, path, limit, context, client, error);
    close(fd);
    return code;
}

td_code make_folder(const char *path, td_error *error)
{
    struct stat status;
    const bool is_there = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return is_there || mkdir(path, 0777) == 0 ? TD_OK : failure(error, "make the folder", path);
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
    signal(number, SIG_DFL);
    raise(number);
}

void guard_against_signals(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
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
    if (is_stream(path))
        file->stream = fdopen(dup(STDOUT_FILENO), "w");
    else if (exists && !S_ISREG(status.st_mode))
        file->stream = fopen(path, "we");
    else
        file->stream = open_beside(file, exists ? &status : NULL);
    return file->stream ? TD_OK : failure(error, "write", path);
}

td_code output_file_flush(output_file *file, td_error *error)
{
    const bool failed = ferror(file->stream) | (fclose(file->stream) != 0);
    file->stream = NULL;
    return failed ? failure(error, "write", file->given_path) : TD_OK;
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
        return failure(error, "write", file->given_path);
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
