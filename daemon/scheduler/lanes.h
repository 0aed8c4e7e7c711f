/* Queues of waiting requests, each with threads that start on first need. Thread-safe. */
#pragma once

#include <pthread.h>

#include "daemon/settings.h"
#include "daemon/turns.h"

typedef struct td_request td_request;
typedef struct td_lanes td_lanes;

/* Starts zeroed. Under the lock of its td_lanes. */
typedef struct td_lane {
    td_lanes *all; /* from its first use */
    struct td_lane *next;
    td_turns waiting;
    int waiting_count;
    pthread_cond_t work_arrived;
    pthread_t *threads;
    int thread_count, idle_count;
} td_lane;

/* Starts zeroed, but for the first three. */
struct td_lanes {
    const td_settings *settings;
    void (*serve)(td_lane *lane, td_request *request); /* on one of the lane's threads */
    pthread_mutex_t lock;
    td_lane *used;
    int64_t waiting_count;
    bool stopping;
};

/* Finishes the request if it cannot wait, or one that it displaces. `most_threads` is the same
 * whenever a lane is joined. */
void td_lanes_join(td_lanes *lanes, td_lane *lane, int most_threads, td_request *request);

/* For one of the lane's threads: the request whose turn it is, if `is_wanted` says so under the
 * lock. Otherwise NULL. */
td_request *td_lane_take(td_lane *lane, bool (*is_wanted)(const td_request *request, void *context),
                         void *context);

bool td_lane_is_clear(td_lanes *lanes, const td_lane *lane);
int64_t td_lanes_waiting(td_lanes *lanes);

/* Marks the request as cancelled, and finishes it if it is waiting. */
void td_lanes_cancel(td_lanes *lanes, td_request *request);

/* Waits for the threads to end. No request may be waiting. */
void td_lanes_stop(td_lanes *lanes);
