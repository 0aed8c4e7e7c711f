/* Finds the OpenCL devices of every platform. */
#include <string.h>

#include "core/error.h"
#include "plugins/gpu/disk_cache.h"
#include "plugins/gpu/kernels/arguments.h"
#include "plugins/opencl/opencl.h"

const char gpu_backend_name[] = "opencl", gpu_version_line[] = "";

/* Zero if the device does not say. */
#define DEVICE_INFO(device, type, name)                              \
    ({                                                               \
        type value_ = {0};                                           \
        clGetDeviceInfo(device, name, sizeof value_, &value_, NULL); \
        value_;                                                      \
    })

typedef struct info_text {
    char text[1024];
} info_text;

static td_code check_device(cl_device_id device, const char *name, td_error *error)
{
    const info_text language = DEVICE_INFO(device, info_text, CL_DEVICE_OPENCL_C_VERSION);
    const cl_device_fp_config floats =
        DEVICE_INFO(device, cl_device_fp_config, CL_DEVICE_SINGLE_FP_CONFIG);
    const char *lack = NULL;
    if (strverscmp(language.text, "OpenCL C 1.2") < 0)
        lack = "OpenCL C 1.2";
    else if (!DEVICE_INFO(device, cl_bool, CL_DEVICE_AVAILABLE) ||
             !DEVICE_INFO(device, cl_bool, CL_DEVICE_COMPILER_AVAILABLE))
        lack = "a compiler";
    else if (!DEVICE_INFO(device, cl_bool, CL_DEVICE_ENDIAN_LITTLE))
        lack = "little-endian memory";
    else if (!(floats & CL_FP_INF_NAN))
        lack = "NaN and infinity";
    else if (!(floats & CL_FP_ROUND_TO_NEAREST))
        lack = "rounding to nearest";
    else if (DEVICE_INFO(device, size_t, CL_DEVICE_MAX_WORK_GROUP_SIZE) < GROUP ||
             DEVICE_INFO(device, cl_ulong, CL_DEVICE_LOCAL_MEM_SIZE) < 2 * (cl_ulong)LOCAL_BYTES)
        lack = "room for a work group";
    return lack ? td_fail(error, TD_UNAVAILABLE, "the OpenCL device %s lacks %s",
                          td_quote(name).text, lack)
                : TD_OK;
}

static gpu_traits traits_of(cl_device_id device, const char *name)
{
    const info_text version = DEVICE_INFO(device, info_text, CL_DEVICE_VERSION);
    const info_text release = DEVICE_INFO(device, info_text, CL_DRIVER_VERSION);
    const bool emulated =
        DEVICE_INFO(device, cl_device_type, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU ||
        gpu_is_software(name);
    const int64_t most_bytes = (int64_t)DEVICE_INFO(device, cl_ulong, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    gpu_traits traits = {
        .listed = {emulated ? TD_DEVICE_EMULATED : TD_DEVICE_GPU,
                   DEVICE_INFO(device, cl_bool, CL_DEVICE_HOST_UNIFIED_MEMORY)},
        .identity =
            gpu_cache_key(gpu_cache_key(gpu_cache_key(0, name), version.text), release.text),
        .fp64 = DEVICE_INFO(device, cl_device_fp_config, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
        .most_block_bytes = most_bytes,
        .most_bound_bytes = most_bytes,
        .alignment = td_max(DEVICE_INFO(device, cl_uint, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 8),
        .threads = (int64_t)DEVICE_INFO(device, cl_uint, CL_DEVICE_MAX_COMPUTE_UNITS) *
                   (emulated ? 256 : 1024),
    };
    snprintf(traits.listed.description, sizeof traits.listed.description,
             "%.100s, %.10s, driver %.60s", name, version.text, release.text);
    return traits;
}

static td_code add_device(cl_platform_id platform, cl_device_id device, gpu_found *found,
                          td_error *error)
{
    const info_text name = DEVICE_INFO(device, info_text, CL_DEVICE_NAME);
    TD_TRY(check_device(device, name.text, error));
    *found = (gpu_found){traits_of(device, name.text), malloc(sizeof *found->driver)};
    if (!found->driver)
        return td_out_of_memory(error);
    *found->driver = (gpu_driver){platform, device, PTHREAD_MUTEX_INITIALIZER};
    return TD_OK;
}

td_code gpu_find_devices(gpu_found *found, int *count, td_error *error)
{
    cl_platform_id platforms[GPU_MOST_DEVICES];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(TD_COUNT(platforms), platforms, &platform_count) != CL_SUCCESS ||
        platform_count == 0)
        return td_fail(error, TD_UNAVAILABLE, "no OpenCL driver is installed");

    td_error why = {.message = "no OpenCL driver found a device"};
    for (int64_t p = 0; p < td_min(platform_count, GPU_MOST_DEVICES); p++) {
        cl_device_id devices[GPU_MOST_DEVICES];
        cl_uint device_count = 0;
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, TD_COUNT(devices), devices,
                           &device_count) != CL_SUCCESS)
            continue;
        for (int64_t d = 0; d < td_min(device_count, GPU_MOST_DEVICES) && *count < GPU_MOST_DEVICES;
             d++)
            *count += add_device(platforms[p], devices[d], &found[*count], &why) == TD_OK;
    }
    return *count ? TD_OK : td_fail(error, TD_UNAVAILABLE, "%s", why.message);
}
