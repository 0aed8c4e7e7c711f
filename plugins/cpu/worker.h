/* Running tasks on the host's threads, each with scratch memory of its own. */
#pragma once

#include <setjmp.h>

#include <tensord/plugin.h>

#include "plugins/cpu/kernels.h"
#include "plugins/cpu/memo.h"

/* Kernels may read and write this far past the end of a scratch buffer. */
enum { SLACK = 3 * MAX_VECTOR };

/* What one run of a plan shares between its threads. */
typedef struct session {
    const td_host *host;
    const kernels *kernels;
    const td_run *run;
    bool flags_work;         /* whether floating-point exception flags can be relied on */
    memos *memos;            /* the plan's */
    _Atomic td_code failure; /* the first, if any */
} session;

struct scratch_block {
    struct scratch_block *next;
    size_t capacity;
    char *bytes;
};

typedef struct scratch_mark {
    struct scratch_block *block;
    size_t used;
} scratch_mark;

/* One thread's state. A task that is cancelled or out of memory leaves by longjmp, so tasks own
 * nothing but scratch and the draft. */
typedef struct worker {
    _Alignas(64) session *session;
    const kernels *kernels;
    struct scratch_block first; /* on the stack; the rest are the host's */
    draft draft;
    struct recorder *recorder; /* while a tape is being made */
    scratch_mark top;
    jmp_buf abandon;
} worker;

/* Another thread repays its coming only for this much work. */
static const double seconds_per_worker = 8e-6;

typedef void task_fn(worker *w, const void *context, int64_t first, int64_t count);

/* Runs items 0 to count - 1 in batches, on as many threads as `seconds` of work repays. */
void run_tasks(session *s, int64_t count, double seconds, task_fn *task, const void *context);

/* Leaves the task if the run is cancelled or has failed. */
void checkpoint(worker *w);

/* Scratch is a stack. Buffers are aligned, and their slack is zeroed so that what kernels compute
 * from it, and so the flags they raise, never depends on earlier tasks. */
void *scratch_take(worker *w, int64_t count, element type);

/* The same without slack. */
void *scratch_reserve(worker *w, int64_t bytes);

static inline void scratch_release(worker *w, scratch_mark mark)
{
    w->top = mark;
}
