#include "daemon/caller.h"

#include <stdlib.h>
#include <sys/socket.h>

td_identity td_identity_of_peer(int socket)
{
    struct ucred credentials;
    socklen_t length = sizeof credentials;
    const bool known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &length) == 0 &&
                       credentials.uid != (uid_t)-1;
    return known ? (td_identity){TD_LOCAL_USER, credentials.uid} : (td_identity){TD_ANONYMOUS};
}

td_caller *td_caller_create(td_identity identity)
{
    td_caller *caller = malloc(sizeof *caller);
    if (caller)
        *caller = (td_caller){identity, 1, .last_message = -1};
    return caller;
}

td_caller *td_caller_retain(td_caller *caller)
{
    if (caller)
        caller->references++;
    return caller;
}

void td_caller_release(td_caller *caller)
{
    if (caller && --caller->references == 0)
        free(caller);
}
