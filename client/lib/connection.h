/* The client's channels, and what every call on them needs. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include <tensord/client.h>

#include "client/lib/blocks.h"
#include "proto/channel.h"

/* Which of several daemons a call goes to. Resident tensors are on the first that answers. */
typedef enum td_route { TD_TO_ANY, TD_TO_HOME, TD_ROUTES } td_route;

/* The largest request that gRPC is asked to keep for its own retries. */
enum { TD_RETRIED_BYTES = 64 << 10 };

/* Read-only after td_client_open, but for what is atomic and what the lock guards. */
struct td_client {
    grpc_channel *channels[TD_ROUTES]; /* one and the same for a unix socket */
    grpc_channel *retrying;            /* to any daemon, for unary calls; may be NULL */
    char *authorization;               /* may be NULL */
    double timeout_seconds, retry_seconds;
    bool uses_tls;
    atomic_bool was_answered;
    td_blocks *blocks;

    pthread_mutex_t lock;
    struct td_kept_stream *kept_streams;

    char address[];
};

/* For a call that starts now, on td_now_ns's clock; INT64_MAX for none. */
int64_t td_client_deadline(const td_client *client);

gpr_timespec td_grpc_time(int64_t ns);

static inline void td_client_note_answer(td_client *client)
{
    if (!client->was_answered)
        client->was_answered = true;
}

typedef struct td_headers {
    size_t count;
    grpc_metadata at[2];
} td_headers;

/* For a call that begins with this message. */
td_headers td_client_headers(const td_client *client, grpc_byte_buffer *message);
void td_headers_clear(td_headers *headers);

/* Writes the error for a call's status, and returns its code. */
td_code td_client_explain(const td_client *client, td_code code, bool was_lost, grpc_slice details,
                          td_error *error);
