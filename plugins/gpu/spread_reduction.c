/* A sum's error grows with the longest chain of additions, and 4e-6 allows 67 of them. The first
 * pass has at most 15 + 15 for a thread's 256 loads and one for each level of a tree. Later passes
 * have 3 for a thread's 4 states, so 2^32 elements need at most 66. */
#include "plugins/gpu/spread.h"

enum { MOST_STEPS = 16, MOST_ROUNDS = 16, COMBINING_STEPS = 4 };

static int log_of(int64_t count)
{
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

static void list_loops(const gpu_nest *nest, const gpu_box *box, int short_run, gpu_arguments *a)
{
    for (int i = nest->count - 1; i >= 0; i--) {
        const gpu_axis *axis = &nest->axes[i];
        const gpu_extent *extent = &box->extents[i];
        const int64_t count = axis->reduced ? extent->size : extent->outputs;
        *(axis->reduced ? &a->reduced[a->reduced_loops++] : &a->kept[a->kept_loops++]) =
            (gpu_loop){(int)count, gpu_pitch_over(axis->pitch, count),
                       gpu_pitch_over(axis->mask_pitch, count), (int)axis->position_pitch};
    }
    if (a->kept_loops == 0)
        a->kept[a->kept_loops++].count = 1;
    if (a->reduced_loops == 0)
        a->reduced[a->reduced_loops++].count = 1;
    /* A short run would leave lanes idle, and joining them would be much of the work. Narrower
     * elements are better loaded together all the same. */
    const bool is_short =
        a->options.in_bytes == 4 && a->reduced[0].count <= short_run && a->kept[0].count >= 4;
    a->along = nest->count > 0 && nest->axes[nest->count - 1].reduced && !is_short;
}

/* Needs the items, the team and the rounds. */
static void count_groups(gpu_spread *spread)
{
    gpu_arguments *a = &spread->arguments;
    a->parts = (int)td_max(td_ceil_div(a->pieces, a->rounds << (a->team_log - a->abreast_log)), 1);
    a->groups_per_part = (int)td_ceil_div(a->items, GROUP >> a->team_log);
    spread->groups = (int64_t)a->groups_per_part * a->parts;
}

/* Large enough to fill the device, and to save a pass, while each thread keeps a few loads. Across
 * outputs, the threads of a group must still cover a stretch of memory together. */
static int team_log_for(const gpu_device *device, const gpu_arguments *a, int64_t loads)
{
    enum { FEWEST_LOADS = 4, FEWEST_TEAMS = 8 };
    const int64_t teams = a->along ? 1 : td_min(td_ceil_div(a->kept[0].count, 4), FEWEST_TEAMS);
    int log = a->abreast_log;
    while (log < log_of(GROUP) - log_of(teams) && loads >> log >= 2 * FEWEST_LOADS &&
           ((int64_t)a->items << log < device->traits.threads ||
            loads >> log > MOST_STEPS * MOST_ROUNDS))
        log++;
    return log;
}

gpu_spread gpu_spread_reduction(const gpu_device *device, const gpu_recipe *recipe,
                                const gpu_nest *nest, const gpu_box *box)
{
    gpu_spread spread = {KERNEL_REDUCE, .arguments = recipe->common};
    gpu_arguments *a = &spread.arguments;
    list_loops(nest, box, device->like_gpu ? 7 : 64, a);
    int64_t lines = 1;
    for (int i = 1; i < a->reduced_loops; i++)
        lines *= a->reduced[i].count;
    const int64_t row = a->kept[0].count, line = td_ceil_div(a->reduced[0].count, a->along ? 4 : 1);
    a->elements = (int)(lines * a->reduced[0].count);
    a->items = (int)(a->along ? box->outputs : box->outputs / row * td_ceil_div(row, 4));

    /* Four threads abreast read a cache line. Beyond that, more loads each mean less to join. */
    if (device->like_gpu && a->along)
        a->abreast_log =
            log_of(td_clamp(td_ceil_div(line, MOST_STEPS), td_min(td_ceil_div(line, 2), 4), GROUP));
    a->team_log = team_log_for(device, a, lines * line);
    const int crews_log = log_of(lines * td_ceil_div(line, MOST_STEPS) + 1) - 1;
    if (!a->along && device->like_gpu)
        a->abreast_log = (int)td_min(a->team_log, log_of(line + 1) - 1);
    a->abreast_log = (int)td_clamp(td_max(a->abreast_log, a->team_log - crews_log), 0, a->team_log);

    const int64_t turns = td_ceil_div(line, 1 << a->abreast_log);
    a->pieces_per_line = (int)td_max(td_ceil_div(turns, MOST_STEPS), 1);
    a->steps = (int)td_ceil_div(turns, a->pieces_per_line);
    a->pieces = (int)(lines * a->pieces_per_line);
    a->rounds = MOST_ROUNDS;
    count_groups(&spread);
    /* With a second pass to come anyway, more parts cost little. */
    while (a->parts > 1 && a->rounds > 1 && spread.groups * GROUP < device->traits.threads) {
        a->rounds /= 2;
        count_groups(&spread);
    }
    return spread;
}

gpu_spread gpu_spread_combining(const gpu_recipe *recipe, int64_t outputs, int64_t parts)
{
    gpu_spread spread = {KERNEL_COMBINE, .arguments = recipe->common};
    gpu_arguments *a = &spread.arguments;
    a->kept[a->kept_loops++] = (gpu_loop){(int)outputs, 1};
    a->reduced[a->reduced_loops++] = (gpu_loop){(int)parts, (int)outputs};
    a->items = (int)td_ceil_div(outputs, 4);
    a->team_log = a->abreast_log = log_of(td_min(td_ceil_div(parts, COMBINING_STEPS), GROUP));
    a->steps = COMBINING_STEPS;
    a->pieces = a->pieces_per_line = (int)td_ceil_div(parts, COMBINING_STEPS << a->team_log);
    a->rounds = 1;
    count_groups(&spread);
    return spread;
}
