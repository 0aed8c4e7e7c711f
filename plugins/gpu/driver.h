/* What differs between OpenCL and OpenGL ES. Each plugin is plugins/gpu linked with one
 * implementation of this header. */
#pragma once

#include <tensord/plugin.h>

typedef struct gpu_driver gpu_driver; /* one device's context */
typedef struct gpu_program gpu_program;
typedef struct gpu_block gpu_block; /* one allocation */

enum { GPU_MOST_DEVICES = 32 };

typedef struct gpu_traits {
    td_device listed;
    uint64_t identity; /* changes whenever compiled programs would */
    bool fp64;
    int64_t most_block_bytes, most_bound_bytes;
    int64_t alignment; /* of where a binding starts */
    int64_t threads;   /* that keep it busy */
} gpu_traits;

typedef struct gpu_found {
    gpu_traits traits;
    gpu_driver *driver;
} gpu_found;

extern const char gpu_backend_name[];

/* The prelude of every program: what goes before kernels/arguments.h, and what goes after. */
extern const char gpu_version_line[], gpu_source_dialect[], gpu_source_memory[];

/* Finds at least one usable device, or fails with the reason. */
td_code gpu_find_devices(gpu_found *found, int *count, td_error *error);
void gpu_close(gpu_driver *driver);

/* Every call below is made between gpu_enter and gpu_leave, and one thread at a time has each role.
 * The compiler only makes and saves programs, so it never holds up the worker. */
typedef enum gpu_role { GPU_WORKER, GPU_COMPILER, GPU_ROLES } gpu_role;

td_code gpu_enter(gpu_driver *driver, gpu_role role, td_error *error);
void gpu_leave(gpu_driver *driver);

td_code gpu_compile(gpu_driver *driver, const char *source, gpu_program **program, td_error *error);
void gpu_release_program(gpu_program *program);

/* Both give NULL if the driver will not. The caller frees what gpu_save gives. */
void *gpu_save(gpu_program *program, size_t *bytes);
gpu_program *gpu_restore(gpu_driver *driver, const void *saved, size_t bytes);

td_code gpu_allocate(gpu_driver *driver, int64_t bytes, gpu_block **block, td_error *error);

/* Queued work may still use the block. */
void gpu_release_block(gpu_block *block);

typedef struct gpu_range {
    gpu_block *block;
    int64_t offset, bytes;
    void *host; /* in place of a block, on a device that uses host memory */
} gpu_range;

/* These two return when the host's memory is no longer needed. */
td_code gpu_write(gpu_driver *driver, gpu_range to, const void *from, td_error *error);
td_code gpu_read(gpu_driver *driver, void *to, gpu_range from, td_error *error);

enum { GPU_INPUT, GPU_MASK, GPU_OUTPUT, GPU_INDICES, GPU_OPERANDS };

/* These two queue work, which is done in order. */
td_code gpu_copy(gpu_driver *driver, gpu_range to, gpu_range from, td_error *error);
td_code gpu_launch(gpu_driver *driver, gpu_program *program, gpu_block *arguments,
                   const gpu_range operands[GPU_OPERANDS], const size_t grid[2], td_error *error);

/* TD_UNAVAILABLE means that the device is lost. */
td_code gpu_finish(gpu_driver *driver, td_error *error);

/* Whether a device of this name is a program on the CPU, whatever it says of itself. */
bool gpu_is_software(const char *name);
