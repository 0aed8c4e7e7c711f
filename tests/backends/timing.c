#include "tests/backends/timing.h"

#include "core/error.h"
#include "host/execute.h"
#include "tests/backends/cases.h"
#include "tests/backends/data.h"

enum { MOST_OPERANDS = 3 };

/* The input, any mask, and the output, where the device wants them. */
typedef struct resident {
    const td_module *module;
    bool on_device[MOST_OPERANDS];
    td_operand operands[MOST_OPERANDS];
    td_plan *plan;
} resident;

static void resident_clear(resident *r)
{
    for (size_t i = 0; i < TD_COUNT(r->operands); i++)
        if (r->on_device[i])
            r->module->calls.release_buffer(r->module->instance, r->operands[i].device);
    if (r->plan)
        r->module->calls.release_plan(r->module->instance, r->plan);
}

static td_code make_resident(resident *r, int device, const td_job *job, const guarded *memory,
                             td_error *error)
{
    const td_plugin *calls = &r->module->calls;
    td_instance *instance = r->module->instance;
    TD_TRY(prepare_job(r->module, device, job, &r->plan, error));
    for (int i = 0; i <= job->input_count; i++) {
        r->operands[i].host = memory[i].data;
        if (r->module->devices[device].host_memory)
            continue;
        TD_TRY(calls->allocate_buffer(instance, device, memory[i].bytes, &r->operands[i].device,
                                      error));
        r->on_device[i] = true;
        TD_TRY(
            calls->upload(instance, r->operands[i].device, memory[i].data, memory[i].bytes, error));
    }
    return TD_OK;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static td_code median_microseconds(const td_module *module, int device, const td_job *job,
                                   const guarded *memory, double *median, td_error *error)
{
    enum { LEAST_RUNS = 5, MOST_RUNS = 2000, BUDGET_NS = 100000000 };
    TD_CLEANUP(resident_clear) resident r = {module};
    TD_TRY(make_resident(&r, device, job, memory, error));
    td_run run = td_run_of(job);
    run.inputs = &r.operands[0];
    run.outputs = &r.operands[job->input_count];
    run.cancel = &(int){0};

    double times[MOST_RUNS];
    size_t count = 0;
    for (int64_t now = td_now_ns(), end = now + BUDGET_NS;
         count < MOST_RUNS && (count < LEAST_RUNS || now < end);) {
        const int64_t start = now;
        TD_TRY(td_execute_run(module, device, r.plan, &run, r.on_device, error));
        now = td_now_ns();
        times[count++] = (double)(now - start) / 1e3;
    }
    qsort(times, count, sizeof *times, by_value);
    *median = times[count / 2];
    return TD_OK;
}

/* The host's threads mean nothing to any other device. */
static bool uses_threads(const harness *h)
{
    return h->serial.devices[h->device].kind == TD_DEVICE_CPU;
}

static td_code time_case(harness *h, const trial *t, const td_job *job, td_error *error)
{
    TD_CLEANUP(guarded_destroy) guarded input = guarded_create(td_spec_bytes(&t->input), false);
    TD_CLEANUP(guarded_destroy)
    guarded output = guarded_create(td_spec_bytes(&job->outputs[0]), false);
    TD_CLEANUP(guarded_destroy) guarded mask = {0};
    fill_input(t, input.data);
    if (t->mask.dtype) {
        mask = guarded_create(td_spec_bytes(&t->mask), false);
        fill_mask(t, mask.data);
    }
    const guarded memory[] = {input, t->mask.dtype ? mask : output, output};
    double serial, threaded;
    TD_TRY(median_microseconds(&h->serial, h->device, job, memory, &serial, error));
    printf("%-28s %12.1f", td_quote(t->name).text, serial);
    if (uses_threads(h)) {
        TD_TRY(median_microseconds(&h->threaded, h->device, job, memory, &threaded, error));
        printf(" %12.1f", threaded);
    }
    printf(" %10.2f\n", (double)(input.bytes + mask.bytes + output.bytes) / serial / 1e3);
    return TD_OK;
}

td_code time_cases(harness *h, const char *path, td_error *error)
{
    if (uses_threads(h))
        printf("%-28s %12s %12s %10s\n", "case", "1 thread, us", "threaded, us", "GB/s on 1");
    else
        printf("%-28s %12s %10s\n", "case", "us", "GB/s");
    return visit_cases(h, path, time_case, error);
}
