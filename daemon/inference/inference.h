/* The Open Inference Protocol, and the models that it serves. */
#pragma once

#include "daemon/engine.h"
#include "daemon/rpc/rpc.h"

/* Ends with NULL. Their context is a td_engine. */
extern const td_method *const td_inference_methods[];

/* Returns once the model folder has been loaded. Stop it even if this fails. */
td_code td_inference_start(td_engine *engine, td_error *error);

/* Has the folder read again, and returns at once. */
void td_inference_reload(td_engine *engine);

/* After the last call has ended, and before the engine stops. It need not have been started. */
void td_inference_stop(td_engine *engine);
