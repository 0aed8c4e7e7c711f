#include "daemon/inference/inference.h"

#include "core/error.h"
#include "daemon/inference/methods.h"

#define METHOD_ADDRESS(name) &td_##name##_method,
const td_method *const td_inference_methods[] = {TD_INFERENCE_METHODS(METHOD_ADDRESS) NULL};

td_code td_inference_start(td_engine *engine, td_error *error)
{
    engine->inference = calloc(1, sizeof *engine->inference);
    return engine->inference ? td_loader_start(engine, &engine->inference->loader, error)
                             : td_out_of_memory(error);
}

void td_inference_reload(td_engine *engine)
{
    td_loader_refresh(engine->inference->loader);
}

void td_inference_stop(td_engine *engine)
{
    if (!engine->inference)
        return;
    td_unregister_all(engine);
    td_loader_stop(engine->inference->loader);
    free(engine->inference);
    engine->inference = NULL;
}
