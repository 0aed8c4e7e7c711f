/* Who is calling. */
#pragma once

#include <sys/types.h>

typedef struct td_identity {
    enum { TD_ANONYMOUS, TD_LOCAL_USER } kind;
    uid_t uid; /* of a local user: the peer on a unix socket */
} td_identity;
