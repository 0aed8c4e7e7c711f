/* Who is calling. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

/* What resident tensors and regions belong to. It has no padding, so it can be part of a key. */
typedef struct td_identity {
    enum { TD_ANONYMOUS, TD_LOCAL_USER, TD_CERTIFICATE_HOLDER, TD_TOKEN_HOLDER } kind;
    uid_t uid;                /* of a local user: the peer on a unix socket */
    unsigned char digest[24]; /* of a certificate's names, or of the name that a token has */
} td_identity;

td_identity td_identity_of_peer(int socket);

static inline bool td_same_identity(td_identity a, td_identity b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* What memory is held for. Small amounts are counted apart, so that they never wait for large. */
typedef enum td_purpose {
    TD_FOR_WORK,   /* the tensors of a request, until its reply has been read */
    TD_FOR_INTAKE, /* a message until its tensors have been copied out, and its description */
    TD_FOR_SMALL_WORK,
    TD_FOR_SMALL_INTAKE,
    TD_FOR_SCRATCH, /* of plugins */
    TD_FOR_STORE,
    TD_PURPOSES
} td_purpose;

/* One identity on one connection. Memory and turns are shared out among these, since one identity
 * often stands for many programs. It is counted, because what it holds can outlive the connection.
 */
typedef struct td_caller {
    td_identity identity;
    atomic_int references;

    int64_t held[TD_PURPOSES]; /* under the budget's lock */
    int slots;                 /* likewise */
    int64_t queued;            /* under the scheduler's lock */
    int64_t last_message;      /* the poller's: its size, or -1 */
} td_caller;

/* NULL if out of memory. */
td_caller *td_caller_create(td_identity identity);

/* Both take NULL too. */
td_caller *td_caller_retain(td_caller *caller);
void td_caller_release(td_caller *caller);
