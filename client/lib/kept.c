#include "client/lib/kept.h"

#include <utlist.h>

typedef struct td_kept_stream {
    td_stream *stream;
    struct td_kept_stream *next;
} kept_stream;

static kept_stream *take(td_client *client)
{
    pthread_mutex_lock(&client->lock);
    kept_stream *kept = client->kept_streams;
    if (kept)
        client->kept_streams = kept->next;
    pthread_mutex_unlock(&client->lock);
    return kept;
}

static void keep(td_client *client, kept_stream *kept)
{
    pthread_mutex_lock(&client->lock);
    LL_PREPEND(client->kept_streams, kept);
    pthread_mutex_unlock(&client->lock);
}

td_code td_run_on_stream(td_client *client, td_errand *errand, td_reply **reply, td_error *error)
{
    kept_stream *kept = take(client);
    if (!kept) {
        kept = malloc(sizeof *kept);
        if (!kept || td_stream_open(client, &kept->stream, NULL) != TD_OK) {
            free(kept);
            return td_out_of_memory(error);
        }
    }
    const td_completion completion = td_stream_run(kept->stream, errand);
    keep(client, kept);
    if (!completion.reply)
        return td_fail(error, completion.error.code, "%s", completion.error.message);
    *reply = completion.reply;
    return TD_OK;
}

void td_close_kept_streams(td_client *client)
{
    for (kept_stream *kept; (kept = take(client)); free(kept))
        td_stream_close(kept->stream);
}
