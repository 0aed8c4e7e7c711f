/* A job as a list of launches. */
#pragma once

#include "plugins/gpu/spread.h"

/* Where a launch finds an operand: in the run's tensor of that name, or among the states. */
typedef enum gpu_source { SOURCE_NONE, SOURCE_TENSOR, SOURCE_STATES } gpu_source;

typedef struct gpu_binding {
    gpu_source source;
    int states; /* which of the device's two blocks */
    int64_t offset, bytes;
} gpu_binding;

typedef struct gpu_launch_plan {
    gpu_spread spread;
    gpu_binding bindings[GPU_OPERANDS];
    bool starts_box;      /* a run waits before it, so that it sees a cancellation in time */
    gpu_block *arguments; /* the spread's, on the device */
} gpu_launch_plan;

struct td_plan {
    gpu_device *device;
    gpu_recipe recipe;
    gpu_program *programs[KERNEL_END];
    int64_t state_bytes[2];
    int64_t count, capacity;
    gpu_launch_plan *launches;
};

/* Accepts with an estimate, or declines. It touches no driver. */
td_code gpu_estimate(const gpu_device *device, const td_job *job, double *seconds, td_error *error);

/* Fills in the recipe and the launches. It touches no driver either. */
td_code gpu_plan_launches(td_plan *plan, const td_job *job, td_error *error);
