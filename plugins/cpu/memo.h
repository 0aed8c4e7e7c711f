/* What the runs of a plan work out once, and keep for each other and for later runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct memo_key {
    const void *owner;
    int64_t shape;
} memo_key;

/* Any thread may add to these while others read. Nothing is removed until they are cleared. */
typedef struct memos {
    struct memo *_Atomic newest;
    _Atomic int64_t bytes;
} memos;

/* The allocations of a memo that one thread is making. */
typedef struct draft {
    struct memo *first;
    int64_t bytes;
} draft;

/* Returns the first allocation of the draft that was published under this key, or NULL. */
const void *memo_find(const memos *all, memo_key key);

/* Aligned memory, or NULL if a plan may not keep that much. */
void *draft_allocate(draft *d, const memos *all, int64_t bytes);

/* Both leave the draft empty. */
void draft_publish(draft *d, memos *all, memo_key key);
void draft_discard(draft *d);

void memos_clear(memos *all);
