/* Work that is split over the processors. */
#pragma once

#include <stdint.h>

typedef void task_fn(void *context, int64_t index);

/* Runs the task for each index below `count`, in any order. One task needs no thread. */
void parallel_for(int64_t count, task_fn *task, void *context);
