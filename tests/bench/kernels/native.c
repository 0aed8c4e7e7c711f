/* What native.py calls: a plugin's plans, run as the daemon runs them, and the memory floor. */
#include <string.h>

#include "core/error.h"
#include "host/execute.h"
#include "host/services.h"

typedef struct bench {
    td_host *host;
    td_module module;
    td_error error;
    const char *isa;

    /* The case that was prepared last. */
    td_job job;
    td_plan *plan;
    td_execution execution;
} bench;

/* Lists are a count and then the values, as in td_shape, td_spatial and td_axes. */
typedef struct bench_case {
    const char *mode, *dtype;
    const td_shape *shape;
    const td_axes *axes;
    const td_spatial *kernel, *stride, *dilation, *pad; /* no kernel: a reduction */
    bool channels_last;
} bench_case;

TD_API size_t bench_size(void);
TD_API const char *bench_error(const bench *b);
TD_API const char *bench_device(const bench *b);
TD_API td_code bench_open(bench *b, const char *plugin, int threads, const char *isa);
TD_API td_code bench_prepare(bench *b, const bench_case *c, void *input, void *output);
TD_API td_code bench_run(bench *b);
TD_API void bench_floor(bench *b);

size_t bench_size(void)
{
    return sizeof(bench);
}

const char *bench_error(const bench *b)
{
    return b->error.message;
}

const char *bench_device(const bench *b)
{
    return b->module.devices[0].name;
}

static const char *find_setting(void *context, const char *name)
{
    return strcmp(name, "cpu-isa") == 0 ? ((const bench *)context)->isa : NULL;
}

/* `b` starts zeroed. It, and `isa`, last as long as the process. */
td_code bench_open(bench *b, const char *plugin, int threads, const char *isa)
{
    b->isa = isa;
    TD_TRY(td_host_create(threads, (td_host_policy){b, find_setting}, &b->host, &b->error));
    return td_module_open(&b->module, plugin, b->host, &b->error);
}

static td_op op_of(const bench_case *c)
{
    if (c->kernel->count == 0)
        return (td_op){TD_OP_REDUCE,
                       .reduce = {td_reduce_mode_from_name(c->mode), .axes = *c->axes}};
    return (td_op){TD_OP_POOL,
                   .pool = {td_pool_mode_from_name(c->mode), c->channels_last ? TD_NHWC : TD_NCHW,
                            .kernel = *c->kernel, .stride = *c->stride, .dilation = *c->dilation,
                            .pad_begin = *c->pad, .pad_end = *c->pad}};
}

td_code bench_prepare(bench *b, const bench_case *c, void *input, void *output)
{
    static const int never_cancelled;
    const td_plugin *calls = &b->module.calls;
    if (b->plan)
        calls->release_plan(b->module.instance, b->plan);
    b->plan = NULL;

    const td_op op = op_of(c);
    const td_spec spec = {td_dtype_from_name(c->dtype), .shape = *c->shape};
    const td_work work = {sizeof work, &b->job};
    double seconds;
    TD_TRY(td_op_resolve(&op, &spec, 1, &b->job, &b->error));
    TD_TRY(calls->validate(b->module.instance, 0, &work, &seconds, &b->error));
    TD_TRY(calls->prepare(b->module.instance, 0, &work, &b->plan, &b->error));
    b->execution = (td_execution){.module = &b->module,
                                  .job = &b->job,
                                  .plan = b->plan,
                                  .inputs = {{input}},
                                  .outputs = {{output}},
                                  .cancel = &never_cancelled};
    return TD_OK;
}

td_code bench_run(bench *b)
{
    return td_execute_plan(&b->execution, &b->error);
}

typedef uint64_t lanes __attribute__((vector_size(__BIGGEST_ALIGNMENT__), may_alias));

/* Four vectors. The buffers are padded, so a last block may be taken whole. */
typedef struct block {
    lanes at[4];
} block;

typedef struct sweep {
    const block *input;
    block *output;
    int64_t input_blocks, output_blocks, tasks;
} sweep;

/* Alternates reads and writes in the proportion of the two sizes, as a kernel would. */
static void sweep_part(void *context, int64_t task, int worker)
{
    (void)worker;
    const sweep s = *(const sweep *)context;
    const block *in = s.input + s.input_blocks * task / s.tasks;
    const block *in_end = s.input + s.input_blocks * (task + 1) / s.tasks;
    block *out = s.output + s.output_blocks * task / s.tasks;
    const block *out_end = s.output + s.output_blocks * (task + 1) / s.tasks;
    lanes even = {0}, odd = {0};
    for (int64_t owed = 0; in < in_end || out < out_end;) {
        if (in < in_end) {
            even |= in->at[0] | in->at[2];
            odd |= in->at[1] | in->at[3];
            in++;
        }
        for (owed += s.output_blocks; owed >= s.input_blocks && out < out_end; out++) {
            out->at[0] = out->at[1] = out->at[2] = out->at[3] = even | odd;
            owed -= s.input_blocks;
        }
        if (in == in_end)
            owed = s.input_blocks;
    }
    const volatile lanes kept = even | odd;
    (void)kept;
}

/* Reads the prepared case's input and writes its output, and does nothing else. */
void bench_floor(bench *b)
{
    sweep s = {b->execution.inputs[0].host, b->execution.outputs[0].host,
               td_ceil_div((int64_t)td_spec_bytes(&b->job.inputs[0]), sizeof(block)),
               td_ceil_div((int64_t)td_spec_bytes(&b->job.outputs[0]), sizeof(block)),
               (int64_t)b->host->threads * 4};
    b->host->parallel_for(b->host, s.tasks, b->host->threads, 1, sweep_part, &s);
}
