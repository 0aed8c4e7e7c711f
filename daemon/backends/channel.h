/* Calls to a child, each of which has a channel to itself. For this folder. */
#pragma once

#include "daemon/backends/child.h"

/* An output that the child writes somewhere other than its place. */
typedef struct td_return {
    char *to;
    const char *from;
    size_t bytes;
} td_return;

struct td_channel {
    td_child *child;
    int socket;
    td_desk *desk;
    bool is_prompt;   /* its last answer was worth lingering for */
    td_channel *next; /* while it is idle */

    /* Of the call. */
    unsigned life;
    const td_wait *wait;
    td_watch watch;
    int64_t sent_ns;
    size_t desk_used;
    int return_count, overflow_count;
    td_return returns[TD_MOST_OPERANDS];
    struct td_overflow {
        int fd;
        char *data;
        size_t bytes;
    } overflows[TD_MOST_OPERANDS]; /* for tensors without a descriptor that the desk can't hold */
};

/* Fails unless that life goes on. Until the channel is left, no other life begins. */
td_code td_channel_enter(td_child *child, unsigned life, const td_wait *wait, td_channel **channel,
                         td_error *error);

/* For TD_CLEANUP. Takes a pointer to NULL too. */
void td_channel_leave(td_channel **channel);

/* Sends an order, with a descriptor unless that is -1, and waits for the answer. Fails if the child
 * does, or reports a failure. */
td_code td_channel_call(td_channel *channel, const td_order *order, int fd, td_answer *answer,
                        td_error *error);

/* Its two halves. Between them, this waits for the answer for no more than a tick. */
td_code td_channel_send(td_channel *channel, const td_order *order, int fd, td_error *error);
bool td_channel_answers_soon(td_channel *channel);
td_code td_channel_receive(td_channel *channel, const td_order *order, td_answer *answer,
                           td_error *error);

/* Takes room that the desk has, and fills it unless `data` is NULL. */
td_spot td_channel_put(td_channel *channel, const void *data, size_t bytes);

/* Makes bytes at a place visible to the child, for reading or for writing. */
td_code td_channel_share(td_channel *channel, td_place place, size_t bytes, bool writable,
                         td_spot *spot, td_error *error);

/* After the call: brings to their places the outputs that were written elsewhere. */
void td_channel_collect(const td_channel *channel);

/* Likewise an output that lies on the desk, of the run whose operands start at `first`. */
td_code td_channel_fetch(const td_channel *channel, int first, const td_run *shapes, int output,
                         td_launch *launch, td_error *error);

/* Has an order carried out in the background, if that life lasts. Takes no lock of the child's. */
void td_order_soon(td_child *child, unsigned life, td_order order);

/* Call with the child's lock held, after the last caller of a life has left. */
void td_channels_close(td_child *child);
