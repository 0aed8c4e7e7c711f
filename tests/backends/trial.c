#include "tests/backends/trial.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/error.h"
#include "core/tensor.h"
#include "core/util.h"
#include "host/execute.h"
#include "tests/backends/data.h"
#include "tests/backends/describe.h"
#include "tests/backends/disturb.h"
#include "tests/backends/reference.h"
#include "tests/backends/reference_glue.h"
#include "tests/backends/required.h"

#define wrong(error, ...) td_fail(error, TD_DATA_LOSS, __VA_ARGS__)

enum { MOST_OUTPUTS = 2 };

td_code prepare_job(const td_module *module, int device, const td_job *job, td_plan **plan,
                    td_error *error)
{
    const td_work work = {sizeof work, job};
    double seconds;
    TD_TRY(module->calls.validate(module->instance, device, &work, &seconds, error));
    return module->calls.prepare(module->instance, device, &work, plan, error);
}

static td_code run_plan(td_execution execution, void *const *inputs, void *const *outputs,
                        td_error *error)
{
    execution.cancel = cancel_flag();
    for (int i = 0; i < execution.job->input_count; i++)
        execution.inputs[i].host = inputs[i];
    for (int i = 0; i < execution.job->output_count; i++)
        execution.outputs[i].host = outputs[i];
    return td_execute_plan(&execution, error);
}

td_code run_job(const td_module *module, int device, const td_job *job, void *const *inputs,
                void *const *outputs, td_error *error)
{
    td_plan *plan;
    TD_TRY(prepare_job(module, device, job, &plan, error));
    const td_code code =
        run_plan((td_execution){module, device, job, plan}, inputs, outputs, error);
    module->calls.release_plan(module->instance, plan);
    return code;
}

/* Runs a plan on zeros, in memory that is gone afterwards. */
static td_code wear_in(td_execution execution, td_error *error)
{
    const td_job *job = execution.job;
    const int count = job->input_count + job->output_count;
    guarded memory[2 * TD_MAX_OPERANDS];
    void *data[2 * TD_MAX_OPERANDS] = {0};
    for (int i = 0; i < count; i++) {
        const td_spec *spec =
            i < job->input_count ? &job->inputs[i] : &job->outputs[i - job->input_count];
        memory[i] = guarded_create(td_spec_bytes(spec), false);
        data[i] = memory[i].data;
    }
    const td_code code = run_plan(execution, data, data + job->input_count, error);
    for (int i = 0; i < count; i++)
        guarded_destroy(&memory[i]);
    return code;
}

/* Some trials get a plan that has run before, as the daemon's requests do. */
static td_code run_serially(const harness *h, const td_job *job, void *const *inputs,
                            void *const *outputs, td_error *error)
{
    enum { ONE_IN = 11 };
    td_plan *plan;
    TD_TRY(prepare_job(&h->serial, h->device, job, &plan, error));
    const td_execution execution = {&h->serial, h->device, job, plan};
    td_code code = h->trial_number % ONE_IN == 0 ? wear_in(execution, error) : TD_OK;
    if (code == TD_OK)
        code = run_plan(execution, inputs, outputs, error);
    h->serial.calls.release_plan(h->serial.instance, plan);
    return code;
}

typedef struct buffers {
    guarded input, second;
    guarded outputs[2][MOST_OUTPUTS]; /* from one thread, and from several */
} buffers;

static void buffers_destroy(buffers *b)
{
    guarded_destroy(&b->input);
    guarded_destroy(&b->second);
    for (int run = 0; run < 2; run++)
        for (int i = 0; i < MOST_OUTPUTS; i++)
            guarded_destroy(&b->outputs[run][i]);
}

/* Some trials are first cancelled, or refused memory. The plugin must say so, or else finish. */
static td_code run_disturbed(const harness *h, const td_job *job, void *const *inputs,
                             void *const *outputs, td_error *error)
{
    static const disturbance turns[13] = {{CANCEL, 0}, {CANCEL, 1}, {CANCEL, 2},
                                          {STARVE, 1}, {STARVE, 2}, {STARVE, 3}};
    enum { WORTH_STOPPING = 10000 }; /* elements */
    const disturbance how = turns[(size_t)h->trial_number % TD_COUNT(turns)];
    disturb(how);
    const td_code code = run_job(&h->threaded, h->device, job, inputs, outputs, error);
    disturb((disturbance){UNDISTURBED});
    if (how.kind != UNDISTURBED &&
        code == (how.kind == CANCEL ? TD_CANCELLED : TD_RESOURCE_EXHAUSTED))
        return run_job(&h->threaded, h->device, job, inputs, outputs, error);
    if (code == TD_OK && how.kind == CANCEL && how.at == 0 &&
        td_shape_elements(&job->inputs[0].shape) > WORTH_STOPPING &&
        td_shape_elements(&job->outputs[0].shape) > 0)
        return td_fail(error, TD_UNIMPLEMENTED, "it does not stop when cancelled");
    return code;
}

/* The two runs start from different poison, so a byte that is never written differs too. */
static td_code run_twice(const harness *h, const td_job *job, buffers *b, td_error *error)
{
    for (int run = 0; run < 2; run++) {
        void *const inputs[TD_MAX_OPERANDS] = {b->input.data, b->second.data};
        void *outputs[TD_MAX_OPERANDS] = {0};
        for (int i = 0; i < job->output_count; i++) {
            const guarded output = b->outputs[run][i] =
                guarded_create(td_spec_bytes(&job->outputs[i]), run == 0);
            outputs[i] = memset(output.data, run ? 0xcd : 0x7b, output.bytes);
        }
        TD_TRY(run ? run_disturbed(h, job, inputs, outputs, error)
                   : run_serially(h, job, inputs, outputs, error));
        for (int i = 0; i < job->output_count; i++)
            if (!guards_intact(&b->outputs[run][i]))
                return wrong(error, "it wrote outside output %d", i);
    }
    return TD_OK;
}

typedef struct judge {
    const trial *trial;
    const td_job *job;
    const guarded *outputs;
    td_error *error;
    bool failed;
} judge;

static bool is_within(td_dtype dtype, long double value, bounds b)
{
    if (isnan(value))
        return b.or_nan || isnan(b.low);
    const bool zero_will_do = dtype == TD_BOOL
                                  ? b.low <= 0 && b.high >= 0
                                  : b.or_nan && td_dtype_class_of(dtype) != TD_CLASS_FLOAT;
    if (zero_will_do && (value == 0 || (dtype == TD_BOOL && b.low < b.high)))
        return true;
    return rounded_to(dtype, b.low) <= value && value <= rounded_to(dtype, b.high);
}

static bool judge_element(void *context, int output, int64_t index, bounds expected)
{
    judge *j = context;
    const td_dtype dtype = j->job->outputs[output].dtype;
    const uint8_t *data = j->outputs[output].data;
    const bool must_be_0_or_1 = dtype == TD_BOOL && !only_moves_elements(&j->trial->op);
    const long double value = must_be_0_or_1 ? data[index] : td_element(dtype, data, index);
    const number_list *known = &j->trial->known;
    if (output == 0 && known->count) {
        const long double given = known->at[index],
                          slack = isfinite(given) ? 1e-6L * fabsl(given) : 0;
        if (!is_within(dtype, value, (bounds){given - slack, given + slack}))
            expected = (bounds){given, given};
    }
    j->failed = !is_within(dtype, value, expected);
    if (j->failed)
        td_error_set(j->error, TD_DATA_LOSS,
                     "output %d[%" PRId64 "] is %.20Lg; it must be %.20Lg to %.20Lg", output, index,
                     value, expected.low, expected.high);
    return !j->failed;
}

static td_code check_spec(const trial *t, const td_spec *inferred, const td_spec *expected,
                          td_error *error)
{
    if (inferred->dtype != expected->dtype || !td_shape_equal(&inferred->shape, &expected->shape))
        return wrong(error, "the output is %s %s; it must be %s %s", td_dtype_name(inferred->dtype),
                     td_shape_text(&inferred->shape).text, td_dtype_name(expected->dtype),
                     td_shape_text(&expected->shape).text);
    if (inferred->quant.scale != expected->quant.scale ||
        inferred->quant.zero_point != expected->quant.zero_point)
        return wrong(error, "the output has the wrong scale or zero point");
    if (t->known.count && (int64_t)t->known.count != td_shape_elements(&inferred->shape))
        return wrong(error, "the output is %s; it must have %zu elements",
                     td_shape_text(&inferred->shape).text, t->known.count);
    return TD_OK;
}

static void fill_second(const trial *t, void *data)
{
    if (t->mask.dtype) {
        fill_mask(t, data);
        return;
    }
    fill_input(&(trial){.input = t->other,
                        .filling = t->filling,
                        .seed = t->seed + 6,
                        .values = t->other_values},
               data);
}

static td_code judge_trial(const harness *h, const trial *t, td_error *error)
{
    td_job job;
    td_spec expected;
    const td_spec specs[] = {t->input, t->mask.dtype ? t->mask : t->other};
    const bool has_second = specs[1].dtype != TD_DTYPE_NONE, glue = t->op.kind >= TD_OP_CAST;
    const td_code resolved = td_op_resolve(&t->op, specs, 1 + has_second, &job, error);
    if (t->refused || !(glue ? glue_reference_spec : reference_spec)(&t->op, specs, &expected))
        return resolved == TD_INVALID_ARGUMENT && !t->known.count
                   ? TD_OK
                   : wrong(error, "validation and the trial disagree");
    TD_TRY(resolved);
    TD_TRY(check_spec(t, &job.outputs[0], &expected, error));

    TD_CLEANUP(buffers_destroy)
    buffers b = {guarded_create(td_spec_bytes(&t->input), t->seed % 4 != 0)};
    fill_input(t, b.input.data);
    guarded_make_read_only(&b.input);
    if (has_second) {
        b.second = guarded_create(td_spec_bytes(&specs[1]), true);
        fill_second(t, b.second.data);
        guarded_make_read_only(&b.second);
    }
    TD_TRY(unless_required(h, &job, run_twice(h, &job, &b, error), error));

    judge j = {t, &job, b.outputs[0], error};
    const td_tensor inputs[] = {{specs[0], b.input.data}, {specs[1], b.second.data}};
    if (glue)
        glue_reference_walk(&t->op, inputs, &expected, judge_element, &j);
    else
        reference_walk(&t->op, inputs, has_second ? &inputs[1] : NULL, judge_element, &j);
    if (j.failed)
        return TD_DATA_LOSS;
    for (int i = 0; i < job.output_count; i++)
        if (memcmp(b.outputs[0][i].data, b.outputs[1][i].data, b.outputs[0][i].bytes) != 0)
            return wrong(error, "output %d depends on the threads, or is not all written", i);
    return TD_OK;
}

bool tally_up(tally *t, td_code outcome)
{
    int64_t *count = outcome == TD_OK              ? &t->passed
                     : outcome == TD_UNIMPLEMENTED ? &t->declined
                                                   : &t->failed;
    ++*count;
    return count != &t->failed;
}

static void announce(const char *verdict, int64_t number, const trial *t)
{
    printf("%s trial %" PRId64 ": ", verdict, number);
    describe_trial(t, stdout);
    putchar('\n');
    fflush(stdout);
}

bool is_due(harness *h)
{
    const int64_t number = h->trial_number++;
    if (h->only >= 0)
        return number == h->only;
    return h->every <= 1 || number % h->every == (int64_t)(h->seed % (uint64_t)h->every);
}

void run_trial(harness *h, const trial *t)
{
    const int64_t number = h->trial_number;
    if (!is_due(h))
        return;
    if (h->verbose)
        announce("running", number, t);
    td_error error = {0};
    const td_code code = judge_trial(h, t, &error);
    const bool failed = !tally_up(&h->tally, code);
    if (failed || (code != TD_OK && h->verbose)) {
        announce(failed ? "FAILED" : "declined", number, t);
        printf("    %s\n", error.message);
    }
}
