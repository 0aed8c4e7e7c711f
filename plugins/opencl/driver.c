/* Programs, memory and launches through OpenCL 1.2. A gpu_program is a cl_kernel, and a gpu_block
 * a cl_mem. */
#include "core/error.h"
#include "plugins/gpu/kernels/arguments.h"
#include "plugins/opencl/opencl.h"

static td_code checked(cl_int status, const char *action, td_error *error)
{
    if (status == CL_SUCCESS)
        return TD_OK;
    const bool starved =
        status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
    return td_fail(error, starved ? TD_RESOURCE_EXHAUSTED : TD_UNAVAILABLE,
                   "OpenCL cannot %s: error %d%s", action, status,
                   starved ? ", out of memory" : "");
}

static void stop(gpu_driver *driver)
{
    if (driver->placeholder)
        clReleaseMemObject(driver->placeholder);
    if (driver->queue)
        clReleaseCommandQueue(driver->queue);
    if (driver->context)
        clReleaseContext(driver->context);
    driver->placeholder = NULL;
    driver->queue = NULL;
    driver->context = NULL;
}

static cl_int start(gpu_driver *driver)
{
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)driver->platform, 0};
    cl_int status;
    driver->context = clCreateContext(properties, 1, &driver->device, NULL, NULL, &status);
    if (status == CL_SUCCESS)
        driver->queue = clCreateCommandQueue(driver->context, driver->device, 0, &status);
    if (status == CL_SUCCESS)
        driver->placeholder = clCreateBuffer(driver->context, CL_MEM_READ_WRITE, 8, NULL, &status);
    if (status != CL_SUCCESS)
        stop(driver);
    return status;
}

void gpu_close(gpu_driver *driver)
{
    stop(driver);
    free(driver);
}

td_code gpu_enter(gpu_driver *driver, gpu_role role, td_error *error)
{
    (void)role;
    pthread_mutex_lock(&driver->starting);
    const cl_int status = driver->context ? CL_SUCCESS : start(driver);
    pthread_mutex_unlock(&driver->starting);
    return checked(status, "start the device", error);
}

void gpu_leave(gpu_driver *driver)
{
    (void)driver;
}

static td_code report_build(const gpu_driver *driver, cl_program program, cl_int status,
                            td_error *error)
{
    size_t bytes = 0;
    clGetProgramBuildInfo(program, driver->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    TD_AUTO_FREE char *log = calloc(bytes + 1, 1);
    if (!log)
        return td_out_of_memory(error);
    clGetProgramBuildInfo(program, driver->device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    return td_fail(error, TD_INTERNAL, "OpenCL cannot compile a kernel: error %d: %s", status, log);
}

/* Takes over `program`, which its kernel keeps alive. */
static td_code kernel_of(const gpu_driver *driver, cl_program program, gpu_program **kernel,
                         td_error *error)
{
    cl_int status = clBuildProgram(program, 1, &driver->device, "-cl-std=CL1.2 -w", NULL, NULL);
    if (status == CL_SUCCESS)
        *kernel = (gpu_program *)clCreateKernel(program, "run", &status);
    const td_code code =
        status == CL_SUCCESS ? TD_OK : report_build(driver, program, status, error);
    clReleaseProgram(program);
    return code;
}

td_code gpu_compile(gpu_driver *driver, const char *source, gpu_program **program, td_error *error)
{
    cl_int status;
    cl_program made = clCreateProgramWithSource(driver->context, 1, &source, NULL, &status);
    TD_TRY(checked(status, "take a kernel's source", error));
    return kernel_of(driver, made, program, error);
}

void gpu_release_program(gpu_program *program)
{
    clReleaseKernel((cl_kernel)program);
}

void *gpu_save(gpu_program *program, size_t *bytes)
{
    cl_program built;
    if (clGetKernelInfo((cl_kernel)program, CL_KERNEL_PROGRAM, sizeof(cl_program), &built, NULL) !=
            CL_SUCCESS ||
        clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof *bytes, bytes, NULL) !=
            CL_SUCCESS ||
        *bytes == 0)
        return NULL;
    void *saved = malloc(*bytes);
    if (saved &&
        clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof saved, &saved, NULL) == CL_SUCCESS)
        return saved;
    free(saved);
    return NULL;
}

gpu_program *gpu_restore(gpu_driver *driver, const void *saved, size_t bytes)
{
    const unsigned char *binary = saved;
    cl_program made =
        clCreateProgramWithBinary(driver->context, 1, &driver->device, &bytes, &binary, NULL, NULL);
    gpu_program *program;
    return made && kernel_of(driver, made, &program, NULL) == TD_OK ? program : NULL;
}

td_code gpu_allocate(gpu_driver *driver, int64_t bytes, gpu_block **block, td_error *error)
{
    cl_int status;
    *block = (gpu_block *)clCreateBuffer(driver->context, CL_MEM_READ_WRITE, (size_t)bytes, NULL,
                                         &status);
    return checked(status, "allocate a buffer", error);
}

void gpu_release_block(gpu_block *block)
{
    clReleaseMemObject((cl_mem)block);
}

td_code gpu_write(gpu_driver *driver, gpu_range to, const void *from, td_error *error)
{
    return checked(clEnqueueWriteBuffer(driver->queue, (cl_mem)to.block, CL_TRUE, (size_t)to.offset,
                                        (size_t)to.bytes, from, 0, NULL, NULL),
                   "upload", error);
}

td_code gpu_read(gpu_driver *driver, void *to, gpu_range from, td_error *error)
{
    return checked(clEnqueueReadBuffer(driver->queue, (cl_mem)from.block, CL_TRUE,
                                       (size_t)from.offset, (size_t)from.bytes, to, 0, NULL, NULL),
                   "download", error);
}

/* Only its event tells that a command failed after it was queued: clFinish need not. */
static cl_int await_events(gpu_driver *driver)
{
    const cl_int status =
        driver->event_count ? clWaitForEvents(driver->event_count, driver->events) : CL_SUCCESS;
    while (driver->event_count > 0)
        clReleaseEvent(driver->events[--driver->event_count]);
    return status;
}

static cl_int keep_event(gpu_driver *driver, cl_event event)
{
    driver->events[driver->event_count++] = event;
    return driver->event_count == TD_COUNT(driver->events) ? await_events(driver) : CL_SUCCESS;
}

td_code gpu_copy(gpu_driver *driver, gpu_range to, gpu_range from, td_error *error)
{
    cl_event event;
    const cl_int status = clEnqueueCopyBuffer(driver->queue, (cl_mem)from.block, (cl_mem)to.block,
                                              (size_t)from.offset, (size_t)to.offset,
                                              (size_t)from.bytes, 0, NULL, &event);
    return checked(status == CL_SUCCESS ? keep_event(driver, event) : status, "copy", error);
}

/* A new reference to a buffer that starts where the range does. */
static cl_mem view_of(const gpu_driver *driver, const gpu_range *range, bool written,
                      cl_int *status)
{
    const cl_buffer_region region = {(size_t)range->offset, (size_t)range->bytes};
    /* Inputs are mapped read-only, which Intel's driver refuses unless nobody can write to them. */
    const cl_mem_flags access =
        written ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
    if (range->host)
        return clCreateBuffer(driver->context, CL_MEM_USE_HOST_PTR | access, region.size,
                              range->host, status);
    if (range->offset > 0)
        return clCreateSubBuffer((cl_mem)range->block, CL_MEM_READ_WRITE,
                                 CL_BUFFER_CREATE_TYPE_REGION, &region, status);
    cl_mem whole = range->block ? (cl_mem)range->block : driver->placeholder;
    *status = clRetainMemObject(whole);
    return whole;
}

/* Only mapping promises that the host sees what the device wrote. It copies nothing where the two
 * really share memory. */
static cl_int hand_back(const gpu_driver *driver, cl_mem view, int64_t bytes)
{
    cl_int status;
    void *mapped = clEnqueueMapBuffer(driver->queue, view, CL_TRUE, CL_MAP_READ, 0, (size_t)bytes,
                                      0, NULL, NULL, &status);
    return status == CL_SUCCESS
               ? clEnqueueUnmapMemObject(driver->queue, view, mapped, 0, NULL, NULL)
               : status;
}

td_code gpu_launch(gpu_driver *driver, gpu_program *program, gpu_block *arguments,
                   const gpu_range operands[GPU_OPERANDS], const size_t grid[2], td_error *error)
{
    cl_kernel kernel = (cl_kernel)program;
    cl_mem views[GPU_OPERANDS] = {0};
    cl_int status = clSetKernelArg(kernel, 0, sizeof(cl_mem), &arguments);
    for (int i = 0; i < GPU_OPERANDS && status == CL_SUCCESS; i++) {
        views[i] = view_of(driver, &operands[i], i >= GPU_OUTPUT, &status);
        if (status == CL_SUCCESS)
            status = clSetKernelArg(kernel, (cl_uint)i + 1, sizeof(cl_mem), &views[i]);
    }
    cl_event event;
    if (status == CL_SUCCESS)
        status = clEnqueueNDRangeKernel(driver->queue, kernel, 2, NULL,
                                        (size_t[]){grid[0] * GROUP, grid[1]}, (size_t[]){GROUP, 1},
                                        0, NULL, &event);
    if (status == CL_SUCCESS)
        status = keep_event(driver, event);
    for (int i = 0; i < GPU_OPERANDS && views[i]; i++) {
        if (status == CL_SUCCESS && i >= GPU_OUTPUT && operands[i].host)
            status = hand_back(driver, views[i], operands[i].bytes);
        clReleaseMemObject(views[i]);
    }
    return checked(status, "launch a kernel", error);
}

td_code gpu_finish(gpu_driver *driver, td_error *error)
{
    const cl_int finished = clFinish(driver->queue), outcome = await_events(driver);
    return checked(finished == CL_SUCCESS ? outcome : finished, "finish its work", error);
}
