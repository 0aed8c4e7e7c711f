#include "models/onnx/external.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "models/onnx/wire.h"

typedef struct search {
    const char *model_path;
    td_data_file **files;
} search;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

bool td_data_files_have_changed(const td_data_file *files)
{
    for (struct stat now; files; files = files->next)
        if (stat(files->path, &now) != 0 || !is_same_file(&now, &files->status))
            return true;
    return false;
}

void td_data_files_free(td_data_file *files)
{
    for (td_data_file *next; files; files = next) {
        next = files->next;
        free(files);
    }
}

/* The path keeps its links, since a deployment may change where they lead. */
static td_code note_file(const search *s, const char *location, int fd, td_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return td_fail(error, TD_DATA_LOSS, "cannot read it: %m");
    if (*s->files && is_same_file(&status, &(*s->files)->status))
        return TD_OK;
    const char *slash = strrchr(s->model_path, '/');
    const size_t folder = slash ? (size_t)(slash + 1 - s->model_path) : 0;
    const size_t size = folder + strlen(location) + 1;
    td_data_file *file = malloc(sizeof *file + size);
    if (!file)
        return td_out_of_memory(error);
    *file = (td_data_file){*s->files, status};
    snprintf(file->path, size, "%.*s%s", (int)folder, s->model_path, location);
    *s->files = file;
    return TD_OK;
}

static const char *entry(const Td__Onnx__Tensor *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(tensor->external_data[i]->key, key) == 0)
            return tensor->external_data[i]->value;
    return NULL;
}

/* Leaves *count as it is if there is no such entry. */
static td_code read_count(const Td__Onnx__Tensor *tensor, const char *key, int64_t *count,
                          td_error *error)
{
    const char *text = entry(tensor, key);
    if (!text)
        return TD_OK;
    const size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits])
        return td_invalid(error, "its %s is %s; it must be a number of bytes", key,
                          td_quote(text).text);
    *count = strtoll(text, NULL, 10);
    return TD_OK;
}

/* Follows no link, so one that is put in place after the path was resolved leads nowhere. */
static int open_below(const char *folder, char *relative)
{
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    while (fd >= 0 && relative) {
        const char *part = strsep(&relative, "/");
        const int flags = relative ? O_PATH | O_DIRECTORY : O_RDONLY | O_NONBLOCK | O_NOCTTY;
        const int next = openat(fd, part, flags | O_NOFOLLOW | O_CLOEXEC), cause = errno;
        close(fd);
        fd = next;
        errno = cause;
    }
    return fd;
}

static td_code open_location(const char *model_path, const char *location, int *fd, td_error *error)
{
    static const char outside[] = "it lies outside the model's folder";
    TD_AUTO_FREE char *copy = strdup(model_path);
    TD_AUTO_FREE char *folder = copy ? realpath(dirname(copy), NULL) : NULL;
    char *text;
    if (!folder || asprintf(&text, "%s/%s", folder, location) < 0)
        return td_fail(error, TD_NOT_FOUND, "cannot find the model's folder: %m");
    TD_AUTO_FREE char *joined = text;

    /* Before any look at the disk, so that the message tells nothing of what is outside. */
    const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (location[0] == '/' || strstr(joined, "/../"))
        return td_fail(error, TD_PERMISSION_DENIED, outside);
    TD_AUTO_FREE char *resolved = realpath(joined, NULL);
    if (resolved && (strncmp(resolved, folder, length) != 0 || resolved[length] != '/'))
        return td_fail(error, TD_PERMISSION_DENIED, outside);
    *fd = resolved ? open_below(folder, resolved + length + 1) : -1;
    return *fd < 0 ? td_fail(error, TD_NOT_FOUND, "cannot open it: %m") : TD_OK;
}

static td_code read_location(const search *s, const Td__Onnx__Tensor *tensor, const char *location,
                             td_snapshot *to, td_error *error)
{
    int64_t offset = 0, length = TD_REST_OF_FILE;
    int fd;
    TD_TRY(read_count(tensor, "offset", &offset, error));
    TD_TRY(read_count(tensor, "length", &length, error));
    TD_TRY(open_location(s->model_path, location, &fd, error));
    td_code code = note_file(s, location, fd, error);
    if (code == TD_OK)
        code = td_snapshot_read(to, fd, offset, length, error);
    close(fd);
    return code;
}

static td_code read_tensor(const void *context, const Td__Onnx__Tensor *tensor, td_snapshot *to,
                           td_error *error)
{
    const char *location = entry(tensor, "location");
    if (!location || !*location)
        return td_invalid(error, "tensor %s is external, but names no file",
                          td_quote(tensor->name).text);
    const td_code code = read_location(context, tensor, location, to, error);
    if (code != TD_OK)
        td_error_prefix(error, "the external data of %s, in %s", td_quote(tensor->name).text,
                        td_quote(location).text);
    return code;
}

td_code td_read_external_data(td_bytes model, const char *path, td_snapshot *to,
                              td_data_file **files, td_error *error)
{
    return td_inline_external_data(model, read_tensor, &(search){path, files}, to, error);
}
