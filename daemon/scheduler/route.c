/* A shortest path. For each offer of a step it keeps the best way there through the steps before,
 * and that way says where the step's inputs would lie. */
#include "daemon/scheduler/route.h"

#include "core/error.h"

typedef struct leg {
    size_t step;
    const td_offer *offer;
    const struct leg *before;
    double seconds; /* with all before it */
} leg;

static bool writes(const td_request *request, size_t step, const td_home *home)
{
    const td_program_step *writer = &request->program.steps[step];
    const td_home *first = &request->homes[writer->first_output];
    return home >= first && home < first + writer->output_count;
}

/* A copy of a resident tensor is kept, so its cost is spread over as many uses as it has had. */
static double upload_seconds(const td_request *request, const td_offer *offer, const td_home *home)
{
    const double seconds = td_transfer_seconds(offer, TD_UPLOAD, home->bytes);
    if (seconds == 0 || !home->resident)
        return seconds;
    const int64_t misses =
        td_copies_misses(request->memory->copies, td_copy_key_of(home, offer->device));
    return misses < 0 ? 0 : seconds / (double)(misses + 1);
}

static double fetch_seconds(const td_request *request, const leg *to, const td_home *home)
{
    double download = 0;
    for (const leg *earlier = to->before; earlier; earlier = earlier->before) {
        const bool is_source = writes(request, earlier->step, home);
        if (earlier->offer->device == to->offer->device &&
            (is_source || td_step_reads(request, earlier->step, home)))
            return 0;
        if (is_source && home->needed_until != TD_FOR_GOOD)
            download = td_transfer_seconds(earlier->offer, TD_DOWNLOAD, home->bytes);
        if (is_source)
            break;
    }
    return download + upload_seconds(request, to->offer, home);
}

static leg extend(const td_request *request, const leg *before, size_t index, const td_offer *offer)
{
    const td_program_step *step = &request->program.steps[index];
    leg next = {index, offer, before, td_expected_seconds(offer->plan)};
    next.seconds += before ? before->seconds : 0;
    if (!before || before->offer->device != offer->device)
        next.seconds += td_backlog_seconds(offer);
    for (size_t i = 0; i < step->input_count; i++)
        next.seconds += fetch_seconds(request, &next, td_home_of(request, step->inputs[i]));
    for (size_t i = 0; i < step->output_count; i++) {
        const td_home *home = &request->homes[step->first_output + i];
        if (home->needed_until >= request->program.resolved_count)
            next.seconds += td_transfer_seconds(offer, TD_DOWNLOAD, home->bytes);
    }
    return next;
}

static void follow(td_request *request, const leg *last)
{
    size_t first_away = SIZE_MAX;
    bool may_rerun = false;
    for (const leg *each = last; each; each = each->before) {
        td_placement *placement = &request->placements[each->step];
        const td_backend_device *device = each->offer->device;
        placement->is_optional = td_is_direct(placement->offers[0].device) && !td_is_direct(device);
        placement->chosen = *each->offer;
        may_rerun |= placement->is_optional;
        if (!device->facts.host_memory)
            first_away = each->step;
    }
    request->rerun_from = may_rerun ? first_away : SIZE_MAX;
}

td_code td_route(td_request *request, td_error *error)
{
    const leg *ends = NULL;
    size_t end_count = 0;
    for (size_t step = request->next_step; step < request->program.resolved_count; step++) {
        const td_placement *placement = &request->placements[step];
        if (td_step_is_alias(request, step))
            continue;
        leg *legs = TD_ARENA_NEW(&request->arena, leg, placement->offer_count);
        if (!legs)
            return td_out_of_memory(error);
        size_t count = 0;
        for (size_t i = 0; i < placement->offer_count; i++) {
            if (!placement->offers[i].is_eligible)
                continue;
            leg *best = &legs[count++];
            *best = extend(request, ends, step, &placement->offers[i]);
            for (size_t end = 1; end < end_count; end++) {
                const leg other = extend(request, &ends[end], step, &placement->offers[i]);
                *best = other.seconds < best->seconds ? other : *best;
            }
        }
        ends = legs;
        end_count = count;
    }
    const leg *best = ends;
    for (size_t end = 1; end < end_count; end++)
        best = ends[end].seconds < best->seconds ? &ends[end] : best;
    follow(request, best);
    return TD_OK;
}
