/* A queue in which callers take turns, so that one's backlog delays another by one entry. Its owner
 * supplies the lock. */
#pragma once

#include "daemon/caller.h"

typedef struct td_turn {
    const td_caller *caller;
    struct td_turn *ahead, *behind; /* a ring of the caller's entries; NULL outside a queue */
    struct td_turn *prev, *next;    /* among the callers' first entries; NULL for any other */
} td_turn;

/* Starts zeroed. `first` is the entry whose turn it is, and its `next` that of the next caller. */
typedef struct td_turns {
    td_turn *first;
} td_turns;

void td_turns_join(td_turns *turns, td_turn *turn, const td_caller *caller);

/* If this was its caller's first entry, the caller goes to the back. */
void td_turns_leave(td_turns *turns, td_turn *turn);
