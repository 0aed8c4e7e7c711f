/* A backend for tests that poses as any device, and has the cpu plugin do its work. It takes the
 * name of its file. A model's output i is its input i, or only the elements of that which are not
 * zero if the output's shape is dynamic. It reads these variables:
 *
 * MIMIC_CPU           The path of cpu.so.
 * MIMIC_FOLDER        Each call adds its name (open, validate, prepare, run, upload, download,
 *                     allocate, release-buffer, release-plan) to the file "log" there. While a file
 *                     CALL.FAULT is there, such as run.crash, that call has that fault.
 * MIMIC_KIND          gpu (the default), emulated or cpu.
 * MIMIC_MEMORY        own (the default) or host.
 * MIMIC_CONCURRENCY   (1)
 * MIMIC_DEVICES       How many it lists (1).
 * MIMIC_SCRATCH       Bytes that a run takes from the host for a moment (0).
 * MIMIC_SECONDS       Its estimate for any job (1e-6).
 * MIMIC_CAPACITY      Bytes of its own memory (no limit).
 * MIMIC_open, ...     Seconds that the call of that name sleeps.
 * MIMIC_BYTE_SECONDS  Seconds that a copy sleeps for each byte.
 *
 * MIMIC_NAME_KIND and the like come first, for the mimic whose file is NAME.so. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "core/error.h"
#include "host/module.h"

struct td_instance {
    td_module cpu;
    const td_host *host;
    td_device devices[32];
    _Atomic size_t allocated;
};

struct td_plan {
    td_plan *on_cpu; /* NULL for a model */
};

static char own_name[NAME_MAX];

static const char *variable(const char *name, const char *fallback)
{
    char own[NAME_MAX + 64], common[64];
    snprintf(own, sizeof own, "MIMIC_%s_%s", own_name, name);
    snprintf(common, sizeof common, "MIMIC_%s", name);
    const char *value = getenv(own) ? getenv(own) : getenv(common);
    return value ? value : fallback;
}

static double number(const char *name, const char *fallback)
{
    return strtod(variable(name, fallback), NULL);
}

static void sleep_for(double seconds)
{
    if (seconds > 0)
        usleep((useconds_t)(seconds * 1e6));
}

static bool has_fault(const char *call, const char *fault)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.%s", variable("FOLDER", ""), call, fault);
    return access(path, F_OK) == 0;
}

static void note(const char *call)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/log", variable("FOLDER", ""));
    const int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    dprintf(fd, "%s\n", call);
    close(fd);
}

/* Enough to count as work, whatever share of a processor it gets, and yet cheap. */
static void work_a_little(void)
{
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 1000; clock() < end;)
        ;
    sleep_for(0.005);
}

/* On every socket that this process has, which are all the daemon's. */
static void babble(void)
{
    for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
        send(fd, "nonsense", 8, MSG_NOSIGNAL);
}

static td_code begin(const char *call, const td_run *run, td_error *error)
{
    sleep_for(number(call, "0"));
    if (!variable("FOLDER", NULL))
        return TD_OK;
    note(call);
    if (has_fault(call, "crash"))
        raise(SIGKILL);
    while (has_fault(call, "hang"))
        sleep_for(0.02);
    if (has_fault(call, "spin"))
        note("spinning");
    for (; has_fault(call, "spin"); work_a_little())
        if (run && td_run_cancelled(run))
            return note("cancelled"), td_fail(error, TD_CANCELLED, "cancelled");
    if (has_fault(call, "quit"))
        return td_fail(error, TD_CANCELLED, "%s failed by a cancel of its own", call);
    if (has_fault(call, "dawdle"))
        sleep_for(0.1);
    if (has_fault(call, "babble"))
        babble();
    if (run && has_fault(call, "scribble"))
        *(volatile char *)run->inputs[0].host = 1;
    return has_fault(call, "fail") ? td_fail(error, TD_INTERNAL, "%s failed \xff", call) : TD_OK;
}

static td_code open_mimic(const td_host *host, td_instance **instance, td_error *error)
{
    static td_instance mimic;
    TD_TRY(begin("open", NULL, error));
    TD_TRY(td_module_open(&mimic.cpu, variable("CPU", ""), host, error));
    const char kind = *variable("KIND", "gpu");
    mimic.host = host;
    for (size_t i = 0; i < TD_COUNT(mimic.devices); i++)
        mimic.devices[i] =
            (td_device){kind == 'g'   ? TD_DEVICE_GPU
                        : kind == 'e' ? TD_DEVICE_EMULATED
                                      : TD_DEVICE_CPU,
                        strcmp(variable("MEMORY", "own"), "host") == 0,
                        (int32_t)number("CONCURRENCY", "1"), "pose", "the cpu in disguise"};
    *instance = &mimic;
    return TD_OK;
}

static void close_mimic(td_instance *mimic)
{
    td_module_close(&mimic->cpu);
}

static int list_devices(td_instance *mimic, const td_device **devices)
{
    *devices = mimic->devices;
    return (int)number("DEVICES", "1");
}

static td_code validate(td_instance *mimic, int device, const td_work *work, double *seconds,
                        td_error *error)
{
    TD_TRY(begin("validate", NULL, error));
    if (work->job->op.kind != TD_OP_MODEL && work->job->inputs[0].dtype == TD_FLOAT64)
        return td_fail(error, TD_UNIMPLEMENTED, "it poses as a device without float64");
    if (work->job->op.kind != TD_OP_MODEL)
        TD_TRY(mimic->cpu.calls.validate(mimic->cpu.instance, device, work, seconds, error));
    *seconds = number("SECONDS", "1e-6");
    return TD_OK;
}

static td_code prepare(td_instance *mimic, int device, const td_work *work, td_plan **plan,
                       td_error *error)
{
    TD_TRY(begin("prepare", NULL, error));
    TD_AUTO_FREE td_plan *made = calloc(1, sizeof *made);
    if (!made)
        return td_out_of_memory(error);
    if (work->job->op.kind != TD_OP_MODEL)
        TD_TRY(mimic->cpu.calls.prepare(mimic->cpu.instance, device, work, &made->on_cpu, error));
    *plan = made;
    made = NULL;
    return TD_OK;
}

static void release_plan(td_instance *mimic, td_plan *plan)
{
    begin("release-plan", NULL, NULL);
    if (plan->on_cpu)
        mimic->cpu.calls.release_plan(mimic->cpu.instance, plan->on_cpu);
    free(plan);
}

/* Counts the elements that are not zero, and copies them unless `to` is NULL. */
static int64_t compact(char *to, const char *from, const td_spec *spec)
{
    const size_t size = td_dtype_size(spec->dtype);
    int64_t count = 0;
    for (const char *end = from + td_spec_bytes(spec); from < end; from += size) {
        if (memcmp(from, &(int64_t){0}, size) == 0)
            continue;
        if (to)
            memcpy(to + count * (int64_t)size, from, size);
        count++;
    }
    return count;
}

static td_code run_model(const td_run *run, td_error *error)
{
    for (int i = 0; i < run->output_count && i < run->input_count; i++) {
        const td_spec *from = &run->input_specs[i], *to = &run->output_specs[i];
        if (td_shape_is_known(&to->shape)) {
            memcpy(run->outputs[i].host, run->inputs[i].host,
                   (size_t)td_min((int64_t)td_spec_bytes(from), (int64_t)td_spec_bytes(to)));
            continue;
        }
        const td_spec kept = {from->dtype,
                              .shape = {1, {compact(NULL, run->inputs[i].host, from)}}};
        char *output = run->allocate_output(run, i, &kept);
        if (!output)
            return td_out_of_memory(error);
        compact(output, run->inputs[i].host, from);
    }
    return TD_OK;
}

/* A device buffer is plain memory, so the two kinds of operand are the same. */
static td_code run_plan(td_instance *mimic, const td_plan *plan, const td_run *run, td_error *error)
{
    TD_TRY(begin("run", run, error));
    const size_t bytes = (size_t)number("SCRATCH", "0");
    void *scratch = mimic->host->allocate(mimic->host, bytes);
    if (!scratch)
        return td_out_of_memory(error);
    mimic->host->release(mimic->host, scratch, bytes);
    return plan->on_cpu ? mimic->cpu.calls.run(mimic->cpu.instance, plan->on_cpu, run, error)
                        : run_model(run, error);
}

static td_code allocate_buffer(td_instance *mimic, int device, size_t bytes,
                               td_device_buffer **buffer, td_error *error)
{
    (void)device;
    TD_TRY(begin("allocate", NULL, error));
    if ((double)(mimic->allocated + bytes) > number("CAPACITY", "inf"))
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "the device is full");
    *buffer = malloc(bytes + 1);
    mimic->allocated += malloc_usable_size(*buffer);
    return *buffer ? TD_OK : td_out_of_memory(error);
}

static void release_buffer(td_instance *mimic, td_device_buffer *buffer)
{
    mimic->allocated -= malloc_usable_size(buffer);
    begin("release-buffer", NULL, NULL);
    free(buffer);
}

static td_code copy(const char *call, void *to, const void *from, size_t bytes, td_error *error)
{
    TD_TRY(begin(call, NULL, error));
    sleep_for(number("BYTE_SECONDS", "0") * (double)bytes);
    memcpy(to, from, bytes);
    return TD_OK;
}

static td_code upload(td_instance *mimic, td_device_buffer *to, const void *from, size_t bytes,
                      td_error *error)
{
    (void)mimic;
    return copy("upload", to, from, bytes, error);
}

static td_code download(td_instance *mimic, void *to, const td_device_buffer *from, size_t bytes,
                        td_error *error)
{
    (void)mimic;
    return copy("download", to, from, bytes, error);
}

const td_plugin *td_plugin_entry(void)
{
    static const td_plugin table = {sizeof table, TD_PLUGIN_ABI, own_name,        open_mimic,
                                    close_mimic,  list_devices,  validate,        prepare,
                                    release_plan, run_plan,      allocate_buffer, release_buffer,
                                    upload,       download};
    Dl_info self;
    if (!dladdr(own_name, &self))
        return NULL;
    const char *file = basename(self.dli_fname);
    snprintf(own_name, sizeof own_name, "%.*s", (int)strcspn(file, "."), file);
    return &table;
}
