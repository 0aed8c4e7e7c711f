#include "daemon/backends/errands.h"

#include <utlist.h>

static void *run_errands(void *argument)
{
    td_errands *errands = argument;
    pthread_mutex_lock(&errands->lock);
    while (errands->waiting || !errands->finishing) {
        td_errand *errand = errands->waiting;
        if (!errand) {
            pthread_cond_wait(&errands->arrived, &errands->lock);
            continue;
        }
        DL_DELETE(errands->waiting, errand);
        pthread_mutex_unlock(&errands->lock);
        errand->run(errand);
        pthread_mutex_lock(&errands->lock);
        errands->done++;
        pthread_cond_broadcast(&errands->ran);
    }
    pthread_mutex_unlock(&errands->lock);
    return NULL;
}

bool td_errands_post(td_errands *errands, td_errand *errand)
{
    pthread_mutex_lock(&errands->lock);
    if (!errands->has_thread && !errands->finishing &&
        pthread_create(&errands->thread, NULL, run_errands, errands) == 0) {
        errands->has_thread = true;
        pthread_setname_np(errands->thread, "td-errand");
    }
    const bool is_taken = errands->has_thread;
    if (is_taken) {
        DL_APPEND(errands->waiting, errand);
        errands->posted++;
        pthread_cond_signal(&errands->arrived);
    }
    pthread_mutex_unlock(&errands->lock);
    return is_taken;
}

void td_errands_catch_up(td_errands *errands)
{
    pthread_mutex_lock(&errands->lock);
    for (const uint64_t posted = errands->posted; errands->done < posted;)
        pthread_cond_wait(&errands->ran, &errands->lock);
    pthread_mutex_unlock(&errands->lock);
}

void td_errands_finish(td_errands *errands)
{
    pthread_mutex_lock(&errands->lock);
    errands->finishing = true;
    const bool had_thread = errands->has_thread;
    errands->has_thread = false;
    pthread_cond_signal(&errands->arrived);
    pthread_mutex_unlock(&errands->lock);
    if (had_thread)
        pthread_join(errands->thread, NULL);
}
