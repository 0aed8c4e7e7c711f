/* Most tiles of a tensor have the same shape, and planning one costs as much as computing it. So
 * the kernel calls that the first of them makes are recorded, and replayed for the rest. */
#pragma once

#include "plugins/cpu/worker.h"

/* Does the work and returns true if there is a tape of it. Otherwise the caller does it, with
 * nothing but tape_call and scratch, and then calls tape_finish. Work with equal keys must make the
 * same calls, relative to its source and its target. */
bool tape_replay(worker *w, memo_key key, const char *source, char *target);
void tape_finish(worker *w);

/* Calls a kernel once for each turn of a loop, and records that if a tape is being made. */
void tape_call(worker *w, fold_kernel *kernel, const fold_job *job, loop around, const char *source,
               char *target);

/* Memory for what a job points to, which lasts as long as the job can be replayed. */
void *tape_constant(worker *w, int64_t bytes);
