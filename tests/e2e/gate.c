/* A backend for tests, whose runs last as long as the test likes. It reads these variables:
 *
 * GATE_SOCKET   Each run connects to this unix socket and sends the first byte of its input. It
 *               gives zeros when the test hangs up, and fails if the test sends a byte.
 * GATE_SECONDS  Its estimate for any job (0.5).
 * GATE_FAULT    A way in which to be a broken plugin. */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <tensord/plugin.h>

#include "core/error.h"

enum { CANCEL_CHECK_MS = 2 };

struct td_instance {
    struct sockaddr_un address;
    double seconds;
};

struct td_plan {
    td_job job;
};

static const char *variable(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

static bool has_fault(const char *name)
{
    return strcmp(variable("GATE_FAULT", ""), name) == 0;
}

static td_code open_gate(const td_host *host, td_instance **instance, td_error *error)
{
    (void)host;
    if (has_fault("open"))
        return td_fail(error, TD_UNAVAILABLE, "the gate is stuck");
    static td_instance gate = {{AF_UNIX}};
    snprintf(gate.address.sun_path, sizeof gate.address.sun_path, "%s",
             variable("GATE_SOCKET", ""));
    gate.seconds = strtod(variable("GATE_SECONDS", "0.5"), NULL);
    *instance = &gate;
    return TD_OK;
}

static void close_gate(td_instance *instance)
{
    (void)instance;
}

static int list_devices(td_instance *instance, const td_device **devices)
{
    (void)instance;
    static const td_device device = {TD_DEVICE_CPU, true, 0, "door", "waits for the test"};
    *devices = &device;
    return has_fault("no-device") ? 0 : 1;
}

static td_code validate(td_instance *instance, int device, const td_work *work, double *seconds,
                        td_error *error)
{
    (void)device;
    if (work->job->op.kind != TD_OP_REDUCE || td_spec_bytes(&work->job->inputs[0]) == 0)
        return td_fail(error, TD_UNIMPLEMENTED, "the gate takes only reductions of some data");
    *seconds = instance->seconds;
    return TD_OK;
}

static td_code prepare(td_instance *instance, int device, const td_work *work, td_plan **plan,
                       td_error *error)
{
    (void)instance;
    (void)device;
    *plan = malloc(sizeof **plan);
    if (!*plan)
        return td_out_of_memory(error);
    (*plan)->job = *work->job;
    return TD_OK;
}

static void release_plan(td_instance *instance, td_plan *plan)
{
    (void)instance;
    free(plan);
}

static td_code wait_for_test(const td_instance *gate, int fd, const td_run *run, td_error *error)
{
    if (connect(fd, (const struct sockaddr *)&gate->address, sizeof gate->address) != 0 ||
        write(fd, run->inputs[0].host, 1) != 1)
        return td_fail(error, TD_INTERNAL, "the test is not listening");
    while (poll(&(struct pollfd){fd, POLLIN}, 1, CANCEL_CHECK_MS) <= 0)
        if (td_run_cancelled(run))
            return td_fail(error, TD_CANCELLED, "cancelled at the gate");
    char byte;
    return read(fd, &byte, 1) == 1 ? td_fail(error, TD_INTERNAL, "the gate slammed") : TD_OK;
}

static td_code run_plan(td_instance *instance, const td_plan *plan, const td_run *run,
                        td_error *error)
{
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return td_fail(error, TD_INTERNAL, "no socket");
    const td_code code = wait_for_test(instance, fd, run, error);
    close(fd);
    memset(run->outputs[0].host, 0, td_spec_bytes(&plan->job.outputs[0]));
    return code;
}

const td_plugin *td_plugin_entry(void)
{
    static td_plugin table;
    table = (td_plugin){
        .size = has_fault("short-table") ? offsetof(td_plugin, run) : sizeof table,
        .abi = TD_PLUGIN_ABI + has_fault("abi"),
        .name = has_fault("name") ? "Gate\n" : "gate",
        .open = open_gate,
        .close = close_gate,
        .list_devices = list_devices,
        .validate = validate,
        .prepare = prepare,
        .release_plan = release_plan,
        .run = run_plan,
    };
    return has_fault("no-table") ? NULL : &table;
}
