#include "host/workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <utlist.h>

#include "core/util.h"

/* Waking a thread takes about this long, so it is also how long one waits awake for more. */
enum { LINGER_NS = 50000, MAX_SHARES = 64 };

/* With every processor in a loop, a thread that wakes to serve a small request would wait for the
 * kernel's next tick, which is milliseconds away. So workers give way this often. */
enum { TURN_NS = 200000 };

/* A contiguous range of tasks. A worker starts on the share of its seat, so that it streams
 * through memory and meets the same data on the next call, and then takes from the others. */
struct share {
    _Alignas(64) _Atomic int64_t next;
    int64_t end;
};

/* Lives on the stack of the thread that runs it. */
struct loop {
    td_task_fn *task;
    void *context;
    int seats, seats_taken;   /* under the lock */
    _Atomic int helpers_in;   /* changed under the lock */
    struct loop *prev, *next; /* listed while it has a free seat and may have work */
    int share_count;
    struct share shares[MAX_SHARES];
};

struct td_workers {
    pthread_mutex_t lock;
    pthread_cond_t loop_opened, helper_left;
    struct loop *open_loops;
    _Atomic unsigned loops_opened; /* what a lingering helper watches */
    _Atomic int64_t last_loop_ended;
    bool stopping;
    int helper_count;
    pthread_t helpers[];
};

int td_processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static void work(struct loop *loop, int seat)
{
    int64_t turn_began = td_now_ns();
    for (int i = 0; i < loop->share_count; i++) {
        struct share *share = &loop->shares[(seat + i) % loop->share_count];
        for (int64_t task; (task = atomic_fetch_add(&share->next, 1)) < share->end;) {
            loop->task(loop->context, task, seat);
            if (td_now_ns() - turn_began > TURN_NS) {
                sched_yield();
                turn_began = td_now_ns();
            }
        }
    }
}

/* Call with the lock held. */
static void close_loop(td_workers *workers, struct loop *loop)
{
    if (loop->prev)
        DL_DELETE(workers->open_loops, loop);
    loop->prev = NULL;
}

/* Yields, so that lingering never keeps a processor from a thread that has work. */
static bool still_lingering(int64_t since)
{
    sched_yield();
    return td_now_ns() - since < LINGER_NS;
}

static void *help(void *argument)
{
    td_workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        struct loop *loop = workers->open_loops;
        if (!loop) {
            pthread_cond_wait(&workers->loop_opened, &workers->lock);
            continue;
        }
        const int seat = loop->seats_taken++;
        loop->helpers_in++;
        if (loop->seats_taken == loop->seats)
            close_loop(workers, loop);
        pthread_mutex_unlock(&workers->lock);

        work(loop, seat);

        pthread_mutex_lock(&workers->lock);
        close_loop(workers, loop);
        loop->helpers_in--; /* the loop may be gone after this */
        pthread_cond_broadcast(&workers->helper_left);
        if (workers->open_loops)
            continue;
        const unsigned seen = workers->loops_opened;
        pthread_mutex_unlock(&workers->lock);
        for (const int64_t since = td_now_ns(); workers->loops_opened == seen;)
            if (!still_lingering(since))
                break;
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

void td_workers_run(td_workers *workers, int64_t count, int seats, double seconds, td_task_fn *task,
                    void *context)
{
    seats = (int)td_min(td_min(seats, workers->helper_count + 1), count);
    if (seats <= 1) {
        for (int64_t i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }

    struct loop loop;
    loop.task = task;
    loop.context = context;
    loop.seats = seats;
    loop.seats_taken = 1;
    atomic_init(&loop.helpers_in, 0);
    loop.share_count = (int)td_min(seats, MAX_SHARES);
    const int64_t per_share = td_ceil_div(count, loop.share_count);
    for (int i = 0; i < loop.share_count; i++) {
        atomic_init(&loop.shares[i].next, i * per_share);
        loop.shares[i].end = td_min((i + 1) * per_share, count);
    }

    pthread_mutex_lock(&workers->lock);
    DL_APPEND(workers->open_loops, &loop);
    pthread_mutex_unlock(&workers->lock);
    workers->loops_opened++;

    /* Helpers that are awake join any loop. One that sleeps would come too late for a short loop,
     * but in a burst of them it stays awake for the next. */
    const bool in_burst = td_now_ns() - workers->last_loop_ended < LINGER_NS;
    for (int i = 1; i < seats && (in_burst || seconds * 1e9 > i * LINGER_NS); i++)
        pthread_cond_signal(&workers->loop_opened);

    work(&loop, 0);

    for (const int64_t since = td_now_ns(); loop.helpers_in > 0;)
        if (!still_lingering(since))
            break;
    pthread_mutex_lock(&workers->lock);
    close_loop(workers, &loop);
    while (loop.helpers_in > 0)
        pthread_cond_wait(&workers->helper_left, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    workers->last_loop_ended = td_now_ns();
}

td_workers *td_workers_create(int threads)
{
    td_workers *workers = calloc(1, sizeof *workers + (size_t)threads * sizeof(pthread_t));
    if (!workers)
        return NULL;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->loop_opened, NULL);
    pthread_cond_init(&workers->helper_left, NULL);
    for (; workers->helper_count < threads - 1; workers->helper_count++) {
        pthread_t *helper = &workers->helpers[workers->helper_count];
        if (pthread_create(helper, NULL, help, workers) != 0) {
            td_workers_destroy(workers);
            return NULL;
        }
        pthread_setname_np(*helper, "td-helper");
    }
    return workers;
}

void td_workers_destroy(td_workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->loop_opened);
    pthread_mutex_unlock(&workers->lock);
    for (int i = 0; i < workers->helper_count; i++)
        pthread_join(workers->helpers[i], NULL);
    pthread_cond_destroy(&workers->helper_left);
    pthread_cond_destroy(&workers->loop_opened);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
