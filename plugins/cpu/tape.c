#include "plugins/cpu/tape.h"

#include "core/util.h"

enum base { SOURCE, TARGET, SCRATCH, BASE_COUNT };

typedef struct address {
    enum base base;
    ptrdiff_t offset;
} address;

typedef struct step {
    const struct step *next;
    fold_kernel *kernel;
    address source, target;
    loop around;
    fold_job job;
} step;

typedef struct tape {
    const step *first;
    int64_t scratch_bytes;
} tape;

/* Lives in scratch, and its tape in the worker's draft. */
struct recorder {
    memo_key key;
    tape *tape;
    const step **end;
    const char *bases[BASE_COUNT];
    scratch_mark start;
};

static void repeat(fold_kernel *kernel, const fold_job *job, loop around, const char *source,
                   char *target)
{
    for (int64_t i = 0; i < around.count; i++)
        kernel(job, source + i * around.source, target + i * around.target);
}

static void play(worker *w, const tape *t, const char *source, char *target)
{
    const scratch_mark mark = w->top;
    char *const bases[] = {(char *)source, target, scratch_reserve(w, t->scratch_bytes)};
    for (const step *s = t->first; s; s = s->next)
        repeat(s->kernel, &s->job, s->around, bases[s->source.base] + s->source.offset,
               bases[s->target.base] + s->target.offset);
    scratch_release(w, mark);
}

bool tape_replay(worker *w, memo_key key, const char *source, char *target)
{
    const tape *found = memo_find(w->session->memos, key);
    if (found) {
        play(w, found, source, target);
        return true;
    }
    tape *t = draft_allocate(&w->draft, w->session->memos, sizeof *t);
    if (t) {
        *t = (tape){0};
        w->recorder = scratch_reserve(w, sizeof *w->recorder);
        const char *scratch = scratch_reserve(w, 0);
        *w->recorder = (struct recorder){key, t, &t->first, {source, target, scratch}, w->top};
    }
    return false;
}

void tape_finish(worker *w)
{
    if (w->recorder)
        draft_publish(&w->draft, w->session->memos, w->recorder->key);
    else
        draft_discard(&w->draft);
    w->recorder = NULL;
}

/* Gives the recording up if there is no room. */
static void *record(worker *w, int64_t bytes)
{
    void *memory = w->recorder ? draft_allocate(&w->draft, w->session->memos, bytes) : NULL;
    if (!memory)
        w->recorder = NULL;
    return memory;
}

/* `role` is the base of a pointer that is not into the tape's scratch. */
static address address_of(const struct recorder *r, const char *pointer, enum base role)
{
    const uintptr_t into_scratch = (uintptr_t)pointer - (uintptr_t)r->bases[SCRATCH];
    if (into_scratch < (uintptr_t)r->tape->scratch_bytes)
        return (address){SCRATCH, (ptrdiff_t)into_scratch};
    return (address){role, pointer - r->bases[role]};
}

void tape_call(worker *w, fold_kernel *kernel, const fold_job *job, loop around, const char *source,
               char *target)
{
    repeat(kernel, job, around, source, target);
    if (w->recorder && w->top.block != w->recorder->start.block)
        w->recorder = NULL; /* a tape's scratch is one piece */
    step *s = record(w, sizeof *s);
    struct recorder *r = w->recorder;
    if (!r)
        return;
    r->tape->scratch_bytes = td_max(r->tape->scratch_bytes, (int64_t)(w->top.used - r->start.used));
    const address to = address_of(r, target, TARGET);
    *s = (step){NULL, kernel, job->taps ? address_of(r, source, SOURCE) : to, to, around, *job};
    *r->end = s;
    r->end = &s->next;
}

void *tape_constant(worker *w, int64_t bytes)
{
    void *constant = record(w, bytes);
    return constant ? constant : scratch_take(w, bytes, U8);
}
