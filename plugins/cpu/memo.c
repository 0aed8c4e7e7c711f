#include "plugins/cpu/memo.h"

#include <stdatomic.h>

#include "core/util.h"
#include "plugins/cpu/kernels.h"

/* Work that needs more than this is long enough to be planned every time. */
enum { MOST_BYTES = 96 << 10 };

struct memo {
    struct memo *older; /* among a plan's memos, or a draft's allocations */
    struct memo *parts; /* the rest of the draft that this one began */
    memo_key key;
    _Alignas(MAX_VECTOR) char bytes[];
};

const void *memo_find(const memos *all, memo_key key)
{
    for (const struct memo *m = all->newest; m; m = m->older)
        if (m->key.shape == key.shape && m->key.owner == key.owner)
            return m->bytes;
    return NULL;
}

void *draft_allocate(draft *d, const memos *all, int64_t bytes)
{
    const int64_t size = td_round_up((int64_t)sizeof(struct memo) + bytes, MAX_VECTOR);
    struct memo *m =
        all->bytes + d->bytes + size <= MOST_BYTES ? aligned_alloc(MAX_VECTOR, (size_t)size) : NULL;
    if (!m)
        return NULL;
    struct memo **chain = d->first ? &d->first->parts : &d->first;
    *m = (struct memo){*chain};
    *chain = m;
    d->bytes += size;
    return m->bytes;
}

void draft_publish(draft *d, memos *all, memo_key key)
{
    struct memo *m = d->first;
    m->key = key;
    all->bytes += d->bytes;
    while (!atomic_compare_exchange_weak(&all->newest, &m->older, m))
        continue;
    *d = (draft){0};
}

static void free_chain(struct memo *m)
{
    for (struct memo *older; m; m = older) {
        older = m->older;
        free_chain(m->parts);
        free(m);
    }
}

void draft_discard(draft *d)
{
    free_chain(d->first);
    *d = (draft){0};
}

void memos_clear(memos *all)
{
    free_chain(all->newest);
    *all = (memos){0};
}
