/* A thread that watches the runs. It passes their cancel flags on to ONNX Runtime, which wants a
 * call from another thread, and sweeps the arena when there has been no run for a while.
 * Thread-safe. */
#pragma once

#include <pthread.h>

#include "plugins/onnxruntime/arena.h"

typedef struct watched_run watched_run;
struct watched_run {
    const td_run *run;
    OrtRunOptions *options;
    watched_run *prev, *next;
};

typedef struct watcher {
    pthread_mutex_t lock;
    pthread_cond_t needed;
    arena *arena;
    watched_run *runs;
    bool had_run; /* since it last looked */
    bool is_stopping;
    pthread_t thread;
} watcher;

bool watcher_start(watcher *w, arena *to_sweep);
void watcher_stop(watcher *w);

void watcher_add(watcher *w, watched_run *run);
void watcher_remove(watcher *w, watched_run *run);
