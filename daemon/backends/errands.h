/* Work for a background thread, which starts with the first errand. Thread-safe. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Embed it in what it works on. */
typedef struct td_errand td_errand;
struct td_errand {
    void (*run)(td_errand *errand);
    td_errand *prev, *next;
};

typedef struct td_errands {
    pthread_mutex_t lock;
    pthread_cond_t arrived, ran;
    td_errand *waiting;
    uint64_t posted, done;
    pthread_t thread;
    bool has_thread, finishing;
} td_errands;

#define TD_ERRANDS_INIT \
    ((td_errands){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER})

/* False, and the errand will never run, if no thread can be started or the finish has begun. */
bool td_errands_post(td_errands *errands, td_errand *errand);

/* Waits for those that have been posted so far. */
void td_errands_catch_up(td_errands *errands);

/* Returns once all have run. */
void td_errands_finish(td_errands *errands);
