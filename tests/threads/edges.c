/* Tells ThreadSanitizer what it cannot see of gRPC, which is not instrumented. */
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker and the sanitizer choose these names
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(grpc_call_start_batch);
WRAPPED(grpc_completion_queue_next);
WRAPPED(grpc_slice_new_with_user_data);
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);

const char *__tsan_default_suppressions(void)
{
    /* gRPC's calls to libc count neither as accesses nor as synchronisation, which would hide races
     * of ours. Our code is still checked when gRPC calls it. */
    return "called_from_lib:libgrpc.so\n"
           "called_from_lib:libgpr.so\n"

           /* It uses these under its own locks. */
           "race:libabsl_\n"
           "race:libupb.so\n"
           "race:libstdc++.so\n"
           "race:libssl.so\n"
           "race:libcrypto.so\n"

           /* It and libuv close descriptors unseen, so the next use of a number seems to race. */
           "race_top:__interceptor_open64$\n"
           "race_top:__interceptor_read$\n"
           "race_top:__interceptor_fstat64$\n";
}

/* The start of a batch happens before its completion. */
grpc_call_error __wrap_grpc_call_start_batch(grpc_call *call, const grpc_op *ops, size_t count,
                                             void *tag, void *reserved)
{
    __tsan_release(tag);
    return __real_grpc_call_start_batch(call, ops, count, tag, reserved);
}

grpc_event __wrap_grpc_completion_queue_next(grpc_completion_queue *queue, gpr_timespec deadline,
                                             void *reserved)
{
    const grpc_event event = __real_grpc_completion_queue_next(queue, deadline, reserved);
    if (event.type == GRPC_OP_COMPLETE)
        __tsan_acquire(event.tag);
    return event;
}

/* The making of a slice happens before its destructor. */
typedef struct destructor {
    void (*destroy)(void *context);
    void *context;
} destructor;

static void destroy_slice(void *argument)
{
    destructor *d = argument;
    __tsan_acquire(d);
    d->destroy(d->context);
    free(d);
}

grpc_slice __wrap_grpc_slice_new_with_user_data(void *data, size_t bytes, void (*destroy)(void *),
                                                void *context)
{
    destructor *d = malloc(sizeof *d);
    if (!d)
        abort();
    *d = (destructor){destroy, context};
    __tsan_release(d);
    return __real_grpc_slice_new_with_user_data(data, bytes, destroy_slice, d);
}
// NOLINTEND(bugprone-reserved-identifier)
