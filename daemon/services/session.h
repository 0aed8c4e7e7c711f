/* A call that runs requests: it takes them in, waits for their memory and their chunks, and holds
 * the client back. All but the sending of replies runs on the poller. */
#pragma once

#include <pthread.h>

#include "daemon/services/exchange.h"

/* A call's state. */
typedef struct td_session {
    td_call *call;
    const td_dialect *dialect;
    td_exchange *exchanges; /* each until its reply has gone */
    int64_t count;
    td_exchange *arriving; /* the one that waits for memory or for chunks; nothing passes it */

    /* Where replies keep their order, lanes walk the list too. */
    pthread_mutex_t lock; /* guards changes to the list, `is_answered` and the next */
    td_exchange *first_unsent;

    bool awaits_memory, awaits_message;
    bool skips_chunks; /* since their request has failed */
    bool has_all, is_draining, has_ended;
} td_session;

/* The functions of a td_method. */
void td_session_received(td_call *call, td_message *message, const td_dialect *dialect);
void td_session_cancel(td_call *call);
void td_session_drain(td_call *call);
