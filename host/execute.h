/* Runs a plan on tensors in host memory, whatever memory its device uses. */
#pragma once

#include "host/module.h"

enum { TD_MOST_OPERANDS = 1024 }; /* of a model: its inputs and outputs together */

/* A run's operands are numbered through its inputs and on through its outputs. */
static inline const td_spec *td_run_spec(const td_run *run, int operand)
{
    return operand < run->input_count ? &run->input_specs[operand]
                                      : &run->output_specs[operand - run->input_count];
}

/* A run with nothing but the job's counts and specs. */
static inline td_run td_run_of(const td_job *job)
{
    return (td_run){sizeof(td_run), .input_count = job->input_count,
                    .output_count = job->output_count, job->inputs, job->outputs};
}

/* `on_device` tells the operands that are device buffers already, and may be NULL if none is. */
td_code td_execute_run(const td_module *module, int device, const td_plan *plan, const td_run *run,
                       const bool *on_device, td_error *error);

/* The same for an op whose operands are all in host memory. */
typedef struct td_execution {
    const td_module *module;
    int device;
    const td_job *job;
    const td_plan *plan;
    td_operand inputs[TD_MAX_OPERANDS], outputs[TD_MAX_OPERANDS];
    const int *cancel;
} td_execution;

td_code td_execute_plan(const td_execution *execution, td_error *error);
