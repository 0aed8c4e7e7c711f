/* Has a model's long runs take turns, if each keeps the processors busy by itself. Together they
 * would only wait, spinning, for helpers that have no processor. Thread-safe. */
#pragma once

#include <pthread.h>

#include <tensord/plugin.h>

typedef struct turns {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    int threads;
    int running;
    int64_t begun;   /* runs, ever */
    int64_t last_ns; /* what the last run took */
    int narrow_runs; /* in a row, of the long ones that were alone: they used about one processor */
    int64_t free_until; /* the count of runs up to which none waits */
} turns;

typedef struct turn {
    int64_t number; /* 0 if it began beside another, or was not expected to be long */
    int64_t began_ns, used_ns;
} turn;

void turns_init(turns *all, int threads);

/* Gives up waiting once the run is cancelled, or those ahead of it are overdue. */
turn turn_begin(turns *all, const td_run *run);
void turn_end(turns *all, turn mine);
