/* Queues launches. Both functions are the worker's, and return when the device is idle. */
#pragma once

#include "plugins/gpu/plan.h"

td_code gpu_run(const td_plan *plan, const td_run *run, td_error *error);

/* Launches a program with nothing to do, since some drivers compile only then. */
td_code gpu_warm_up(gpu_device *device, gpu_program *program, td_error *error);

/* On failure the block may still need releasing. */
td_code gpu_upload_arguments(gpu_device *device, const gpu_arguments *arguments, gpu_block **block,
                             td_error *error);
