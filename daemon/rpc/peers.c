#include "daemon/rpc/peers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "core/error.h"

typedef struct peer {
    int fd;
    ino_t inode; /* gRPC does not say when it closes a socket; this shows that it has */
    td_caller *caller;
    UT_hash_handle hh;
} peer;

struct td_peers {
    int64_t most;
    pthread_mutex_t lock;
    peer *by_fd;
    int next_fd;
};

td_peers *td_peers_create(int64_t most)
{
    td_peers *peers = malloc(sizeof *peers);
    if (peers)
        *peers = (td_peers){most, PTHREAD_MUTEX_INITIALIZER};
    return peers;
}

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void free_peer(peer *gone)
{
    if (gone)
        td_caller_release(gone->caller);
    free(gone);
}

static void forget(td_peers *peers, bool only_closed)
{
    peer *each, *next;
    HASH_ITER(hh, peers->by_fd, each, next) {
        if (!only_closed || inode_of(each->fd) != each->inode) {
            HASH_DEL(peers->by_fd, each);
            free_peer(each);
        }
    }
}

void td_peers_destroy(td_peers *peers)
{
    if (peers)
        forget(peers, false);
    free(peers);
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

static td_code add(td_peers *peers, int *fd, td_error *error)
{
    if (HASH_COUNT(peers->by_fd) >= peers->most)
        forget(peers, true);
    if (HASH_COUNT(peers->by_fd) >= peers->most)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "%" PRId64 " are open, which is all that max-connections allows",
                       peers->most);

    renumber(peers, fd);
    peer *added = malloc(sizeof *added), *replaced = NULL;
    if (!added)
        return td_out_of_memory(error);
    *added = (peer){*fd, inode_of(*fd), td_caller_create(td_identity_of_peer(*fd))};
    if (added->caller)
        HASH_REPLACE_INT(peers->by_fd, fd, added, replaced);
    free_peer(replaced);
    if (added->hh.tbl)
        return TD_OK;
    free_peer(added);
    return td_out_of_memory(error);
}

td_code td_peers_add(td_peers *peers, int *fd, td_error *error)
{
    pthread_mutex_lock(&peers->lock);
    const td_code code = add(peers, fd, error);
    pthread_mutex_unlock(&peers->lock);
    if (code != TD_OK)
        close(*fd);
    return code;
}

td_caller *td_peers_caller(td_peers *peers, int fd)
{
    peer *found;
    pthread_mutex_lock(&peers->lock);
    HASH_FIND_INT(peers->by_fd, &fd, found);
    td_caller *caller = td_caller_retain(found ? found->caller : NULL);
    pthread_mutex_unlock(&peers->lock);
    return caller;
}
