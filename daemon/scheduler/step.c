#include "daemon/scheduler/step.h"

#include "core/error.h"
#include "daemon/scheduler/binding.h"
#include "daemon/scheduler/layout.h"

typedef struct stint {
    td_launch launch;
    td_request *request;
    const td_program_step *step;
    const td_offer *at;
    td_place *inputs, *outputs;
    td_place few[TD_MAX_OPERANDS];
} stint;

static td_place on_host(const td_home *home)
{
    const td_buffer *buffer = td_home_buffer(home);
    return buffer && buffer->fd >= 0
               ? (td_place){home->data, buffer->data, buffer->capacity, buffer->fd}
               : (td_place){home->data};
}

/* Whether a step takes its tensors in this device's own memory. */
static bool works_in(const td_request *request, size_t step, const td_backend_device *device)
{
    return !device->facts.host_memory && request->placements[step].chosen.device == device &&
           !td_model_of(&request->graph.steps[step]);
}

static bool is_wanted_on_host(const stint *s, const td_home *output)
{
    const td_request *request = s->request;
    if (output->needed_until >= request->program.resolved_count)
        return true;
    for (size_t i = request->next_step + 1; i <= output->needed_until; i++)
        if (!works_in(request, i, s->at->device) && !td_step_is_alias(request, i) &&
            td_step_reads(request, i, output))
            return true;
    return false;
}

/* When the device is full, its copies of resident tensors give way. */
static bool make_room(const stint *s, td_code failure, size_t bytes)
{
    return failure == TD_RESOURCE_EXHAUSTED && !s->launch.model &&
           td_copies_evict(s->request->memory->copies, s->at->device, bytes);
}

static td_code allocate(const stint *s, td_home *home, td_error *error)
{
    td_home_leave_device(home);
    home->device = s->at->device;
    td_code code;
    do
        code = td_device_memory_create(home->device, home->bytes, &s->launch.wait, &home->on_device,
                                       error);
    while (make_room(s, code, home->bytes));
    return code;
}

static td_code upload(const stint *s, td_home *home, td_error *error)
{
    td_copies *copies = s->request->memory->copies;
    if (home->resident) {
        td_home_leave_device(home);
        home->device = s->at->device;
        home->on_device = td_copies_find(copies, td_copy_key_of(home, home->device));
        if (home->on_device)
            return TD_OK;
    }
    const int64_t start = td_now_ns();
    TD_TRY(allocate(s, home, error));
    TD_TRY(td_device_upload(home->on_device, on_host(home), home->bytes, &s->launch.wait, error));
    td_note_transfer(s->at->station, TD_UPLOAD, home->bytes, td_now_ns() - start);
    if (home->resident)
        td_copies_keep(copies, td_copy_key_of(home, home->device), home->on_device);
    return TD_OK;
}

static td_code move_in(const stint *s, td_error *error)
{
    for (size_t i = 0; i < s->step->input_count; i++) {
        td_home *home = td_home_of(s->request, s->step->inputs[i]);
        if (home->device != s->at->device && home->bytes > TD_CARRIED_BYTES)
            TD_TRY(upload(s, home, error));
        s->inputs[i].on_device = home->device == s->at->device ? home->on_device : NULL;
    }
    for (size_t i = 0; i < s->step->output_count; i++) {
        td_home *home = &s->request->homes[s->step->first_output + i];
        if (home->bytes > TD_CARRIED_BYTES || (home->bytes > 0 && !is_wanted_on_host(s, home)))
            TD_TRY(allocate(s, home, error));
        s->outputs[i].on_device = home->on_device;
    }
    return TD_OK;
}

static td_code move_out(const stint *s, td_error *error)
{
    for (size_t i = 0; i < s->step->output_count; i++) {
        const td_home *home = &s->request->homes[s->step->first_output + i];
        if (!home->on_device || !is_wanted_on_host(s, home))
            continue;
        const int64_t start = td_now_ns();
        TD_TRY(td_device_download(on_host(home), home->on_device, home->bytes, &s->launch.wait,
                                  error));
        td_note_transfer(s->at->station, TD_DOWNLOAD, home->bytes, td_now_ns() - start);
    }
    return TD_OK;
}

static void free_spent(const stint *s)
{
    for (size_t i = 0; i < s->step->input_count + s->step->output_count; i++) {
        td_home *home =
            td_home_of(s->request, i < s->step->input_count
                                       ? s->step->inputs[i]
                                       : s->step->first_output + i - s->step->input_count);
        if (home->needed_until <= s->request->next_step)
            td_home_leave_device(home);
    }
}

static td_code place_output(td_launch *launch, int output, const td_spec *spec, td_place *place,
                            td_error *error)
{
    const stint *s = TD_CONTAINER_OF(launch, stint, launch);
    td_request *request = s->request;
    TD_TRY(td_program_reveal(&request->program, (size_t)output, spec, error));
    TD_TRY(td_bind_results(request, error));
    TD_TRY(td_lay_out(request, error));
    TD_TRY(td_request_grow(request, error));
    *place = on_host(&request->homes[s->step->first_output + (size_t)output]);
    return TD_OK;
}

/* What a request feels of a run includes the way to the backend's process and back. A model has no
 * other device to be compared with, and may share that way. */
static td_code run_and_time(stint *s, const td_seat *seat, td_error *error)
{
    td_cached_plan *plan = s->at->plan;
    const td_request *request = s->request;
    const bool is_light = td_is_direct(s->at->device) && td_plan_seconds(plan) < TD_HEAVY_SECONDS;
    if (is_light && !s->launch.model && !request->trial_of &&
        !request->placements[request->next_step].is_contested)
        return td_plan_run(plan, &s->launch, error);
    const int64_t start = td_now_ns();
    TD_TRY(seat ? td_convoy_alight(seat->convoy, seat->number, &s->launch, error)
                : td_plan_run(plan, &s->launch, error));
    td_note_run(plan, s->launch.model ? s->launch.compute_ns : td_now_ns() - start);
    return TD_OK;
}

/* Without the places. */
static td_launch launch_of(const td_request *request)
{
    const td_program_step *step = &request->program.steps[request->next_step];
    return (td_launch){.wait = td_request_wait(request),
                       td_model_of(&request->graph.steps[request->next_step]),
                       step->input_specs,
                       step->output_specs,
                       place_output};
}

static td_code begin(stint *s, td_request *request, td_error *error)
{
    const td_program_step *step = &request->program.steps[request->next_step];
    const td_placement *placement = &request->placements[request->next_step];
    const size_t count = step->input_count + step->output_count;
    td_place *inputs =
        count <= TD_COUNT(s->few) ? s->few : TD_ARENA_NEW(&request->arena, td_place, count);
    if (!inputs)
        return td_out_of_memory(error);
    td_place *outputs = inputs + step->input_count;
    for (size_t i = 0; i < step->input_count; i++)
        inputs[i] = on_host(td_home_of(request, step->inputs[i]));
    for (size_t i = 0; i < step->output_count; i++)
        outputs[i] = on_host(&request->homes[step->first_output + i]);

    s->launch = launch_of(request);
    s->launch.inputs = s->inputs = inputs;
    s->launch.outputs = s->outputs = outputs;
    s->launch.wait.is_impatient = placement->is_optional;
    s->request = request;
    s->step = step;
    s->at = &placement->chosen;
    return TD_OK;
}

bool td_step_can_ride(const td_request *request)
{
    const size_t step = request->next_step;
    if (request->awaited || step == request->program.resolved_count ||
        !td_model_of(&request->graph.steps[step]))
        return false;
    const td_launch launch = launch_of(request);
    return td_convoy_takes(request->placements[step].chosen.device, &launch);
}

int td_step_board(td_request *request, td_convoy *convoy)
{
    stint s;
    return begin(&s, request, NULL) == TD_OK ? td_convoy_board(convoy, s.at->plan, &s.launch) : -1;
}

static td_code run(td_request *request, const td_seat *seat, td_error *error)
{
    stint s;
    TD_TRY(begin(&s, request, error));
    const bool moves = works_in(request, request->next_step, s.at->device);
    request->has_left_host |= moves;
    if (moves)
        TD_TRY(move_in(&s, error));

    /* A run allocates too, and nobody knows how much. */
    td_code code = run_and_time(&s, seat, error);
    for (size_t bytes = TD_CARRIED_BYTES; make_room(&s, code, bytes); bytes *= 2)
        code = run_and_time(&s, seat, error);
    TD_TRY(code);
    request->placements[request->next_step].compute_ns = s.launch.compute_ns;
    if (moves)
        TD_TRY(move_out(&s, error));
    if (request->has_left_host)
        free_spent(&s);
    return TD_OK;
}

td_code td_run_step(td_request *request, const td_seat *seat, td_error *error)
{
    td_placement *placement = &request->placements[request->next_step];
    const td_code code =
        td_step_is_alias(request, request->next_step) ? TD_OK : run(request, seat, error);
    td_unbook(&placement->chosen, placement->booked_ns);
    placement->booked_ns = 0;
    if (code != TD_OK)
        td_error_prefix(error, "backend %s", placement->chosen.device->backend->name);
    TD_TRY(td_blame_step(code, request->next_step, request->graph.step_count, error));
    request->next_step++;
    return TD_OK;
}
