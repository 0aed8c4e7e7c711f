/* A plugin that runs baseline.gpu. It is the real one with this file linked in place of its plan.c
 * and bodies.c, so both launch and hold memory in the same way. */
#include "core/error.h"
#include "plugins/gpu/plan.h"
#include "plugins/gpu/source.h"

extern const char gpu_source_baseline[];

enum { MOST_TURNS = 1 << 15 }; /* of the inner loop, in one launch */

void gpu_write_body(const gpu_variant *variant, FILE *out)
{
    (void)variant;
    fputs(gpu_source_baseline, out);
}

td_code gpu_estimate(const gpu_device *device, const td_job *job, double *seconds, td_error *error)
{
    *seconds = 1;
    if ((int64_t)td_spec_bytes(&job->inputs[0]) > device->traits.most_bound_bytes)
        return gpu_decline(error, "the baseline does not tile");
    return TD_OK;
}

/* Gives each launch a piece of the inner loop, and the last one's accumulators as its mask. */
static td_code chain(td_plan *plan, gpu_launch_plan whole, td_error *error)
{
    const gpu_loop inner = whole.spread.arguments.reduced[0];
    const int64_t state_bytes = whole.spread.arguments.items * (int64_t)sizeof(float);
    const int parts = (int)td_max(td_ceil_div(inner.count, MOST_TURNS), 1);
    plan->launches = calloc((size_t)parts, sizeof *plan->launches);
    if (!plan->launches)
        return td_out_of_memory(error);
    for (int part = 0; part < parts; part++) {
        gpu_launch_plan *launch = &plan->launches[plan->count++];
        gpu_arguments *a = &launch->spread.arguments;
        *launch = whole;
        a->parts = parts;
        a->first_part = part;
        a->in_first = part * MOST_TURNS * inner.stride;
        a->reduced[0].count = (int)td_min(inner.count - part * MOST_TURNS, MOST_TURNS);
        if (part > 0)
            launch->bindings[GPU_MASK] = launch[-1].bindings[GPU_OUTPUT];
        if (part < parts - 1) {
            launch->bindings[GPU_OUTPUT] =
                (gpu_binding){SOURCE_STATES, part % 2, .bytes = state_bytes};
            plan->state_bytes[part % 2] = state_bytes;
        }
    }
    return TD_OK;
}

static td_code spread_plainly(td_plan *plan, const td_job *job, gpu_spread *spread, td_error *error)
{
    gpu_nest nest;
    TD_TRY(gpu_recipe_of(plan->device, job, &plan->recipe, error));
    TD_TRY(gpu_nest_of(job, &plan->recipe, &nest, error));
    const gpu_cut cut = gpu_cut_input(&nest, INT64_MAX);
    const gpu_box box = gpu_box_at(&nest, &cut, 0, 0);
    *spread = nest.is_reduction
                  ? gpu_spread_reduction(plan->device, &plan->recipe, &nest, &box)
                  : gpu_spread_pooling(plan->device, &plan->recipe, &nest, &box, false);
    gpu_arguments *a = &spread->arguments;
    if (a->kept_loops > 2 || a->reduced_loops > 2 || a->options.dilated)
        return gpu_decline(error, "the baseline has two loops of each kind, and no dilation");
    a->reduced[1].count += a->reduced_loops < 2;
    a->items = (int)box.outputs;
    plan->recipe.common.options.pooling = !nest.is_reduction;
    return TD_OK;
}

td_code gpu_plan_launches(td_plan *plan, const td_job *job, td_error *error)
{
    gpu_launch_plan whole = {
        .bindings = {[GPU_INPUT] = {SOURCE_TENSOR,
                                    .bytes = (int64_t)td_spec_bytes(&job->inputs[0])},
                     [GPU_OUTPUT] = {SOURCE_TENSOR,
                                     .bytes = (int64_t)td_spec_bytes(&job->outputs[0])}},
    };
    gpu_arguments *a = &whole.spread.arguments;
    if (job->op.kind == TD_OP_RESHAPE) {
        whole.spread.kernel = KERNEL_COMBINE;
        a->items = (int)(whole.bindings[GPU_INPUT].bytes / 16);
        a->in_last = 4 * a->items - 1;
    } else {
        TD_TRY(spread_plainly(plan, job, &whole.spread, error));
        a->in_last = (int)td_shape_elements(&job->inputs[0].shape) - 1;
    }
    for (gpu_kernel kernel = 0; kernel < KERNEL_END; kernel++)
        plan->recipe.may_need[kernel] = kernel == whole.spread.kernel;
    whole.spread.groups = td_ceil_div(a->items, GROUP);
    return chain(plan, whole, error);
}
