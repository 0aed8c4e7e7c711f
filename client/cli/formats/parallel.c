#include "client/cli/formats/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "core/util.h"

enum { MOST_THREADS = 8 }; /* by then memory is the limit */

typedef struct work {
    task_fn *task;
    void *context;
    int64_t count;
    _Atomic int64_t next;
} work;

static void *take_tasks(void *argument)
{
    work *w = argument;
    for (int64_t index; (index = w->next++) < w->count;)
        w->task(w->context, index);
    return NULL;
}

void parallel_for(int64_t count, task_fn *task, void *context)
{
    work w = {task, context, count};
    cpu_set_t cpus;
    const int processors =
        count > 1 && sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    pthread_t helpers[MOST_THREADS];
    int started = 0;
    while (started + 1 < td_min(td_min(processors, MOST_THREADS), count) &&
           pthread_create(&helpers[started], NULL, take_tasks, &w) == 0)
        started++;
    take_tasks(&w);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

typedef struct line {
    turn_fn *task;
    void *context;
    pthread_mutex_t lock; /* guards `served` */
    pthread_cond_t moved;
    int64_t served;
} line;

struct turn {
    line *line;
    int64_t index;
};

/* Tasks are taken in order, so the one whose turn it is always has a thread. */
void await_turn(turn *mine)
{
    line *l = mine->line;
    pthread_mutex_lock(&l->lock);
    while (l->served < mine->index)
        pthread_cond_wait(&l->moved, &l->lock);
    pthread_mutex_unlock(&l->lock);
}

static void take_turn(void *context, int64_t index)
{
    line *l = context;
    l->task(l->context, index, &(turn){l, index});
    pthread_mutex_lock(&l->lock);
    l->served++;
    pthread_cond_broadcast(&l->moved);
    pthread_mutex_unlock(&l->lock);
}

void parallel_in_turns(int64_t count, turn_fn *task, void *context)
{
    line l = {task, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    parallel_for(count, take_turn, &l);
}
