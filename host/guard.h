/* Keeps a process alive when a file shrinks under its mapping. Thread-safe.
 *
 * Touching a page that is gone raises SIGBUS, on any thread and deep in any plugin. The handler
 * puts zeros in the mapping's place and notes that it did, so the work ends in its own time, and
 * its request fails afterwards. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { TD_MOST_GUARDS = 1 << 14 };

typedef struct td_guard {
    _Atomic(char *) start; /* NULL while the guard is free */
    _Atomic(char *) end;
    atomic_bool tripped;
} td_guard;

/* Call before the first mapping is guarded, and again if a library may have taken the signal. */
void td_guards_install(void);

/* NULL if all guards are in use. */
td_guard *td_guard_mapping(void *start, size_t bytes);

/* Before the mapping goes. */
void td_guard_release(td_guard *guard);
