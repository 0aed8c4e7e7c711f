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
    const int processors = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    pthread_t helpers[MOST_THREADS];
    int started = 0;
    while (started + 1 < td_min(td_min(processors, MOST_THREADS), count) &&
           pthread_create(&helpers[started], NULL, take_tasks, &w) == 0)
        started++;
    take_tasks(&w);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
