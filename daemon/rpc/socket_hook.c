#include "daemon/rpc/socket_hook.h"

#include <grpc/support/sync.h>

#include "host/log.h"

/* GRPC_ARG_SOCKET_MUTATOR is public, but gRPC installs no header for what it points to. These
 * follow the layout in its src/core/lib/iomgr/socket_mutator.h. */
typedef struct new_socket {
    int fd;
    enum { FOR_A_CLIENT, FOR_LISTENING, ACCEPTED } use;
} new_socket;

typedef struct mutator_methods {
    void *obsolete;
    int (*compare)(void *a, void *b);
    void (*destroy)(void *mutator);
    bool (*mutate)(const new_socket *socket, void *mutator);
} mutator_methods;

/* gRPC may let go of it after the server has gone, so it is static and its count never ends. */
static struct {
    const mutator_methods *methods;
    gpr_refcount references;

    td_peers *peers;
    int listener;
    atomic_bool refusing; /* so that a flood is logged once */
} hook;

/* A failure here would stop the listener for good, so the handshake is made to fail instead. */
static bool on_socket(const new_socket *socket, void *unused)
{
    (void)unused;
    if (socket->use == FOR_LISTENING)
        hook.listener = socket->fd;
    if (socket->use != ACCEPTED)
        return true;
    td_error error;
    const bool is_refused = td_peers_count_secured(hook.peers, socket->fd, &error) != TD_OK;
    if (is_refused)
        shutdown(socket->fd, SHUT_RDWR);
    if (!atomic_exchange(&hook.refusing, is_refused) && is_refused)
        td_log_event(TD_LOG_WARNING, "connection-refused", "TLS", "refusing TLS connections: %s",
                     error.message);
    return true;
}

static void *share(void *mutator)
{
    return mutator;
}

static void keep(void *mutator)
{
    (void)mutator;
}

static int compare(void *a, void *b)
{
    return (a > b) - (a < b);
}

grpc_arg td_socket_hook(td_peers *peers)
{
    static const mutator_methods methods = {NULL, compare, keep, on_socket};
    static const grpc_arg_pointer_vtable ownership = {share, keep, compare};
    hook.methods = &methods;
    gpr_ref_init(&hook.references, 1);
    hook.peers = peers;
    return (grpc_arg){GRPC_ARG_POINTER, GRPC_ARG_SOCKET_MUTATOR, {.pointer = {&hook, &ownership}}};
}

int td_socket_hook_listener(void)
{
    return hook.listener;
}
