/* The interface between tensord and a backend plugin.
 *
 * A plugin is a shared object that exports td_plugin_entry. Tables start with their size and only
 * grow at the end; a change that is not an addition raises TD_PLUGIN_ABI. Calls block, and the
 * host supplies the asynchrony. The host never passes an invalid op. Between open and close, any
 * call may come from any thread and overlap any other, except as `concurrency` limits run. */
#ifndef TENSORD_PLUGIN_H
#define TENSORD_PLUGIN_H

#include <tensord/op.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TD_PLUGIN_ABI 1

/* Each plugin completes these types as it likes. */
typedef struct td_instance td_instance;
typedef struct td_plan td_plan;
typedef struct td_device_buffer td_device_buffer;

typedef enum td_log_level { TD_LOG_ERROR, TD_LOG_WARNING, TD_LOG_INFO, TD_LOG_DEBUG } td_log_level;

/* `worker` is below the `workers` given to parallel_for, and no two concurrent calls share one. */
typedef void td_task_fn(void *context, int64_t task, int worker);

/* Services of the host. The table outlives the instance, and every call is thread-safe. */
typedef struct td_host td_host;
struct td_host {
    uint32_t size;
    int32_t threads; /* how many workers parallel_for can use, the caller included */

    void (*log)(const td_host *host, td_log_level level, const char *message);

    /* A setting such as "cpu-isa", or NULL if it is not set. The host owns the string. */
    const char *(*setting)(const td_host *host, const char *name);

    /* Uninitialised memory aligned to 64 bytes, or NULL. `release` takes the same size. */
    void *(*allocate)(const td_host *host, size_t bytes);
    void (*release)(const td_host *host, void *memory, size_t bytes);

    /* Runs tasks 0 to count - 1 and returns when all are done. The caller takes part as worker 0,
     * and never waits for a busy thread to become free. `seconds` estimates all of the work on one
     * thread, so that no thread is woken for less than that costs. */
    void (*parallel_for)(const td_host *host, int64_t count, int workers, double seconds,
                         td_task_fn *task, void *context);
};

typedef enum td_device_kind {
    TD_DEVICE_CPU,
    TD_DEVICE_GPU,
    TD_DEVICE_EMULATED /* a GPU interface that runs on the CPU */
} td_device_kind;

typedef struct td_device {
    td_device_kind kind;
    bool host_memory;      /* run takes host pointers; otherwise it takes device buffers */
    int32_t concurrency;   /* how many calls of run may overlap; 0 for any number */
    char name[64];         /* short, such as "avx2" */
    char description[192]; /* for people */
} td_device;

typedef struct td_work {
    uint32_t size;
    const td_job *job;
    const void *model; /* in prepare, the bytes of a TD_OP_MODEL's model; else NULL */
    size_t model_bytes;
} td_work;

typedef union td_operand {
    void *host; /* aligned for the element type; nothing outside the tensor may be touched */
    td_device_buffer *device;
} td_operand;

typedef struct td_run td_run;
struct td_run {
    uint32_t size;
    const td_operand *inputs;
    const td_operand *outputs; /* uninitialised, and overlapping nothing else */

    /* Set by another thread when the result is no longer wanted. Poll it with td_run_cancelled. */
    const int *cancel;

    /* An output with TD_DYNAMIC in its shape has no memory until this is called for it, once, on
     * the thread of the run. Gives host memory that the host owns, or NULL. */
    void *(*allocate_output)(const td_run *run, int output, const td_spec *spec);

    /* The job's, except for a model, whose one plan serves all shapes. */
    int32_t input_count, output_count;
    const td_spec *input_specs, *output_specs;
};

static inline bool td_run_cancelled(const td_run *run)
{
    return __atomic_load_n(run->cancel, __ATOMIC_RELAXED) != 0;
}

static inline bool td_shape_is_known(const td_shape *shape)
{
    for (int64_t axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == TD_DYNAMIC)
            return false;
    return shape->rank != TD_DYNAMIC;
}

typedef struct td_plugin {
    uint32_t size;
    uint32_t abi;
    const char *name; /* what requests call this backend: lower-case letters, digits and '-' */

    /* On success the host owns *instance, and closes it after its last plan and buffer. */
    td_code (*open)(const td_host *host, td_instance **instance, td_error *error);
    void (*close)(td_instance *instance);

    /* The instance owns the array. Other calls name a device by its index in it. */
    int (*list_devices)(td_instance *instance, const td_device **devices);

    /* Accepts with an estimate of the time on one thread, or declines with TD_UNIMPLEMENTED and
     * the reason. Thread-safe and quick: it must not compile or wait. */
    td_code (*validate)(td_instance *instance, int device, const td_work *work, double *seconds,
                        td_error *error);

    /* Plans work that validate accepted, copying what it needs. The host caches the plan, may run
     * it on several threads at once, and releases it when none does. Both are thread-safe. */
    td_code (*prepare)(td_instance *instance, int device, const td_work *work, td_plan **plan,
                       td_error *error);
    void (*release_plan)(td_instance *instance, td_plan *plan);

    /* Writes every byte of every output, or fails. May return TD_CANCELLED once cancelled. */
    td_code (*run)(td_instance *instance, const td_plan *plan, const td_run *run, td_error *error);

    /* Device memory. NULL in a plugin whose devices all use host memory. */
    td_code (*allocate_buffer)(td_instance *instance, int device, size_t bytes,
                               td_device_buffer **buffer, td_error *error);
    void (*release_buffer)(td_instance *instance, td_device_buffer *buffer);
    td_code (*upload)(td_instance *instance, td_device_buffer *to, const void *from, size_t bytes,
                      td_error *error);
    td_code (*download)(td_instance *instance, void *to, const td_device_buffer *from, size_t bytes,
                        td_error *error);
} td_plugin;

/* The one symbol that a plugin exports. The table is static. */
TD_API const td_plugin *td_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
