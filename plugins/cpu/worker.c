#include "plugins/cpu/worker.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "core/util.h"

enum { MAX_WORKERS = 64, BLOCK_BYTES = 96 << 10, BATCHES_PER_WORKER = 16 };

/* Threads give way to others between batches. */
static const double seconds_per_batch = 100e-6;

_Noreturn static void abandon(worker *w, td_code reason)
{
    td_code none = TD_OK;
    atomic_compare_exchange_strong(&w->session->failure, &none, reason);
    longjmp(w->abandon, 1);
}

void checkpoint(worker *w)
{
    if (w->session->failure != TD_OK || td_run_cancelled(w->session->run))
        abandon(w, TD_CANCELLED);
}

static void release_blocks(const td_host *host, struct scratch_block **chain)
{
    while (*chain) {
        struct scratch_block *block = *chain;
        *chain = block->next;
        host->release(host, block, MAX_VECTOR + block->capacity);
    }
}

/* Moves to the next block, replacing what follows the current one if it is too small. */
static void grow(worker *w, size_t bytes)
{
    struct scratch_block **next = &w->top.block->next;
    if (!*next || (*next)->capacity < bytes) {
        const td_host *host = w->session->host;
        const size_t capacity = (size_t)td_max((int64_t)(bytes + bytes / 8), BLOCK_BYTES);
        release_blocks(host, next);
        *next = host->allocate(host, MAX_VECTOR + capacity);
        if (!*next)
            abandon(w, TD_RESOURCE_EXHAUSTED);
        **next = (struct scratch_block){NULL, capacity, (char *)*next + MAX_VECTOR};
    }
    w->top = (scratch_mark){*next, 0};
}

void *scratch_reserve(worker *w, int64_t bytes)
{
    const size_t rounded = ((size_t)bytes + MAX_VECTOR - 1) & -(size_t)MAX_VECTOR;
    if (w->top.block->capacity - w->top.used < rounded)
        grow(w, rounded);
    char *buffer = w->top.block->bytes + w->top.used;
    w->top.used += rounded;
    return buffer;
}

void *scratch_take(worker *w, int64_t count, element type)
{
    if (count > INT64_MAX / 32)
        abandon(w, TD_RESOURCE_EXHAUSTED);
    const int64_t filled = count * size_of(type);
    char *buffer = scratch_reserve(w, filled + SLACK);
    /* In pieces, since gcc would clear it all with a string instruction, which is slow to start. */
#pragma GCC unroll 4
    for (int done = 0; done < SLACK; done += MAX_VECTOR)
        memset(buffer + filled + done, 0, MAX_VECTOR);
    return buffer;
}

struct crew {
    task_fn *task;
    const void *context;
    int64_t count, batch;
    worker workers[MAX_WORKERS];
};

static void run_batch(void *context, int64_t batch, int seat)
{
    struct crew *crew = context;
    worker *w = &crew->workers[seat];
    /* Allocating would be a good part of a small op's time. */
    _Alignas(MAX_VECTOR) char on_stack[BLOCK_BYTES];
    w->first.bytes = on_stack;
    w->top = (scratch_mark){&w->first, 0};
    w->recorder = NULL;
    if (setjmp(w->abandon) == 0) {
        const int64_t first = batch * crew->batch;
        crew->task(w, crew->context, first, td_min(crew->batch, crew->count - first));
    }
}

void run_tasks(session *s, int64_t count, double seconds, task_fn *task, const void *context)
{
    const int64_t most = td_min(td_min(s->host->threads, MAX_WORKERS), count);
    const double repaid = seconds / seconds_per_worker;
    const int seats = (int)td_max(repaid < (double)most ? (int64_t)repaid : most, 1);

    struct crew crew;
    crew.task = task;
    crew.context = context;
    crew.count = count;
    const double batches = fmax(seats * BATCHES_PER_WORKER, seconds / seconds_per_batch);
    crew.batch = seats == 1 ? count : (int64_t)ceil((double)count / batches);
    for (int seat = 0; seat < seats; seat++) {
        crew.workers[seat].session = s;
        crew.workers[seat].kernels = s->kernels;
        crew.workers[seat].first = (struct scratch_block){NULL, BLOCK_BYTES};
        crew.workers[seat].draft = (draft){0};
    }

    if (seats == 1)
        run_batch(&crew, 0, 0);
    else
        s->host->parallel_for(s->host, td_ceil_div(count, crew.batch), seats, seconds, run_batch,
                              &crew);

    for (int seat = 0; seat < seats; seat++) {
        release_blocks(s->host, &crew.workers[seat].first.next);
        draft_discard(&crew.workers[seat].draft);
    }
}
