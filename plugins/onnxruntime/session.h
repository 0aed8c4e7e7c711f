/* A plan: one loaded model, for inputs of any shape and for any number of runs at once. */
#pragma once

#include "plugins/onnxruntime/watcher.h"

struct td_instance {
    const td_host *host;
    OrtEnv *env;
    arena arena;
    watcher watcher;
    bool is_watched;
    td_device device;
};

td_code session_prepare(td_instance *instance, int device, const td_work *work, td_plan **plan,
                        td_error *error);
void session_release(td_instance *instance, td_plan *plan);
td_code session_run(td_instance *instance, const td_plan *plan, const td_run *run, td_error *error);
