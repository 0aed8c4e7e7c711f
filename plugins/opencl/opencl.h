/* What the two halves of the OpenCL driver share. */
#pragma once

#include <pthread.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "plugins/gpu/driver.h"

struct gpu_driver {
    cl_platform_id platform;
    cl_device_id device;

    /* Made on first use, since a context takes memory on a device that may never get work. */
    pthread_mutex_t starting;
    cl_context context;
    cl_command_queue queue;
    cl_mem placeholder; /* for operands that a launch does not have */

    cl_event events[32]; /* the worker's, of commands whose outcome is not known yet */
    cl_uint event_count;
};
