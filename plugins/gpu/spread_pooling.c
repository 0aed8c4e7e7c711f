#include "plugins/gpu/spread.h"

/* A thread's chain of additions is as long as the sides of its block of taps together, and accuracy
 * allows about 64 in all: see spread_reduction.c. llvmpipe also ends loops after 65,535 turns. */
enum { MOST_BLOCK_SIDES = 40, MOST_TILE_SIDES = 62, MOST_TILE_COLUMN = 1024, MOST_ROWS = 8 };

static gpu_windows windows_of(const gpu_axis *axis, const gpu_extent *extent, bool adaptive)
{
    const td_pool_axis *w = &axis->windows;
    gpu_windows windows = {
        .size = (int)extent->size,
        .pitch = gpu_pitch_over(axis->pitch, extent->size),
        .outputs = (int)extent->outputs,
        .start = (int)(extent->first_output * w->stride - w->pad_begin - extent->first),
        .stride = (int)w->stride,
        .taps = (int)w->kernel,
        .dilation = (int)w->dilation,
        .padded_end = (int)td_min(w->input + w->pad_end - extent->first, 1 << 30),
        .block = (int)td_clamp(td_ceil_div(extent->size, w->dilation), 1, w->kernel),
    };
    if (adaptive) {
        windows.start = (int)(td_pool_window(w, extent->first_output).first - extent->first);
        windows.stride = (int)(w->input / w->output);
        windows.excess = (int)(w->input % w->output);
        windows.bins = w->adaptive ? (int)w->output : 1;
        windows.carried = (int)(extent->first_output * windows.excess % windows.bins);
    }
    return windows;
}

static void spread_directly(const gpu_device *device, gpu_spread *spread)
{
    gpu_arguments *a = &spread->arguments;
    /* Lanes that share a load run through the real taps of any of them. */
    if (a->options.lanes_lie == LANES_ADJACENT || a->options.lanes_lie == LANES_ALTERNATE)
        a->width.block = (int)td_min(a->width.block + 8, a->width.taps);
    gpu_windows *axes[] = {&a->depth, &a->height, &a->width};
    const int reach[] = {a->depth.block, a->height.block, a->width.block};
    while (a->depth.block + a->height.block + a->width.block > MOST_BLOCK_SIDES) {
        gpu_windows *longest = axes[0];
        for (size_t i = 1; i < TD_COUNT(axes); i++)
            longest = axes[i]->block > longest->block ? axes[i] : longest;
        longest->block = (longest->block + 1) / 2;
    }
    for (size_t i = 0; i < TD_COUNT(axes); i++) {
        axes[i]->blocks = (int)td_ceil_div(reach[i], axes[i]->block);
        a->parts *= axes[i]->blocks;
    }

    const int64_t cells =
        (int64_t)a->planes * a->depth.outputs * a->column_cells * a->channel_cells;
    const int64_t rows =
        td_clamp(cells * a->height.outputs * a->parts / device->traits.threads, 1, MOST_ROWS);
    const int64_t bands = td_ceil_div(a->height.outputs, rows);
    a->rows = (int)td_ceil_div(a->height.outputs, bands);
    a->items = (int)(cells * td_ceil_div(a->height.outputs, a->rows));
    spread->groups = td_ceil_div((int64_t)a->items * a->parts, GROUP);
}

/* The size of each of the fewest even pieces that are at most `most`. */
static int evenly(int64_t total, int64_t most)
{
    return (int)td_ceil_div(total, td_ceil_div(total, most));
}

/* False if the windows are too large for a tile. */
static bool spread_in_tiles(const gpu_recipe *recipe, gpu_spread *spread)
{
    enum { MOST_CHANNEL_CELLS = 8 };
    gpu_arguments *a = &spread->arguments;
    const int64_t room = gpu_tile_cells(recipe->fold, recipe->fp64);
    const int64_t reach = (int64_t)(a->width.taps - 1) * a->width.dilation;
    const int64_t halo = a->options.lanes_lie == LANES_CHANNELS ? reach : td_ceil_div(reach, 4);
    const bool rounds = recipe->fold < FOLD_INTEGERS;
    if (2 * halo > room || a->depth.block * a->height.block > MOST_TILE_COLUMN ||
        (rounds && a->depth.block - 1 + a->height.block + a->width.taps > MOST_TILE_SIDES))
        return false;

    a->tile_channels = evenly(a->channel_cells, td_clamp(room / (3 * halo), 1, MOST_CHANNEL_CELLS));
    a->tile_columns =
        evenly(a->column_cells, (room / a->tile_channels - halo - 1) / a->width.stride + 1);
    a->tile_span = (int)((a->tile_columns - 1) * a->width.stride + halo + 1);
    const int64_t rows = (int64_t)a->planes * a->depth.outputs * a->height.outputs;
    a->rows = evenly(rows, room / (a->tile_span * a->tile_channels));
    spread->groups = td_ceil_div(rows, a->rows) * td_ceil_div(a->column_cells, a->tile_columns) *
                     td_ceil_div(a->channel_cells, a->tile_channels);
    a->items = (int)spread->groups;
    spread->kernel = KERNEL_TILE;
    return true;
}

gpu_spread gpu_spread_pooling(const gpu_device *device, const gpu_recipe *recipe,
                              const gpu_nest *nest, const gpu_box *box, bool alone)
{
    gpu_spread spread = {KERNEL_POOL, .arguments = recipe->common};
    gpu_arguments *a = &spread.arguments;
    gpu_windows *axes[] = {[AXIS_DEPTH] = &a->depth, &a->height, &a->width};
    for (int i = AXIS_DEPTH; i <= AXIS_WIDTH; i++)
        *axes[i] = windows_of(&nest->axes[i], &box->extents[i], a->options.adaptive);
    const bool by_channel = a->options.lanes_lie == LANES_CHANNELS;
    if (!by_channel)
        a->width.pitch = 1;
    a->planes = (int)box->extents[AXIS_PLANES].outputs;
    a->plane_pitch = gpu_pitch_over(nest->axes[AXIS_PLANES].pitch, a->planes);
    a->channels = (int)box->extents[AXIS_CHANNELS].outputs;
    a->channel_cells = (int)td_ceil_div(a->channels, 4);
    a->column_cells = (int)td_ceil_div(a->width.outputs, by_channel ? 1 : 4);
    a->parts = 1;
    if (!alone || !recipe->may_need[KERNEL_TILE] || !spread_in_tiles(recipe, &spread))
        spread_directly(device, &spread);
    return spread;
}
