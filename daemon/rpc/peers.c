#include "daemon/rpc/peers.h"

#include <fcntl.h>
#include <grpc/support/alloc.h>
#include <inttypes.h>
#include <netdb.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "core/error.h"
#include "core/parse.h"
#include "host/log.h"

/* A proxy's connection carries many identities. */
typedef struct seat {
    td_caller *caller; /* whose identity is the key */
    UT_hash_handle hh;
} seat;

typedef struct peer {
    intptr_t key; /* its descriptor, or the address of the TLS context that it holds */
    ino_t inode;  /* gRPC does not say when it closes a socket; this shows that it has */
    td_origin origin;
    seat *seats;
    UT_hash_handle hh;
} peer;

struct td_peers {
    int64_t most;
    td_access *access;
    pthread_mutex_t lock;
    peer *adopted;
    peer *accepted; /* by gRPC, on TLS ports; they are only counted */
    peer *secured;  /* the same as calls know them, which shows no closing: the oldest make way */
    int next_fd;
    int64_t next_complaint_ns;
};

td_peers *td_peers_create(int64_t most, td_access *access)
{
    td_peers *peers = malloc(sizeof *peers);
    if (peers)
        *peers = (td_peers){most, access, PTHREAD_MUTEX_INITIALIZER};
    return peers;
}

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void forget(peer **table, peer *gone)
{
    HASH_DEL(*table, gone);
    seat *each = gone->seats;
    HASH_CLEAR(hh, gone->seats);
    for (seat *next; each; each = next) {
        next = each->hh.next;
        td_caller_release(each->caller);
        free(each);
    }
    grpc_auth_context_release(gone->origin.tls);
    free(gone);
}

static void forget_all(peer **table, bool only_closed)
{
    peer *each, *next;
    HASH_ITER(hh, *table, each, next)
        if (!only_closed || inode_of((int)each->key) != each->inode)
            forget(table, each);
}

void td_peers_destroy(td_peers *peers)
{
    if (!peers)
        return;
    forget_all(&peers->adopted, false);
    forget_all(&peers->accepted, false);
    forget_all(&peers->secured, false);
    free(peers);
}

static peer *find(peer *table, intptr_t key)
{
    peer *found;
    HASH_FIND(hh, table, &key, sizeof key, found);
    return found;
}

/* NULL if out of memory. */
static peer *record(peer **table, const peer *model)
{
    peer *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    *added = *model;
    HASH_ADD(hh, *table, key, sizeof added->key, added);
    if (added->hh.tbl)
        return added;
    free(added);
    return NULL;
}

/* A call names its connection by descriptor alone. The lowest free one would be reused at once, and
 * a call still in the queue could be taken for the next client's, so numbers go round instead. */
static void renumber(td_peers *peers, int *fd)
{
    enum { ROUND = 4096 };
    const int moved = fcntl(*fd, F_DUPFD_CLOEXEC, peers->next_fd);
    peers->next_fd = moved < 0 || moved > peers->most + ROUND ? 0 : moved + 1;
    if (moved >= 0) {
        close(*fd);
        *fd = moved;
    }
}

static td_code add(peer **table, int64_t most, int fd, td_origin origin, td_error *error)
{
    peer *closed = find(*table, fd);
    if (closed)
        forget(table, closed);
    if (HASH_COUNT(*table) >= most)
        forget_all(table, true);
    if (HASH_COUNT(*table) >= most)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "%" PRId64 " are open, which is all that max-connections allows", most);
    return record(table, &(peer){fd, inode_of(fd), origin}) ? TD_OK : td_out_of_memory(error);
}

td_code td_peers_add(td_peers *peers, int *fd, td_error *error)
{
    pthread_mutex_lock(&peers->lock);
    renumber(peers, fd);
    const td_code code = add(&peers->adopted, peers->most, *fd, td_origin_of_socket(*fd), error);
    if (code != TD_OK) {
        peers->next_fd = *fd; /* or a flood of refusals would take the numbers round */
        close(*fd);
    }
    pthread_mutex_unlock(&peers->lock);
    return code;
}

td_code td_peers_count_secured(td_peers *peers, int fd, td_error *error)
{
    pthread_mutex_lock(&peers->lock);
    const td_code code = add(&peers->accepted, peers->most, fd, (td_origin){TD_STRANGER}, error);
    pthread_mutex_unlock(&peers->lock);
    return code;
}

/* A connection's calls share its TLS context. While that is held, no other can have its address. */
static peer *secured_peer(td_peers *peers, grpc_call *call)
{
    grpc_auth_context *tls = grpc_call_auth_context(call);
    peer *found = tls ? find(peers->secured, (intptr_t)tls) : NULL;
    if (tls && !found && td_is_tls(tls)) {
        if (HASH_COUNT(peers->secured) >= peers->most)
            forget(&peers->secured, peers->secured);
        found = record(&peers->secured, &(peer){(intptr_t)tls, 0, {TD_STRANGER, tls}});
        if (found)
            return found;
    }
    grpc_auth_context_release(tls);
    return found;
}

/* NULL if out of memory. */
static td_caller *caller_for(peer *on, td_identity identity)
{
    seat *taken;
    HASH_FIND(hh, on->seats, &identity, sizeof identity, taken);
    if (taken)
        return td_caller_retain(taken->caller);
    td_caller *caller = td_caller_create(identity);
    taken = caller ? calloc(1, sizeof *taken) : NULL;
    if (taken)
        HASH_ADD_KEYPTR(hh, on->seats, &caller->identity, sizeof identity, taken);
    if (taken && taken->hh.tbl)
        taken->caller = td_caller_retain(caller);
    else
        free(taken);
    return caller;
}

/* No more than once a second, so that no stranger can fill the log. */
static void complain(td_peers *peers, const char *address, int fd, const td_error *refusal)
{
    if (td_now_ns() < peers->next_complaint_ns)
        return;
    peers->next_complaint_ns = td_now_ns() + 1000000000;
    struct sockaddr_storage from = {0};
    socklen_t length = sizeof from;
    char host[NI_MAXHOST];
    if (getpeername(fd, (struct sockaddr *)&from, &length) == 0 &&
        getnameinfo((struct sockaddr *)&from, length, host, sizeof host, NULL, 0, NI_NUMERICHOST) ==
            0)
        address = host;
    td_log_event(TD_LOG_WARNING, "call-refused", address, "refused a call from %s: %s", address,
                 refusal->message);
}

static td_code admit(td_peers *peers, grpc_call *call, const char *address,
                     const grpc_metadata_array *metadata, bool is_public, td_pass *pass,
                     td_caller **caller, td_error *error)
{
    int64_t fd = -1;
    const bool is_adopted = strncmp(address, "fd:", 3) == 0 && td_parse_integer(address + 3, &fd);
    peer *on = is_adopted ? find(peers->adopted, fd) : secured_peer(peers, call);
    if (!on)
        return td_fail(error, TD_UNAVAILABLE, "the call's connection is not known (gRPC core %s)",
                       grpc_version_string());
    const unsigned edition = peers->access->edition;
    *pass = (td_pass){TD_STRANGER};
    if (td_access_check(peers->access, &on->origin, metadata, &pass->grant, error) != TD_OK) {
        if (!is_public) {
            complain(peers, address, (int)fd, error);
            return error->code;
        }
        *pass = (td_pass){TD_STRANGER, .is_stranger = true};
    }
    pass->edition = pass->grant.identity.kind >= TD_CERTIFICATE_HOLDER ? edition : 0;
    *caller = caller_for(on, pass->grant.identity);
    return *caller ? TD_OK : td_out_of_memory(error);
}

td_code td_peers_admit(td_peers *peers, grpc_call *call, const grpc_metadata_array *metadata,
                       bool is_public, td_pass *pass, td_caller **caller, td_error *error)
{
    char *address = grpc_call_get_peer(call);
    pthread_mutex_lock(&peers->lock);
    const td_code code = admit(peers, call, address, metadata, is_public, pass, caller, error);
    pthread_mutex_unlock(&peers->lock);
    gpr_free(address);
    return code;
}

bool td_pass_is_current(const td_pass *pass, const td_peers *peers)
{
    return pass->edition == 0 ||
           (pass->edition == peers->access->edition && pass->grant.expires > time(NULL));
}
