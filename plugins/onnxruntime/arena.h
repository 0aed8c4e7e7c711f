/* The one arena that all sessions take their tensors from. It is bounded by the setting `memory`,
 * so that a small request cannot buy more than that. Thread-safe. */
#pragma once

#include "plugins/onnxruntime/api.h"

/* Starts zeroed. ONNX Runtime shrinks an arena only at the end of a run, hence a model to run. */
typedef struct arena {
    size_t most_bytes; /* 0 for no bound */
    OrtSession *broom;
    OrtValue *dust;
    OrtRunOptions *shrinking;
} arena;

/* Before any session is made. Clear it even if this fails. */
td_code arena_init(arena *a, OrtEnv *env, const td_host *host, td_error *error);
void arena_clear(arena *a);

/* For a session that is to use it. */
td_code arena_configure(OrtSessionOptions *options, td_error *error);

/* Gives what no run is using back to the system. */
void arena_sweep(arena *a);
