#include "plugins/gpu/plan.h"

#include "core/error.h"

/* Offsets into a box, with a window's reach added, fit in an int. A box is also brief enough for a
 * display's watchdog, and for a cancellation to take effect. */
enum { MOST_BOX_BYTES = 1 << 28, MOST_BOX_TAPS = 1 << 29, MOST_BOXES = 1 << 15 };
enum { USUAL_STATE_BYTES = 1 << 24, MOST_STATE_BYTES = 1 << 26 };

typedef struct planner {
    const gpu_device *device;
    const td_job *job;
    gpu_recipe recipe;
    gpu_nest nest;
    gpu_cut cut;
    int64_t blocks, shares;
} planner;

static gpu_spread spread_box(const planner *p, const gpu_box *box)
{
    return p->nest.is_reduction
               ? gpu_spread_reduction(p->device, &p->recipe, &p->nest, box)
               : gpu_spread_pooling(p->device, &p->recipe, &p->nest, box, p->shares == 1);
}

static int64_t state_bytes(const gpu_recipe *recipe, int64_t outputs, int64_t parts)
{
    return parts > 1
               ? outputs * parts * gpu_state_words(recipe->fold) * gpu_word_bytes(recipe->fp64)
               : 0;
}

static double taps_in_box(const planner *p)
{
    double taps = 1;
    for (int i = 0; i < p->nest.count; i++)
        taps *= (double)p->cut.outputs[i] * (double)p->cut.taps[i];
    return taps;
}

/* The first box has the most outputs, but padding may leave it fewer taps than others. */
static gpu_box largest_box(const planner *p)
{
    gpu_box box = gpu_box_at(&p->nest, &p->cut, 0, 0);
    for (int i = 0; i < p->nest.count && !p->nest.is_reduction; i++)
        box.extents[i].size = p->cut.taps[i] * p->nest.axes[i].windows.dilation;
    return box;
}

static int64_t states_for_box(const planner *p)
{
    const gpu_box box = largest_box(p);
    return state_bytes(&p->recipe, box.outputs, p->shares * spread_box(p, &box).arguments.parts);
}

static bool outputs_fit(const planner *p, int64_t most_bytes)
{
    int64_t bytes = p->job->output_count > 1 ? 8 : p->recipe.common.options.out_bytes;
    for (int i = 0; i < p->nest.count; i++) {
        const td_pool_axis *axis = &p->nest.axes[i].windows;
        bytes *= p->cut.outputs[i];
        if (axis->adaptive && p->cut.outputs[i] > (1 << 30) / axis->output)
            return false;
    }
    return bytes <= most_bytes && taps_in_box(p) <= MOST_BOX_TAPS &&
           states_for_box(p) <= USUAL_STATE_BYTES;
}

static td_code divide(planner *p, td_error *error)
{
    TD_TRY(gpu_recipe_of(p->device, p->job, &p->recipe, error));
    if (td_shape_elements(&p->job->outputs[0].shape) == 0)
        return TD_OK;
    TD_TRY(gpu_nest_of(p->job, &p->recipe, &p->nest, error));

    const gpu_traits *traits = &p->device->traits;
    const gpu_options *options = &p->recipe.common.options;
    const int64_t most_bytes = td_min(traits->most_bound_bytes - traits->alignment, MOST_BOX_BYTES);
    p->cut = gpu_cut_input(&p->nest, most_bytes / td_max(options->in_bytes, options->mask_bytes));
    p->shares = gpu_cut_shares(&p->nest, &p->cut);
    while (!outputs_fit(p, most_bytes) && gpu_cut_outputs(&p->nest, &p->cut))
        ;
    p->blocks = gpu_cut_blocks(&p->nest, &p->cut);
    if ((double)p->blocks * (double)p->shares > MOST_BOXES || states_for_box(p) > MOST_STATE_BYTES)
        return gpu_decline(error,
                           "it would take more than %d launches, or %d MiB of partial results",
                           MOST_BOXES, MOST_STATE_BYTES >> 20);
    return TD_OK;
}

/* Only a first guess: the scheduler measures. */
td_code gpu_estimate(const gpu_device *device, const td_job *job, double *seconds, td_error *error)
{
    planner p = {device, job};
    TD_TRY(divide(&p, error));
    const bool emulated = device->traits.listed.kind != TD_DEVICE_GPU;
    const double per_launch = 30e-6, per_tap = emulated                            ? 1e-9
                                               : device->traits.listed.host_memory ? 1e-10
                                                                                   : 1e-11;
    *seconds =
        per_launch + (double)(p.blocks * p.shares) * (per_launch + taps_in_box(&p) * per_tap);
    return TD_OK;
}

static td_code append(td_plan *plan, gpu_spread spread, td_error *error)
{
    if (plan->count == plan->capacity) {
        const int64_t capacity = 2 * plan->capacity + 2;
        gpu_launch_plan *grown = reallocarray(plan->launches, (size_t)capacity, sizeof *grown);
        if (!grown)
            return td_out_of_memory(error);
        plan->launches = grown;
        plan->capacity = capacity;
    }
    plan->launches[plan->count++] = (gpu_launch_plan){spread};
    return TD_OK;
}

/* Binds `count` elements from `first` on, and gives where the kernel finds the first. */
static int bind_tensor(const planner *p, gpu_binding *binding, int64_t first, int64_t count,
                       int size)
{
    const int64_t early = first * size % p->device->traits.alignment;
    *binding =
        (gpu_binding){SOURCE_TENSOR, .offset = first * size - early, .bytes = early + count * size};
    return (int)(early / size);
}

static void read_tensors(const planner *p, gpu_launch_plan *launch, const gpu_box *box)
{
    gpu_arguments *a = &launch->spread.arguments;
    launch->starts_box = true;
    if (td_shape_elements(&p->job->inputs[0].shape) == 0)
        return;
    a->in_first =
        bind_tensor(p, &launch->bindings[GPU_INPUT], box->first, box->span, a->options.in_bytes);
    a->in_last = a->in_first + (int)box->span - 1;
    /* Pooling's positions are offsets, so its kernels add the first to where they read. */
    a->position_first = (int)(box->first_position - (p->nest.is_reduction ? 0 : a->in_first));
    if (a->options.mask_bytes == 0)
        return;
    a->mask_first = bind_tensor(p, &launch->bindings[GPU_MASK], box->first_mask, box->mask_span,
                                a->options.mask_bytes);
    a->mask_last = a->mask_first + (int)box->mask_span - 1;
}

/* The launch gives results if its part is the only one, and else states. */
static void write_outputs(const planner *p, td_plan *plan, gpu_launch_plan *launch,
                          const gpu_box *box, int64_t parts, int states)
{
    gpu_arguments *a = &launch->spread.arguments;
    if (parts > 1) {
        const int64_t bytes = state_bytes(&p->recipe, box->outputs, parts);
        launch->bindings[GPU_OUTPUT] = (gpu_binding){SOURCE_STATES, states, .bytes = bytes};
        plan->state_bytes[states] = td_max(plan->state_bytes[states], bytes);
        a->out_part_pitch = (int)box->outputs;
        a->out_word_pitch = (int)(box->outputs * parts);
        return;
    }
    a->out_first = bind_tensor(p, &launch->bindings[GPU_OUTPUT], box->first_output, box->outputs,
                               a->options.out_bytes);
    if (p->job->output_count > 1)
        a->indices_first =
            bind_tensor(p, &launch->bindings[GPU_INDICES], box->first_output, box->outputs, 8);
}

static td_code plan_block(const planner *p, td_plan *plan, int64_t block, td_error *error)
{
    const int64_t first_launch = plan->count;
    int64_t parts = 0;
    gpu_box box = {0};
    for (int64_t share = 0; share < p->shares; share++) {
        box = gpu_box_at(&p->nest, &p->cut, block, share);
        TD_TRY(append(plan, spread_box(p, &box), error));
        gpu_launch_plan *launch = &plan->launches[plan->count - 1];
        read_tensors(p, launch, &box);
        launch->spread.arguments.first_part = (int)parts;
        parts += launch->spread.arguments.parts;
    }
    for (int64_t i = first_launch; i < plan->count; i++)
        write_outputs(p, plan, &plan->launches[i], &box, parts, 0);

    for (int states = 0; parts > 1; states = !states) {
        TD_TRY(append(plan, gpu_spread_combining(&p->recipe, box.outputs, parts), error));
        gpu_launch_plan *launch = &plan->launches[plan->count - 1];
        gpu_arguments *a = &launch->spread.arguments;
        launch->bindings[GPU_INPUT] = launch[-1].bindings[GPU_OUTPUT];
        a->in_word_pitch = (int)(box.outputs * parts);
        a->in_last = a->in_word_pitch * gpu_state_words(p->recipe.fold) - 1;
        parts = a->parts;
        write_outputs(p, plan, launch, &box, parts, !states);
    }
    return TD_OK;
}

td_code gpu_plan_launches(td_plan *plan, const td_job *job, td_error *error)
{
    planner p = {plan->device, job};
    TD_TRY(divide(&p, error));
    plan->recipe = p.recipe;
    for (int64_t block = 0; block < p.blocks; block++)
        TD_TRY(plan_block(&p, plan, block, error));
    return TD_OK;
}
