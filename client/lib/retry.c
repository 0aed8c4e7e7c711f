#include "client/lib/retry.h"

enum { MILLISECOND = 1000000, FIRST_PAUSE_MS = 5, MOST_DOUBLINGS = 6 };

/* A mistyped address should fail soon, and a unix socket that systemd holds is never gone. */
static double patience_seconds(const td_client *client)
{
    if (client->retry_seconds != 0)
        return client->retry_seconds;
    return client->was_answered ? 5 : td_unix_path(client->address) ? 0.05 : 1;
}

bool td_retry_allows(td_retry *retry, td_client *client)
{
    const int64_t now = td_now_ns();
    const double patience = patience_seconds(client);
    if (retry->failures == 0)
        retry->give_up_ns = patience > 0 ? now + (int64_t)(patience * 1e9) : now;
    if (now >= retry->give_up_ns) {
        client->was_answered = false; /* so that the calls behind it do not each wait as long */
        return false;
    }
    /* A proxy takes connections even while it has no daemon. */
    const int64_t pause = (int64_t)FIRST_PAUSE_MS * MILLISECOND
                          << td_min(retry->failures++, MOST_DOUBLINGS);
    retry->next_ns = td_min(now + pause, retry->give_up_ns);
    return retry->next_ns < retry->deadline_ns;
}

/* gRPC connects only while some thread polls, so this must not simply sleep. */
bool td_retry_wait(const td_retry *retry, grpc_channel *channel, int64_t until_ns)
{
    const int64_t last_ns = td_min(retry->give_up_ns, retry->deadline_ns);
    grpc_completion_queue *queue = grpc_completion_queue_create_for_pluck(NULL);
    bool is_due, has_polled = false;
    for (;; has_polled = true) {
        const grpc_connectivity_state state = grpc_channel_check_connectivity_state(channel, true);
        const int64_t due_ns = state == GRPC_CHANNEL_READY ? retry->next_ns : last_ns;
        const int64_t now = td_now_ns();
        is_due = now >= due_ns;
        if (is_due || (now >= until_ns && has_polled))
            break;
        grpc_channel_watch_connectivity_state(
            channel, state, td_grpc_time(td_min(due_ns, td_max(until_ns, now + MILLISECOND))),
            queue, queue);
        grpc_completion_queue_pluck(queue, queue, td_grpc_time(INT64_MAX), NULL);
    }
    grpc_completion_queue_destroy(queue);
    return is_due;
}

/* The last three are what a proxy's reset becomes, and a call that meets a daemon's shutdown. */
bool td_call_was_lost(grpc_status_code status, const grpc_metadata_array *trailers)
{
    return (status == GRPC_STATUS_UNAVAILABLE || status == GRPC_STATUS_CANCELLED ||
            status == GRPC_STATUS_INTERNAL || status == GRPC_STATUS_UNKNOWN) &&
           !td_find_metadata(trailers, TD_FINAL_KEY);
}
