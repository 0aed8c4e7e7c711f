#include "plugins/onnxruntime/turns.h"

#include "core/util.h"

enum {
    LONG_NS = 2000000,
    LOOK_EVERY_NS = 20000000,
    MOST_WAIT_NS = 2000000000,
    THREADS_PER_RUN = 4
};

/* Only a run that is alone shows its width, and a busy machine makes any look narrow. So it takes
 * several to let runs overlap, and they are then watched alone again from time to time. */
enum { PROOF_RUNS = 4, FREE_RUNS = 64 };

static int64_t processor_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
}

void turns_init(turns *all, int threads)
{
    *all = (turns){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, threads};
}

static bool must_wait(const turns *all, int64_t waited_ns)
{
    return all->last_ns > LONG_NS && all->begun >= all->free_until &&
           all->running >= td_max(all->threads / THREADS_PER_RUN, 1) &&
           waited_ns < td_min(all->last_ns * 2 * THREADS_PER_RUN, MOST_WAIT_NS);
}

turn turn_begin(turns *all, const td_run *run)
{
    pthread_mutex_lock(&all->lock);
    const int64_t arrived = td_now_ns();
    while (must_wait(all, td_now_ns() - arrived) && !td_run_cancelled(run)) {
        const int64_t due = td_now_ns() + LOOK_EVERY_NS;
        pthread_cond_clockwait(&all->ended, &all->lock, CLOCK_MONOTONIC,
                               &(struct timespec){due / 1000000000, due % 1000000000});
    }
    all->begun++;
    const int64_t number = all->running++ == 0 && all->last_ns > LONG_NS ? all->begun : 0;
    pthread_mutex_unlock(&all->lock);
    return (turn){number, td_now_ns(), number ? processor_ns() : 0};
}

void turn_end(turns *all, turn mine)
{
    const int64_t took = td_now_ns() - mine.began_ns;
    const int64_t used = mine.number ? processor_ns() - mine.used_ns : 0;
    pthread_mutex_lock(&all->lock);
    if (mine.number == all->begun && took > LONG_NS) {
        const bool is_narrow = (double)used < 1.1 * (double)took;
        all->narrow_runs = is_narrow ? (int)td_min(all->narrow_runs + 1, PROOF_RUNS) : 0;
        all->free_until = all->narrow_runs == PROOF_RUNS ? all->begun + FREE_RUNS : 0;
    }
    all->last_ns = took;
    all->running--;
    pthread_mutex_unlock(&all->lock);
    pthread_cond_broadcast(&all->ended);
}
