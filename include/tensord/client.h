/* libtensord: calls to a tensord daemon. Link with `pkg-config --libs tensord`.
 *
 * Calls block. Any number of threads may share a client, and their calls overlap. The library does
 * not log, and keeps no pointer that it is given beyond the call. */
#ifndef TENSORD_CLIENT_H
#define TENSORD_CLIENT_H

#include <tensord/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct td_client td_client;

typedef struct td_client_options {
    /* unix:PATH or HOST:PORT. NULL means $TENSORD_SERVER, or else the default socket. */
    const char *server;

    /* The deadline of each call; 0 for none. */
    double timeout_seconds;
} td_client_options;

/* Connects on the first call, and again whenever it must. A call that cannot reach the daemon fails
 * with TD_UNAVAILABLE. `options` may be NULL. The caller owns *client. */
TD_API td_code td_client_open(const td_client_options *options, td_client **client,
                              td_error *error);

/* After its last call has returned. Takes NULL too. Replies stay valid. */
TD_API void td_client_close(td_client *client);

typedef struct td_output {
    const char *name; /* "" if it has none */
    td_tensor tensor;
} td_output;

typedef struct td_step_report {
    const char *backend, *device;
    int64_t compute_ns;
} td_step_report;

typedef struct td_verdict {
    size_t step;
    const char *backend, *device;
    bool accepted;
    const char *reason;       /* if it declines */
    double estimated_seconds; /* on one thread, if it accepts */
} td_verdict;

/* One device of a backend, or a plugin that could not be loaded. */
typedef struct td_backend_info {
    const char *name, *device, *description;
    bool available;
    const char *problem; /* if it is not available */
} td_backend_info;

/* What a call gives; lists that it does not give are empty. The reply owns all that it points to,
 * and the caller owns the reply. Only the library makes one, so members can be added. */
typedef struct td_reply {
    td_output *outputs;
    size_t output_count;
    td_step_report *steps;
    size_t step_count;
    td_verdict *verdicts;
    size_t verdict_count;
    td_backend_info *backends;
    size_t backend_count;
} td_reply;

/* Takes NULL too. */
TD_API void td_reply_free(td_reply *reply);

/* Gives outputs and steps. */
TD_API td_code td_client_execute(td_client *client, const td_graph *graph, td_reply **reply,
                                 td_error *error);

/* Gives outputs without data, and verdicts. Inputs need no data, and none is sent. */
TD_API td_code td_client_validate(td_client *client, const td_graph *graph, td_reply **reply,
                                  td_error *error);

/* Gives backends. */
TD_API td_code td_client_list_backends(td_client *client, td_reply **reply, td_error *error);

#ifdef __cplusplus
}
#endif

#endif
