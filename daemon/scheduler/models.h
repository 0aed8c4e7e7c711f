/* Keeps a model ready on a backend for as long as it is served. Thread-safe. */
#pragma once

#include <tensord/graph.h>

#include "daemon/backends/registry.h"

typedef td_cached_plan td_held_model;

/* Whether the backend for models is installed. It may yet fail to start. */
bool td_can_hold_models(const td_registry *registry);

/* Blocks while a backend starts and loads the model, so call it on neither the poller nor the loop.
 * Fails with TD_UNIMPLEMENTED if no backend takes models, or with the backend's reason. Borrows the
 * model. Requests may run it without this, but the first then waits for it to load. */
td_code td_hold_model(const td_registry *registry, const td_whole_model *model,
                      td_held_model **held, td_error *error);

/* Has the backend free the model once its last request is over. Quick. Takes NULL too. */
void td_let_go_of_model(td_held_model *held);
