/* What the model folder holds: NAME.EXT and NAME/VERSION/model.EXT. It reads no file. */
#pragma once

#include <sys/stat.h>

#include <tensord/graph.h>

/* One version of one model. Lists are sorted by name, with the latest version first. */
typedef struct td_model_id {
    char name[TD_MAX_NAME + 1];
    int64_t version;
} td_model_id;

td_code td_model_name_check(const char *name, td_error *error);

/* Empty text gives 0, which stands for the latest. */
td_code td_model_version_parse(const char *text, int64_t *version, td_error *error);

/* Differs once a file has been written or replaced. It has no padding. */
typedef struct td_stamp {
    int64_t device, inode, bytes, changed_ns;
} td_stamp;

/* Zeros if there is no such file. */
td_stamp td_stamp_of(const char *path);

typedef struct td_model_file {
    td_model_id id;
    char *path;
    char *rival; /* another file that claims the same name and version, or NULL */
    td_stamp stamp;

    /* The loader's. */
    bool is_changed, has_failed, is_unloaded, is_refreshed;
} td_model_file;

typedef struct td_listing {
    td_model_file *files;
    size_t count, capacity;
} td_listing;

/* Adds a watch to `inotify` for each folder that it reads. Clear the listing even if this fails. */
td_code td_folder_list(const char *folder, int inotify, td_listing *listing, td_error *error);

/* The file of this version, or NULL. */
td_model_file *td_listing_find(const td_listing *listing, const td_model_id *id);

void td_listing_clear(td_listing *listing);
