#include "models/onnx/external.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"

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

static td_code read_location(const char *model_path, const Td__Onnx__Tensor *tensor,
                             const char *location, td_snapshot *to, td_error *error)
{
    int64_t offset = 0, length = TD_REST_OF_FILE;
    int fd;
    TD_TRY(read_count(tensor, "offset", &offset, error));
    TD_TRY(read_count(tensor, "length", &length, error));
    TD_TRY(open_location(model_path, location, &fd, error));
    const td_code code = td_snapshot_read(to, fd, offset, length, error);
    close(fd);
    return code;
}

td_code td_read_external_data(const void *context, const Td__Onnx__Tensor *tensor, td_snapshot *to,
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
