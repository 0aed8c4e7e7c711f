#include "plugins/cpu/tape.h"

#include "core/util.h"

/* Work that outgrows these is long enough to be planned every time. */
enum { MOST_TAPES = 32, MOST_STEPS = 160, CONSTANT_BYTES = 8 << 10 };

enum base { SOURCE, TARGET, SCRATCH, BASE_COUNT };

typedef struct address {
    enum base base;
    ptrdiff_t offset;
} address;

typedef struct step {
    fold_kernel *kernel;
    address source, target;
    loop around;
    fold_job job;
} step;

typedef struct tape {
    tape_key key;
    int first_step, end_step;
    int64_t scratch_bytes;
} tape;

struct tape_shelf {
    int tape_count;
    tape *recording; /* NULL if nothing is, or if it had to be given up */
    const char *bases[BASE_COUNT];
    scratch_mark start;
    int64_t constants_used, constants_kept;

    tape tapes[MOST_TAPES];
    step steps[MOST_STEPS];
    _Alignas(MAX_VECTOR) char constants[CONSTANT_BYTES];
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
    for (const step *s = w->tapes->steps + t->first_step, *end = w->tapes->steps + t->end_step;
         s < end; s++)
        repeat(s->kernel, &s->job, s->around, bases[s->source.base] + s->source.offset,
               bases[s->target.base] + s->target.offset);
    scratch_release(w, mark);
}

static void start_recording(worker *w, tape_key key, const char *source, const char *target)
{
    struct tape_shelf *shelf = w->tapes;
    const int first_step = shelf->tape_count ? shelf->tapes[shelf->tape_count - 1].end_step : 0;
    shelf->recording = &shelf->tapes[shelf->tape_count];
    *shelf->recording = (tape){key, first_step, first_step};
    shelf->constants_used = shelf->constants_kept;
    shelf->bases[SOURCE] = source;
    shelf->bases[TARGET] = target;
    shelf->bases[SCRATCH] = scratch_reserve(w, 0);
    shelf->start = w->top;
}

bool tape_replay(worker *w, tape_key key, const char *source, char *target)
{
    if (!w->tapes) {
        w->tapes = worker_keep(w, sizeof *w->tapes);
        w->tapes->tape_count = 0;
        w->tapes->constants_used = w->tapes->constants_kept = 0;
    }
    struct tape_shelf *shelf = w->tapes;
    shelf->recording = NULL;
    for (const tape *t = shelf->tapes; t < shelf->tapes + shelf->tape_count; t++) {
        if (t->key.shape == key.shape && t->key.owner == key.owner) {
            play(w, t, source, target);
            return true;
        }
    }
    if (shelf->tape_count < MOST_TAPES)
        start_recording(w, key, source, target);
    return false;
}

void tape_finish(worker *w)
{
    struct tape_shelf *shelf = w->tapes;
    if (shelf->recording) {
        shelf->tape_count++;
        shelf->constants_kept = shelf->constants_used;
    }
    shelf->recording = NULL;
}

/* `role` is the base of a pointer that is not into the tape's scratch. */
static address address_of(const struct tape_shelf *shelf, const char *pointer, enum base role)
{
    const uintptr_t into_scratch = (uintptr_t)pointer - (uintptr_t)shelf->bases[SCRATCH];
    if (into_scratch < (uintptr_t)shelf->recording->scratch_bytes)
        return (address){SCRATCH, (ptrdiff_t)into_scratch};
    return (address){role, pointer - shelf->bases[role]};
}

void tape_call(worker *w, fold_kernel *kernel, const fold_job *job, loop around, const char *source,
               char *target)
{
    repeat(kernel, job, around, source, target);
    struct tape_shelf *shelf = w->tapes;
    tape *t = shelf ? shelf->recording : NULL;
    if (!t)
        return;
    if (t->end_step == MOST_STEPS || w->top.block != shelf->start.block) {
        shelf->recording = NULL;
        return;
    }
    t->scratch_bytes = td_max(t->scratch_bytes, (int64_t)(w->top.used - shelf->start.used));
    const address to = address_of(shelf, target, TARGET);
    shelf->steps[t->end_step++] =
        (step){kernel, job->taps ? address_of(shelf, source, SOURCE) : to, to, around, *job};
}

void *tape_constant(worker *w, int64_t bytes)
{
    struct tape_shelf *shelf = w->tapes;
    if (shelf && bytes > CONSTANT_BYTES - shelf->constants_used)
        shelf->recording = NULL;
    if (!shelf || !shelf->recording)
        return scratch_take(w, bytes, U8);
    void *constant = shelf->constants + shelf->constants_used;
    shelf->constants_used += td_round_up(bytes, MAX_VECTOR);
    return constant;
}
