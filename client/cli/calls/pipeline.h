/* Many calls in flight on one stream, finished in the order in which they began. */
#pragma once

#include <tensord/client.h>

enum { PIPELINE_DEPTH = 16 };

/* The completion's id counts calls from 0. A failure ends the pipeline's work. */
typedef td_code finish_fn(void *context, const td_completion *completion, td_error *error);

typedef struct pipeline {
    finish_fn *finish;
    void *context;

    td_stream *stream;
    uint64_t begun, finished;
    td_completion waiting[PIPELINE_DEPTH]; /* for those before them */
} pipeline;

/* Both need fewer than PIPELINE_DEPTH calls unfinished. The second stands for a call that failed
 * before it could be sent. */
void pipeline_submit(pipeline *p, const td_graph *graph);
void pipeline_add_failure(pipeline *p, const td_error *failure);

/* Finishes what is done, after waiting up to `seconds` for some call to be. */
td_code pipeline_advance(pipeline *p, double seconds, td_error *error);

/* Waits until at most so many calls are unfinished. */
td_code pipeline_drain(pipeline *p, uint64_t most, td_error *error);

/* Cancels the rest, whose data may be freed afterwards. */
void pipeline_close(pipeline *p);
