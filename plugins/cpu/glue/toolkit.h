/* What every glue op is built from: both tables of kernels, and the prices of work. */
#pragma once

#include "core/util.h"
#include "plugins/cpu/glue/kernels.h"
#include "plugins/cpu/worker.h"

typedef struct toolkit {
    const kernels *core;
    const glue_kernels *glue;
} toolkit;

/* The time to stream a job's tensors through the outer caches. */
static inline double streaming_seconds(const td_job *job)
{
    double bytes = 0;
    for (int i = 0; i < job->input_count; i++)
        bytes += (double)td_spec_bytes(&job->inputs[i]);
    for (int i = 0; i < job->output_count; i++)
        bytes += (double)td_spec_bytes(&job->outputs[i]);
    return bytes * (bytes < 16e6 ? 12e-12 : 25e-12);
}

/* The time for `passes` simple loops over elements that are in the nearest cache. */
static inline double pass_seconds(toolkit tools, double passes, int64_t count, element type)
{
    return passes * 0.4e-9 * (double)count * size_of(type) / tools.core->vector_bytes;
}
