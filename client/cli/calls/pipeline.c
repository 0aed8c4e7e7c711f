#include "client/cli/calls/pipeline.h"

#include <math.h>

#include "core/error.h"

void pipeline_add_failure(pipeline *p, const td_error *failure)
{
    p->waiting[p->begun % PIPELINE_DEPTH] = (td_completion){p->begun, NULL, *failure};
    p->begun++;
}

void pipeline_submit(pipeline *p, const td_graph *graph)
{
    td_error failure;
    if (td_stream_submit(p->stream, graph, p->begun, &failure) == TD_OK)
        p->begun++;
    else
        pipeline_add_failure(p, &failure);
}

static td_completion *oldest_if_done(pipeline *p)
{
    td_completion *oldest = &p->waiting[p->finished % PIPELINE_DEPTH];
    return oldest->reply || oldest->error.code != TD_OK ? oldest : NULL;
}

td_code pipeline_advance(pipeline *p, double seconds, td_error *error)
{
    td_completion done;
    seconds = oldest_if_done(p) ? 0 : seconds;
    while (td_stream_next(p->stream, seconds, &done)) {
        p->waiting[done.id % PIPELINE_DEPTH] = done;
        seconds = 0;
    }
    for (td_completion *oldest; (oldest = oldest_if_done(p)); p->finished++) {
        const td_code code = p->finish(p->context, oldest, error);
        td_reply_free(oldest->reply);
        *oldest = (td_completion){0};
        TD_TRY(code);
    }
    return TD_OK;
}

td_code pipeline_drain(pipeline *p, uint64_t most, td_error *error)
{
    while (p->begun - p->finished > most)
        TD_TRY(pipeline_advance(p, INFINITY, error));
    return TD_OK;
}

void pipeline_close(pipeline *p)
{
    td_stream_close(p->stream);
    for (int i = 0; i < PIPELINE_DEPTH; i++)
        td_reply_free(p->waiting[i].reply);
    *p = (pipeline){0};
}
