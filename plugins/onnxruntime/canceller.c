#include "plugins/onnxruntime/canceller.h"

#include <unistd.h>
#include <utlist.h>

enum { LOOK_EVERY_US = 20000 };

/* It sleeps for good only after a whole period without a run, so short runs rarely wake it. */
static void *watch(void *argument)
{
    canceller *c = argument;
    pthread_mutex_lock(&c->lock);
    while (!c->is_stopping) {
        if (!c->runs && !c->had_run) {
            pthread_cond_wait(&c->needed, &c->lock);
            continue;
        }
        c->had_run = false;
        for (const watched_run *each = c->runs; each; each = each->next)
            if (td_run_cancelled(each->run))
                ort_check(ort->RunOptionsSetTerminate(each->options), NULL);
        pthread_mutex_unlock(&c->lock);
        usleep(LOOK_EVERY_US);
        pthread_mutex_lock(&c->lock);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

bool canceller_start(canceller *c)
{
    *c = (canceller){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return pthread_create(&c->thread, NULL, watch, c) == 0;
}

void canceller_stop(canceller *c)
{
    pthread_mutex_lock(&c->lock);
    c->is_stopping = true;
    pthread_mutex_unlock(&c->lock);
    pthread_cond_signal(&c->needed);
    pthread_join(c->thread, NULL);
}

void canceller_watch(canceller *c, watched_run *run)
{
    pthread_mutex_lock(&c->lock);
    DL_APPEND(c->runs, run);
    c->had_run = true;
    pthread_mutex_unlock(&c->lock);
    pthread_cond_signal(&c->needed);
}

void canceller_forget(canceller *c, watched_run *run)
{
    pthread_mutex_lock(&c->lock);
    DL_DELETE(c->runs, run);
    pthread_mutex_unlock(&c->lock);
}
