#include "host/guard.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

/* A signal handler can take no lock, so these stay where they are. */
static td_guard guards[TD_MOST_GUARDS];
static struct sigaction inherited;

static bool cover_with_zeros(const char *address)
{
    for (td_guard *guard = guards; guard < guards + TD_MOST_GUARDS; guard++) {
        char *start = guard->start, *end = guard->end;
        if (!start || address < start || address >= end || start != guard->start)
            continue;
        guard->tripped = true;
        return mmap(start, (size_t)(end - start), PROT_READ | PROT_WRITE,
                    MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    const int saved = errno;
    if (info->si_code <= 0 || !cover_with_zeros(info->si_addr)) {
        sigaction(number, &inherited, NULL);
        raise(number);
    }
    errno = saved;
}

void td_guards_install(void)
{
    const struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    struct sigaction before;
    if (sigaction(SIGBUS, &action, &before) == 0 && before.sa_sigaction != on_bus_error)
        inherited = before;
}

td_guard *td_guard_mapping(void *start, size_t bytes)
{
    for (td_guard *guard = guards; guard < guards + TD_MOST_GUARDS; guard++) {
        char *none = NULL;
        if (!guard->start && atomic_compare_exchange_strong(&guard->start, &none, start)) {
            guard->tripped = false;
            guard->end = (char *)start + bytes;
            return guard;
        }
    }
    return NULL;
}

void td_guard_release(td_guard *guard)
{
    guard->end = NULL;
    guard->start = NULL;
}
