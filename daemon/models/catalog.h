/* The models that are served, by name and version. Thread-safe; only the loader changes it. */
#pragma once

#include "daemon/models/folder.h"
#include "daemon/scheduler/models.h"
#include "daemon/store/budget.h"
#include "models/model.h"

typedef struct td_catalog td_catalog;

/* Times are sums, in nanoseconds. Those of the stages are of the requests that succeeded. */
typedef struct td_model_statistics {
    _Atomic int64_t successes, success_ns, failures, failure_ns;
    _Atomic int64_t queue_ns, input_ns, compute_ns, output_ns;
    _Atomic int64_t last_call_ns; /* on td_now_ns's clock; 0 before the first */
} td_model_statistics;

/* A file that has loaded. Requests count it, so a reload never takes it from under them. */
typedef struct td_served td_served;
struct td_served {
    td_model_id id;
    char version[24]; /* as text */
    td_model *model;
    td_held_model *held; /* if a backend runs it whole */
    td_charge charge;
    td_model_statistics statistics;

    struct td_use {
        int64_t version; /* as the pipeline asked for it */
        td_served *served;
    } * uses;
    size_t use_count;

    td_catalog *catalog;
    atomic_int references;
    td_served *next_retired;
};

typedef struct td_catalog_entry {
    td_model_id id;
    td_served *served; /* the last good file, or NULL */
    char *problem;     /* what is wrong with the present one, or NULL */
} td_catalog_entry;

/* Why its file is not being served; empty if it is. */
const char *td_entry_reason(const td_catalog_entry *entry);

/* `retired` is called from any thread when td_catalog_free_retired has work. */
td_catalog *td_catalog_create(void (*retired)(void *context), void *context);

/* After the last request has finished. */
void td_catalog_destroy(td_catalog *catalog);

/* Gives a reference. Version 0 is the latest that serves. */
td_code td_catalog_find(td_catalog *catalog, const char *name, int64_t version, td_served **served,
                        td_error *error);

/* Likewise, by a version as clients write it. */
td_code td_catalog_look_up(td_catalog *catalog, const char *name, const char *version,
                           td_served **served, td_error *error);

/* Take NULL too. Freeing a model is slow, so the last release only retires it. */
void td_served_release(td_served *served);
void td_served_drop(td_served **served);

/* The versions of a model, or for "" all entries. They are valid until the catalog is unlocked. */
const td_catalog_entry *td_catalog_lock(td_catalog *catalog, const char *name, size_t *count);
void td_catalog_unlock(td_catalog *catalog);

/* Both add the entry if it is new, and are false if out of memory. The first takes a reference, and
 * NULL stops serving. The second is also false if the entry had that problem already. */
bool td_catalog_serve(td_catalog *catalog, const td_model_id *id, td_served *served);
bool td_catalog_report(td_catalog *catalog, const td_model_id *id, const char *problem);

void td_catalog_remove(td_catalog *catalog, const td_model_id *id);

void td_catalog_free_retired(td_catalog *catalog);
