/* Passes cancel flags on to ONNX Runtime, which wants a call from another thread. Thread-safe. */
#pragma once

#include <pthread.h>

#include "plugins/onnxruntime/api.h"

typedef struct watched_run watched_run;
struct watched_run {
    const td_run *run;
    OrtRunOptions *options;
    watched_run *prev, *next;
};

typedef struct canceller {
    pthread_mutex_t lock;
    pthread_cond_t needed;
    watched_run *runs;
    bool had_run; /* since it last looked */
    bool is_stopping;
    pthread_t thread;
} canceller;

bool canceller_start(canceller *c);
void canceller_stop(canceller *c);

void canceller_watch(canceller *c, watched_run *run);
void canceller_forget(canceller *c, watched_run *run);
