/* A load generator: sends one request again and again, and prints what it saw as JSON. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <tensord/status.h>

/* Set from the JSON object that is the program's argument, which needs only the first three. */
typedef struct load {
    const char *server;
    const char *request; /* a file with the message, which for libtensord is an ExecuteRequest */
    const char *reply; /* a file that gets the last message, or from libtensord its outputs' data */
    const char *client;         /* "raw", or libtensord's "inline", "default" or "shared" */
    const char *method;         /* raw only */
    int stream;                 /* whether all requests share one stream */
    int connections, in_flight; /* in_flight is for all connections together */
    double interval;            /* raw unary only: seconds from one request's start to the next */

    /* Replies are timed after the first `warm_up`, until both of the others are reached. */
    int warm_up, calls;
    double seconds;
} load;

typedef struct samples {
    size_t count, capacity;
    int64_t *ns;
} samples;

/* Thread-safe. */
typedef struct tally {
    const load *load;
    pthread_mutex_t lock;
    int64_t replies, start_ns, end_ns;
    bool enough;
    int64_t codes[TD_UNAUTHENTICATED + 1];
    size_t shortest_reply;
    samples total, compute;
} tally;

typedef struct outcome {
    td_code code;
    int64_t sent_ns, compute_ns;
    size_t reply_bytes;
} outcome;

/* Counts a reply that has just come. False once no more requests should be sent. */
bool tally_add(tally *t, outcome reply);

typedef struct bytes {
    void *data;
    size_t size;
} bytes;

/* Both exit on failure, as everything here does. */
bytes map_file(const char *path);
void append_to_file(const char *path, bytes content);

/* gRPC's C core with a message that is already serialized: the least a client can do, and the same
 * for every server. */
void run_raw(const load *l, tally *t);

/* libtensord, as a program would use it. */
void run_library(const load *l, tally *t);
