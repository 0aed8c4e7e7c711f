/* A file is the driver's bytes, then a checksum that starts from the key. */
#include "plugins/gpu/disk_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/error.h"

enum { MOST_FILE_BYTES = 64 << 20, MOST_FOLDER_BYTES = 256 << 20 };

static const char draft_suffix[] = ".XXXXXX";

/* FNV-1a. */
static uint64_t hashed(uint64_t hash, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t gpu_cache_key(uint64_t key, const char *text)
{
    return hashed(key ^ UINT64_C(0xcbf29ce484222325), text, strlen(text) + 1);
}

typedef struct path {
    char text[PATH_MAX];
} path;

static path path_of(const char *folder, uint64_t key, const char *suffix)
{
    path p;
    snprintf(p.text, sizeof p.text, "%s/%016" PRIx64 "%s", folder, key, suffix);
    return p;
}

/* A program is code that this process will run, so nobody else may have written it. */
static void *read_own_file(int fd, size_t *bytes)
{
    struct stat file;
    if (fstat(fd, &file) != 0 || file.st_uid != geteuid() || (file.st_mode & (S_IWGRP | S_IWOTH)) ||
        file.st_size <= (off_t)sizeof(uint64_t) || file.st_size > MOST_FILE_BYTES)
        return NULL;
    *bytes = (size_t)file.st_size;
    void *data = malloc(*bytes);
    if (data && read(fd, data, *bytes) == file.st_size)
        return data;
    free(data);
    return NULL;
}

void *gpu_cache_read(const char *folder, uint64_t key, size_t *bytes)
{
    const int fd = open(path_of(folder, key, "").text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    char *data = read_own_file(fd, bytes);
    futimens(fd, NULL); /* pruning goes by this time */
    close(fd);
    if (!data)
        return NULL;
    *bytes -= sizeof key;
    const uint64_t checksum = hashed(key, data, *bytes);
    if (memcmp(data + *bytes, &checksum, sizeof checksum) == 0)
        return data;
    free(data);
    return NULL;
}

/* A failure shows when the file is made. */
static void make_folders_above(path file)
{
    for (char *slash = strchr(file.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(file.text, S_IRWXU);
        *slash = '/';
    }
}

/* A program, or a draft that a killed process left. */
static bool is_ours(const char *name)
{
    const size_t digits = strspn(name, "0123456789abcdef");
    return digits == 2 * sizeof(uint64_t) &&
           (name[digits] == '\0' ||
            (name[digits] == '.' && strlen(name + digits) == strlen(draft_suffix)));
}

/* False once the folder is small enough, or cannot be made smaller. */
static bool drop_stalest(DIR *folder)
{
    char stalest[NAME_MAX + 1] = "";
    time_t earliest = 0;
    int64_t total = 0;
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat file;
        if (!is_ours(entry->d_name) ||
            fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        total += file.st_size;
        if (!*stalest || file.st_mtime < earliest) {
            earliest = file.st_mtime;
            snprintf(stalest, sizeof stalest, "%s", entry->d_name);
        }
    }
    return total > MOST_FOLDER_BYTES && unlinkat(dirfd(folder), stalest, 0) == 0;
}

static void prune(const char *name)
{
    DIR *folder = opendir(name);
    if (!folder)
        return;
    while (drop_stalest(folder))
        ;
    closedir(folder);
}

/* There is no fsync, since the checksum catches what a power cut leaves. */
td_code gpu_cache_write(const char *folder, uint64_t key, const void *data, size_t bytes,
                        td_error *error)
{
    path draft = path_of(folder, key, draft_suffix);
    make_folders_above(draft);
    prune(folder);
    uint64_t checksum = hashed(key, data, bytes);
    const struct iovec parts[] = {{(void *)data, bytes}, {&checksum, sizeof checksum}};
    const int fd = mkostemp(draft.text, O_CLOEXEC);
    if (fd < 0)
        return td_fail(error, TD_UNAVAILABLE, "cannot write in %s: %s", td_quote(folder).text,
                       strerror(errno));

    errno = ENOSPC; /* what a short write means */
    const bool written = writev(fd, parts, TD_COUNT(parts)) == (ssize_t)(bytes + sizeof checksum);
    if (close(fd) == 0 && written && rename(draft.text, path_of(folder, key, "").text) == 0)
        return TD_OK;
    td_error_set(error, TD_UNAVAILABLE, "cannot write %s: %s", td_quote(draft.text).text,
                 strerror(errno));
    unlink(draft.text);
    return TD_UNAVAILABLE;
}
