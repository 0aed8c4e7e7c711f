/* Work that is split over the processors. */
#pragma once

#include <stdint.h>

typedef void task_fn(void *context, int64_t index);

/* Runs the task for each index below `count`, in any order. One task needs no thread. */
void parallel_for(int64_t count, task_fn *task, void *context);

/* The same, but what a task does after await_turn follows all of the tasks before it. Each must
 * call that once. */
typedef struct turn turn;
typedef void turn_fn(void *context, int64_t index, turn *mine);
void parallel_in_turns(int64_t count, turn_fn *task, void *context);
void await_turn(turn *mine);
