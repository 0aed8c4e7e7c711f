#include "daemon/backends/convoy.h"

#include <math.h>

#include "core/error.h"
#include "daemon/backends/channel.h"

/* Of one rider. All of them then fit on half a desk, which leaves the rest for dynamic outputs. */
enum {
    MOST_OPERANDS = TD_MOST_OPERANDS / TD_MOST_RIDERS,
    MOST_BYTES = TD_DESK_BYTES / TD_MOST_RIDERS / 2
};

bool td_convoy_takes(const td_backend_device *device, const td_launch *launch)
{
    if (!launch->model || !device->backend->isolated || !device->facts.host_memory)
        return false;
    const td_run shapes = td_shapes_of_model(launch);
    const int count = shapes.input_count + shapes.output_count;
    size_t bytes = 0;
    for (int i = 0; i < count && i < MOST_OPERANDS && bytes <= MOST_BYTES; i++)
        if (td_shape_is_known(&td_run_spec(&shapes, i)->shape))
            bytes += td_spec_bytes(td_run_spec(&shapes, i));
    return count <= MOST_OPERANDS && bytes <= MOST_BYTES;
}

int td_convoy_board(td_convoy *convoy, td_cached_plan *plan, const td_launch *launch)
{
    const td_handle handle = td_plan_handle(plan);
    td_child *child = td_child_of(td_plan_device(plan)->backend);
    if (!convoy->channel)
        td_channel_enter(child, handle.life, NULL, &convoy->channel, NULL);
    td_channel *channel = convoy->channel;
    if (!channel || channel->life != handle.life)
        return -1;

    const td_run shapes = td_shapes_of_model(launch);
    const int first = convoy->operand_count, count = shapes.input_count + shapes.output_count;
    for (int i = 0; i < count; i++) {
        const td_spec *spec = td_run_spec(&shapes, i);
        const size_t bytes = td_shape_is_known(&spec->shape) ? td_spec_bytes(spec) : 0;
        channel->desk->specs[first + i] = *spec;
        channel->desk->spots[first + i] =
            td_channel_put(channel, i < shapes.input_count ? launch->inputs[i].data : NULL, bytes);
    }
    channel->desk->runs[convoy->count] =
        (td_desk_run){handle.pointer, shapes.input_count, shapes.output_count, -1};
    convoy->riders[convoy->count] = (struct td_rider){td_plan_retain(plan), first, -1};
    convoy->operand_count += count;
    return convoy->count++;
}

static td_order order_of(const td_convoy *convoy)
{
    return (td_order){TD_ORDER_RUN_ALL, td_plan_device(convoy->riders[0].plan)->index,
                      convoy->count, .bytes = convoy->channel->desk_used};
}

static td_code come_back(td_convoy *convoy)
{
    const td_order order = order_of(convoy);
    convoy->is_away = false;
    return td_channel_receive(convoy->channel, &order, &(td_answer){0}, NULL);
}

void td_convoy_drive(td_convoy *convoy)
{
    if (convoy->count == 0)
        return;
    const td_order order = order_of(convoy);
    const int64_t start = td_now_ns();
    convoy->is_away = td_channel_send(convoy->channel, &order, -1, NULL) == TD_OK;
    if (!convoy->is_away || !td_channel_answers_soon(convoy->channel) || come_back(convoy) != TD_OK)
        return;
    const volatile td_desk *desk = convoy->channel->desk;
    const double most = (double)(td_now_ns() - start) * 1e-9;
    for (int i = 0; i < convoy->count; i++)
        convoy->riders[i].seconds = fmin(desk->runs[i].seconds, most);
}

bool td_convoy_has_brought(const td_convoy *convoy, int seat)
{
    return seat >= 0 && convoy->riders[seat].seconds >= 0;
}

td_code td_convoy_alight(const td_convoy *convoy, int seat, td_launch *launch, td_error *error)
{
    const struct td_rider *rider = &convoy->riders[seat];
    const td_run shapes = td_shapes_of_model(launch);
    launch->compute_ns = (int64_t)(rider->seconds * 1e9);
    for (int i = 0; i < shapes.output_count; i++)
        TD_TRY(td_channel_fetch(convoy->channel, rider->first_operand, &shapes, i, launch, error));
    return TD_OK;
}

void td_convoy_clear(td_convoy *convoy)
{
    if (convoy->is_away) {
        __atomic_store_n(&convoy->channel->desk->cancel, 1, __ATOMIC_RELAXED);
        come_back(convoy);
    }
    td_channel_leave(&convoy->channel);
    for (int i = 0; i < convoy->count; i++)
        td_plan_release(convoy->riders[i].plan);
}
