#include "daemon/models/folder.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>

#include "core/error.h"
#include "core/parse.h"
#include "host/log.h"
#include "models/model.h"

td_code td_model_name_check(const char *name, td_error *error)
{
    const size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.+");
    if (length == 0 || length > TD_MAX_NAME || name[length] || *name == '.')
        return td_invalid(error,
                          "the model name is %s; it must have 1 to %d letters, digits and "
                          "characters of _-.+, and be neither a path nor hidden",
                          td_quote(name).text, TD_MAX_NAME);
    return TD_OK;
}

td_code td_model_version_parse(const char *text, int64_t *version, td_error *error)
{
    *version = 0;
    if (*text && (*text < '1' || *text > '9' || !td_parse_integer(text, version)))
        return td_invalid(error, "the model version is %s; it must be a number from 1",
                          td_quote(text).text);
    return TD_OK;
}

td_stamp td_stamp_of(const char *path)
{
    struct stat s;
    if (stat(path, &s) != 0)
        return (td_stamp){0};
    return (td_stamp){(int64_t)s.st_dev, (int64_t)s.st_ino, s.st_size,
                      s.st_ctim.tv_sec * 1000000000 + s.st_ctim.tv_nsec};
}

typedef enum level { TOP, IN_MODEL, IN_VERSION } level;

/* A walk, and where it is. */
typedef struct walk {
    td_listing *listing;
    int inotify;
    char path[PATH_MAX];
    char name[NAME_MAX + 1];
    int64_t version;
} walk;

static td_code add_file(walk *w, td_error *error)
{
    td_listing *listing = w->listing;
    td_error problem;
    if (td_model_name_check(w->name, &problem) != TD_OK) {
        td_log(TD_LOG_WARNING, "ignoring %s: %s", w->path, problem.message);
        return TD_OK;
    }
    if (listing->count == listing->capacity) {
        const size_t capacity = 2 * listing->capacity + 16;
        td_model_file *grown = reallocarray(listing->files, capacity, sizeof *grown);
        if (!grown)
            return td_out_of_memory(error);
        *listing = (td_listing){grown, listing->count, capacity};
    }
    td_model_file *file = &listing->files[listing->count++];
    *file =
        (td_model_file){{.version = w->version}, strdup(w->path), .stamp = td_stamp_of(w->path)};
    memcpy(file->id.name, w->name, strlen(w->name));
    return file->path ? TD_OK : td_out_of_memory(error);
}

static void watch(const walk *w)
{
    const uint32_t events = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_MOVE | IN_DELETE | IN_MOVE_SELF;
    if (inotify_add_watch(w->inotify, w->path, events) < 0 && errno == ENOSPC)
        td_log(TD_LOG_WARNING, "out of inotify watches; changes in %s need a SIGHUP", w->path);
}

static td_code read_folder(walk *w, level at, td_error *error);

/* Triton's repositories also have other runtimes' files, and files that config.pbtxt names. */
static td_code read_version(walk *w, td_error *error)
{
    const size_t count = w->listing->count;
    const int length = (int)strlen(w->path);
    TD_TRY(read_folder(w, IN_VERSION, error));
    if (w->listing->count == count)
        td_log(
            TD_LOG_WARNING,
            "nothing is served from %.*s; a version needs a model.onnx, model.model or model.json",
            length, w->path);
    return TD_OK;
}

static td_code read_entry(walk *w, level at, const char *entry, td_error *error)
{
    struct stat status;
    const bool is_folder = stat(w->path, &status) == 0 && S_ISDIR(status.st_mode);
    const bool is_model = td_model_format_of(entry) != TD_MODEL_NONE;
    const int stem = is_model ? (int)(strrchr(entry, '.') - entry) : 0;
    const bool has_standard_name =
        stem == strlen("model") && strncmp(entry, "model", (size_t)stem) == 0;
    switch (at) {
    case TOP:
        snprintf(w->name, sizeof w->name, "%.*s", is_folder ? NAME_MAX : stem, entry);
        w->version = 1;
        return is_folder ? read_folder(w, IN_MODEL, error) : is_model ? add_file(w, error) : TD_OK;
    case IN_MODEL:
        if (has_standard_name)
            td_log(TD_LOG_WARNING, "ignoring %s: it must be in a version's folder, such as 1/",
                   w->path);
        return is_folder && td_model_version_parse(entry, &w->version, NULL) == TD_OK
                   ? read_version(w, error)
                   : TD_OK;
    default:
        if (!has_standard_name)
            return TD_OK;
        /* Triton lets model.onnx be a folder, which holds model.onnx and its external data. */
        if (is_folder) {
            watch(w);
            snprintf(strchr(w->path, 0), sizeof w->path - strlen(w->path), "/%s", entry);
        }
        return add_file(w, error);
    }
}

static void close_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

static td_code read_folder(walk *w, level at, td_error *error)
{
    watch(w); /* first, so that no change falls between the two */
    TD_CLEANUP(close_folder) DIR *folder = opendir(w->path);
    /* Any other failure may pass, and must not look as if models had been removed. */
    if (!folder && at != TOP && (errno == EACCES || errno == ENOENT)) {
        td_log(TD_LOG_WARNING, "ignoring %s: %s", w->path, strerror(errno));
        return TD_OK;
    }
    if (!folder)
        return td_fail(error, TD_FAILED_PRECONDITION, "models: cannot read %s: %s",
                       td_quote(w->path).text, strerror(errno));

    char *const end = strchr(w->path, 0);
    const size_t room = sizeof w->path - (size_t)(end - w->path);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && (size_t)snprintf(end, room, "/%s", entry->d_name) < room)
            TD_TRY(read_entry(w, at, entry->d_name, error));
    return TD_OK;
}

static int by_id(const void *first, const void *second)
{
    const td_model_id *a = first, *b = second;
    const int order = strcmp(a->name, b->name);
    return order ? order : (a->version < b->version) - (a->version > b->version);
}

static int by_id_and_path(const void *a, const void *b)
{
    const int order = by_id(a, b);
    return order ? order : strcmp(((td_model_file *)a)->path, ((td_model_file *)b)->path);
}

static void merge_rivals(td_listing *listing)
{
    td_model_file *kept = listing->files;
    for (const td_model_file *next = kept + 1; next < listing->files + listing->count; next++) {
        if (by_id(kept, next) != 0) {
            *++kept = *next;
        } else {
            free(kept->rival);
            kept->rival = next->path;
        }
    }
    listing->count = (size_t)(kept - listing->files) + 1;
}

td_code td_folder_list(const char *folder, int inotify, td_listing *listing, td_error *error)
{
    walk w = {listing, inotify};
    snprintf(w.path, sizeof w.path, "%s", folder);
    TD_TRY(read_folder(&w, TOP, error));
    if (listing->count > 0) {
        qsort(listing->files, listing->count, sizeof *listing->files, by_id_and_path);
        merge_rivals(listing);
    }
    return TD_OK;
}

td_model_file *td_listing_find(const td_listing *listing, const td_model_id *id)
{
    return listing->count
               ? bsearch(id, listing->files, listing->count, sizeof *listing->files, by_id)
               : NULL;
}

void td_listing_clear(td_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->files[i].path);
        free(listing->files[i].rival);
    }
    free(listing->files);
    *listing = (td_listing){0};
}
