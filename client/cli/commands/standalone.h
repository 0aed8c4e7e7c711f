/* A private daemon for one command. It exits when tensorctl does, however that happens. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include <tensord/status.h>

typedef struct standalone {
    pid_t pid;
    int lifeline; /* the daemon leaves when this closes */
    char address[PATH_MAX];
} standalone;

/* Returns once the daemon listens. `models` is a folder, or NULL. Call it before any client is
 * open. Stop it even if this fails. */
td_code standalone_start(standalone *daemon, const char *models, td_error *error);

/* Takes a zeroed one too. */
void standalone_stop(standalone *daemon);
