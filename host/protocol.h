/* What the daemon and tensord-host say to each other. Both have one version.
 *
 * On its control socket the child sends a greeting, and is then given channels. A channel is a
 * socket and a desk, served by a thread of its own, and carries one call at a time: an order, and
 * then an answer. The child trusts the daemon. The daemon checks all that it reads. */
#pragma once

#include <sys/types.h>

#include "host/execute.h"

enum {
    TD_CONTROL_FD = 3,
    TD_MOST_GREETED = 16,
    TD_MOST_RIDERS = 32,           /* runs in one order */
    TD_DESK_BYTES = 4 << 20,       /* of which only those that are touched take memory */
    TD_DESK_OUTPUT_BYTES = 1 << 18 /* a copy of less is quicker than asking for a place */
};

/* The child's arguments. Settings follow as NAME=VALUE, `memory` among them. */
enum { TD_ARG_VERSION = 1, TD_ARG_PATH, TD_ARG_NAME, TD_ARG_THREADS, TD_ARG_LOG, TD_ARG_SETTINGS };

typedef struct td_greeting {
    td_error error; /* TD_OK if the plugin opened */
    int32_t device_count;
    td_device devices[TD_MOST_GREETED];
} td_greeting;

/* Where the child finds an operand. */
typedef struct td_spot {
    uint64_t mapping; /* 0 for the desk's bytes */
    uint64_t offset;
    bool on_device;
    td_device_buffer *buffer;
} td_spot;

/* One of an order's runs. Its operands follow those of the run before. */
typedef struct td_desk_run {
    td_plan *plan;
    int32_t input_count, output_count;
    double seconds; /* that it took: the child sets this if it succeeds */
} td_desk_run;

/* A channel's shared memory. */
typedef struct td_desk {
    int cancel;
    td_job job;
    td_desk_run runs[TD_MOST_RIDERS];

    /* For each operand. The child fills in both for a dynamic output that it put on the desk. */
    td_spec specs[TD_MOST_OPERANDS];
    td_spot spots[TD_MOST_OPERANDS];

    _Alignas(64) char bytes[TD_DESK_BYTES]; /* tensors that have no descriptor */
} td_desk;

typedef enum td_order_kind {
    TD_ORDER_MAP,      /* `bytes` of the descriptor, as spot.mapping */
    TD_ORDER_UNMAP,    /* spot.mapping */
    TD_ORDER_VALIDATE, /* the desk's job */
    TD_ORDER_PREPARE,  /* the desk's job, with `bytes` of a model in the descriptor */
    TD_ORDER_RELEASE_PLAN,
    TD_ORDER_RUN,     /* the desk's first run; the first `bytes` of the desk are taken */
    TD_ORDER_RUN_ALL, /* likewise `run_count` of them, whose outputs must fit on the desk */
    TD_ORDER_PLACED,  /* the spot for the output that an answer wanted */
    TD_ORDER_DENIED,  /* or none */
    TD_ORDER_ALLOCATE,
    TD_ORDER_RELEASE_BUFFER,
    TD_ORDER_UPLOAD,
    TD_ORDER_DOWNLOAD
} td_order_kind;

typedef struct td_order {
    td_order_kind kind;
    int32_t device;
    int32_t run_count;
    bool writable;
    void *handle; /* a device buffer, or a plan to release */
    td_spot spot;
    size_t bytes;
} td_order;

typedef struct td_answer {
    int32_t wanted_output; /* -1, unless the run goes on, and needs a place for the output `spec` */
    td_spec spec;
    void *handle;
    double seconds; /* estimated by validate */
    td_error error;
} td_answer;

/* One message, and a descriptor unless that is -1. False, with errno, on failure. */
bool td_send_message(int socket, const void *message, size_t bytes, int fd, int flags);

/* The child's: waits for one message. `fd` is -1 if none came with it. False at the end. */
bool td_receive_message(int socket, void *message, size_t bytes, int *fd);
