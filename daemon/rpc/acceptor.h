/* Accepts the connections of one listening socket, on the loop. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include <tensord/status.h>

/* Takes a connected socket, and closes it on failure. */
typedef td_code td_adopt_fn(void *owner, int fd, td_error *error);

typedef struct td_acceptor {
    const char *address; /* NULL unless it is open */
    int fd;
    td_adopt_fn *adopt;
    void *owner;

    uv_poll_t readable;
    uv_timer_t pause;
    uint64_t accepted;
    bool refusing; /* so that a flood is logged once */
} td_acceptor;

/* Takes an acceptor with its first four members set. */
td_code td_acceptor_start(td_acceptor *acceptor, uv_loop_t *loop, td_error *error);

/* It must stay where it is until the loop has run again. Takes a zeroed one too. */
void td_acceptor_stop(td_acceptor *acceptor);
