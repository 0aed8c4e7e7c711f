/* Keeps the catalog in step with the model folder. It blocks, and one thread uses it at a time. */
#pragma once

#include "daemon/engine.h"
#include "daemon/models/catalog.h"

/* Start one with its first two members. */
typedef struct td_shelf {
    td_engine *engine;
    int inotify;
    td_listing listing;
    atomic_bool is_closing; /* from any thread: nothing more is to be loaded */
} td_shelf;

/* Loads what is new, changed or has failed before, and then removes what has gone. A bad file is
 * reported in the log and the catalog. This fails only if the folder cannot be read. */
td_code td_shelf_refresh(td_shelf *shelf, td_error *error);

/* Likewise, but it reads this model's files whatever their state, and fails if one is bad. */
td_code td_shelf_load(td_shelf *shelf, const char *name, td_error *error);

/* Until the model is loaded by name, or its file changes. Pipelines that use it keep it. */
td_code td_shelf_unload(td_shelf *shelf, const char *name, td_error *error);

void td_shelf_clear(td_shelf *shelf);
