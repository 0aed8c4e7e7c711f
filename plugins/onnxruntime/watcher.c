#include "plugins/onnxruntime/watcher.h"

#include <unistd.h>
#include <utlist.h>

enum { LOOK_EVERY_US = 20000, IDLE_SECONDS = 2 };

/* Call with the lock held. Returns when a run begins, or it is time to stop. */
static void rest(watcher *w)
{
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    due.tv_sec += IDLE_SECONDS;
    while (!w->had_run && !w->is_stopping &&
           pthread_cond_clockwait(&w->needed, &w->lock, CLOCK_MONOTONIC, &due) == 0)
        ;
    if (w->had_run || w->is_stopping)
        return;
    pthread_mutex_unlock(&w->lock);
    arena_sweep(w->arena);
    pthread_mutex_lock(&w->lock);
    while (!w->had_run && !w->is_stopping)
        pthread_cond_wait(&w->needed, &w->lock);
}

/* It rests only after a whole period without a run, so short runs rarely wake it. */
static void *watch(void *argument)
{
    watcher *w = argument;
    pthread_mutex_lock(&w->lock);
    while (!w->is_stopping) {
        if (!w->runs && !w->had_run) {
            rest(w);
            continue;
        }
        w->had_run = false;
        for (const watched_run *each = w->runs; each; each = each->next)
            if (td_run_cancelled(each->run))
                ort_check(ort->RunOptionsSetTerminate(each->options), NULL);
        pthread_mutex_unlock(&w->lock);
        usleep(LOOK_EVERY_US);
        pthread_mutex_lock(&w->lock);
    }
    pthread_mutex_unlock(&w->lock);
    return NULL;
}

bool watcher_start(watcher *w, arena *to_sweep)
{
    *w = (watcher){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, to_sweep};
    return pthread_create(&w->thread, NULL, watch, w) == 0;
}

void watcher_stop(watcher *w)
{
    pthread_mutex_lock(&w->lock);
    w->is_stopping = true;
    pthread_mutex_unlock(&w->lock);
    pthread_cond_signal(&w->needed);
    pthread_join(w->thread, NULL);
}

void watcher_add(watcher *w, watched_run *run)
{
    pthread_mutex_lock(&w->lock);
    DL_APPEND(w->runs, run);
    w->had_run = true;
    pthread_mutex_unlock(&w->lock);
    pthread_cond_signal(&w->needed);
}

void watcher_remove(watcher *w, watched_run *run)
{
    pthread_mutex_lock(&w->lock);
    DL_DELETE(w->runs, run);
    pthread_mutex_unlock(&w->lock);
}
