#include "client/cli/files/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/files/place.h"
#include "core/error.h"

enum { START_BYTES = 128 << 10, PIPE_BYTES = 1 << 20 };
enum { LEAST_MAPPED = 64 << 10 }; /* below it, mapping and sharing cost more than a copy */

td_code open_for_reading(const char *path, int *fd, td_error *error)
{
    *fd = is_stream(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (*fd < 0)
        return file_failure(error, "read", path);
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
    return count < 0 ? file_failure(error, "read", path) : TD_OK;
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

td_code mapping_of_file(mapping *file, int fd, const char *path, td_client *client, td_error *error)
{
    *file = (mapping){0};
    struct stat status;
    if (fstat(fd, &status) != 0)
        return file_failure(error, "read", path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0 || lseek(fd, 0, SEEK_CUR) > 0)
        return TD_OK;
    if (status.st_size < LEAST_MAPPED) {
        TD_TRY(mapping_allocate(file, (size_t)status.st_size, NULL, error));
        file->is_whole_file = true;
        return fill(file, fd, path, error);
    }

    void *bytes;
    size_t size = (size_t)status.st_size;
    if (client)
        TD_TRY(td_client_map_file(client, fd, &bytes, &size, error));
    else
        bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return file_failure(error, "read", path);
    *file = (mapping){bytes, size, size, .client = client, .is_whole_file = true};
    return TD_OK;
}

td_code mapping_open(mapping *file, const char *path, size_limit_fn *limit, void *context,
                     td_client *client, td_error *error)
{
    *file = (mapping){0};
    int fd;
    TD_TRY(open_for_reading(path, &fd, error));
    td_code code = mapping_of_file(file, fd, path, client, error);
    if (code == TD_OK && !file->is_whole_file)
        code = read_stream(file, fd, path, limit, context, client, error);
    close(fd);
    return code;
}
