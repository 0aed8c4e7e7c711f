/* libtensord: calls to a tensord daemon. Link with `pkg-config --libs tensord`.
 *
 * td_client calls block. Any number of threads may share a client, and their calls overlap. A
 * td_stream has many requests in flight from one thread. Tensors may have any size: the library
 * sends each in a message, in chunks or through shared memory, whichever is fastest. It does not
 * log, and keeps no pointer that it is given beyond the call, except where td_stream_submit says.
 */
#ifndef TENSORD_CLIENT_H
#define TENSORD_CLIENT_H

#include <tensord/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct td_client td_client;

/* Text that is NULL, and a switch that is false, is taken from the variable named beside it. */
typedef struct td_client_options {
    /* unix:PATH, HOST:PORT, or several HOST:PORT with commas between. NULL means $TENSORD_SERVER,
     * or else the default socket. Calls are spread over a list, and over the addresses of a DNS
     * name; those that use resident tensors all go to the first that answers. */
    const char *server;

    /* The deadline of each call, and of each request on a stream; 0 for none. */
    double timeout_seconds;

    /* Sends every byte through the socket, even to a local daemon. */
    bool inline_only;

    /* How long a call that stores and removes nothing is tried again while no daemon answers.
     * 0 means $TENSORD_RETRY_SECONDS, or else 5 once a daemon has answered; before that, 1 for
     * HOST:PORT and 0.05 for a unix socket. Negative means never. */
    double retry_seconds;

    /* The rest is for HOST:PORT; on a unix socket a caller is known by its user. The first five
     * each turn TLS on. Files are PEM, and are read by td_client_open. */
    bool tls;             /* $TENSORD_TLS=1 */
    const char *tls_ca;   /* $TENSORD_TLS_CA: authorities to trust, in place of the system's */
    const char *tls_cert; /* $TENSORD_TLS_CERT: the client's certificate chain */
    const char *tls_key;  /* $TENSORD_TLS_KEY: its private key */
    const char
        *tls_name; /* $TENSORD_TLS_NAME: in the daemon's certificate, if not the first HOST */

    const char *token;      /* $TENSORD_TOKEN: a bearer token */
    const char *token_file; /* $TENSORD_TOKEN_FILE: a file that holds nothing else */
    bool allow_plaintext;   /* $TENSORD_ALLOW_PLAINTEXT=1: sends it beyond loopback without TLS */
} td_client_options;

/* Connects on the first call, and again whenever it must. A call that cannot reach the daemon fails
 * with TD_UNAVAILABLE. `options` may be NULL. The caller owns *client. */
TD_API td_code td_client_open(const td_client_options *options, td_client **client,
                              td_error *error);

/* After its last call has returned and its streams are closed. Takes NULL too. Replies stay valid,
 * but memory from td_client_allocate and td_client_map_file does not. */
TD_API void td_client_close(td_client *client);

typedef struct td_output {
    const char *name;     /* "" if it has none */
    td_tensor tensor;     /* if it had a destination, `data` is that destination's */
    const char *resident; /* the name that it was stored under, else NULL */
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
    double estimated_seconds; /* if it accepts */
    bool measured;            /* that is the time of recent runs, not a guess for one thread */
} td_verdict;

/* One device of a backend, or a plugin that could not be loaded. */
typedef struct td_backend_info {
    const char *name, *device, *description;
    bool available;
    const char *problem; /* if it is not available */
    bool isolated;       /* it runs in a child process */
    int64_t restarts;    /* of that process */
    const char *kind;    /* "cpu", "gpu", or "emulated": a GPU in software, which auto never uses */
} td_backend_info;

typedef struct td_resident_info {
    const char *name;
    td_spec spec;
    double ttl_seconds; /* that are left; 0 if it does not expire */
} td_resident_info;

typedef struct td_backend_health {
    const char *name;
    const char *state;   /* "not started", "starting", "ready" or "failed" */
    const char *problem; /* the last, or "" */
    int64_t restarts;
} td_backend_health;

/* Requests that are alike. The times are sums over the successful ones. */
typedef struct td_traffic {
    const char *op, *model, *backend;
    uint64_t requests, errors;
    double queue_seconds, compute_seconds;
} td_traffic;

/* Of the whole daemon, since it started. */
typedef struct td_status {
    const char *version;
    const char *caller; /* who the daemon takes this client for */
    double uptime_seconds;
    bool reload_failed;
    int64_t certificate_expires; /* in seconds since 1970; 0 without TLS */
    uint64_t refused_calls;      /* for their credentials */
    int64_t waiting_requests, resident_tensors;
    int64_t memory_limit, memory_used, store_bytes, process_bytes;
    td_backend_health *backends;
    size_t backend_count;
    td_traffic *traffic;
    size_t traffic_count;
} td_status;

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
    td_resident_info *residents;
    size_t resident_count;
    td_status *status;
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

/* Gives the status. */
TD_API td_code td_client_status(td_client *client, td_reply **reply, td_error *error);

/* Resident tensors. They live in the daemon's memory only, under names that are private to the
 * caller's identity. A name has 1 to TD_MAX_NAME letters, digits and characters of "_-./:". */

/* Replaces any tensor of that name, or fails and changes nothing. A ttl of 0 means for good. */
TD_API td_code td_client_put(td_client *client, const char *name, const td_tensor *tensor,
                             double ttl_seconds, td_error *error);

/* Gives one output. Only what the views select travels. */
TD_API td_code td_client_get(td_client *client, const char *name, td_views views, td_reply **reply,
                             td_error *error);

/* Gives residents, sorted by name. */
TD_API td_code td_client_list(td_client *client, td_reply **reply, td_error *error);

/* Requests that already use the tensor are not disturbed. */
TD_API td_code td_client_remove(td_client *client, const char *name, td_error *error);

/* Memory that a local daemon uses in place. An input or a destination that lies anywhere in it is
 * never copied. With any other daemon it is ordinary memory, so callers need not ask which they
 * have. If a request times out or its stream is closed, the daemon may still write to its
 * destinations for a moment. */

/* Whether the daemon is one that shares memory with this client. It may connect to find out. */
TD_API bool td_client_shares_memory(td_client *client);

/* Zero-filled, and aligned to a page. */
TD_API td_code td_client_allocate(td_client *client, size_t bytes, void **data, td_error *error);

/* Maps the whole of a regular file, read-only. The caller may close `fd` afterwards. */
TD_API td_code td_client_map_file(td_client *client, int fd, void **data, size_t *bytes,
                                  td_error *error);

/* Takes what either of those gave, once no request uses it, or NULL. */
TD_API void td_client_free(td_client *client, void *data);

/* Asynchronous requests. One thread at a time may use a stream, and a client may have many. */
typedef struct td_stream td_stream;

typedef struct td_completion {
    uint64_t id;     /* as submitted */
    td_reply *reply; /* outputs and steps, which the caller owns; NULL if the request failed */
    td_error error;  /* if it failed */
} td_completion;

/* Connects on the first request, and again whenever it must. The caller owns *stream. */
TD_API td_code td_stream_open(td_client *client, td_stream **stream, td_error *error);

/* Sends a request without waiting for its reply. It blocks only while the daemon holds the stream
 * back, or while earlier requests wait for a daemon. If it succeeds, the request completes exactly
 * once, whatever becomes of the connection. `id` is the caller's to choose. The graph may be reused
 * at once, but its tensors' data and its destinations' are borrowed until the request completes. */
TD_API td_code td_stream_submit(td_stream *stream, const td_graph *graph, uint64_t id,
                                td_error *error);

/* Gives a completed request; they come in any order. Waits up to `seconds`, which may be 0 or
 * INFINITY. False if there is none by then, and at once if none is pending. */
TD_API bool td_stream_next(td_stream *stream, double seconds, td_completion *completion);

/* Requests that have been submitted, and that td_stream_next has not yet given. */
TD_API size_t td_stream_pending(const td_stream *stream);

/* Cancels what is pending. Takes NULL too. */
TD_API void td_stream_close(td_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
