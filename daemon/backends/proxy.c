/* A plugin that runs in a child process: each call becomes an order. */
#include <math.h>
#include <string.h>

#include "core/error.h"
#include "core/memfd.h"
#include "daemon/backends/channel.h"
#include "daemon/backends/loans.h"

#define AUTO_LEAVE TD_CLEANUP(td_channel_leave)

/* A call that needs nothing of an earlier life, with a job unless that is NULL. */
static td_code call_anew(const td_backend_device *device, const td_job *job, td_order order, int fd,
                         const td_wait *wait, td_answer *answer, td_handle *made, td_error *error)
{
    AUTO_LEAVE td_channel *channel = NULL;
    TD_TRY(td_channel_enter(td_child_of(device->backend), device->backend->life, wait, &channel,
                            error));
    if (job)
        memcpy(&channel->desk->job, job, sizeof *job);
    order.device = device->index;
    TD_TRY(td_channel_call(channel, &order, fd, answer, error));
    if (made)
        *made = (td_handle){answer->handle, channel->life};
    return TD_OK;
}

static td_code validate(const td_backend_device *device, const td_job *job, const td_wait *wait,
                        double *seconds, td_error *error)
{
    td_answer answer;
    TD_TRY(call_anew(device, job, (td_order){TD_ORDER_VALIDATE}, -1, wait, &answer, NULL, error));
    if (!isfinite(answer.seconds) || answer.seconds < 0)
        return td_fail(error, TD_UNIMPLEMENTED, "its estimate is %g seconds", answer.seconds);
    *seconds = answer.seconds;
    return TD_OK;
}

/* -1 on failure. */
static int copy_to_memfd(const char *bytes, size_t size)
{
    const int fd = td_sealed_memfd(size);
    for (size_t done = 0; fd >= 0 && done < size;) {
        const ssize_t written = write(fd, bytes + done, size - done);
        if (written <= 0) {
            close(fd);
            return -1;
        }
        done += (size_t)written;
    }
    return fd;
}

static td_code prepare(const td_backend_device *device, const td_job *job,
                       const td_whole_model *model, const td_wait *wait, td_handle *plan,
                       td_error *error)
{
    const bool needs_copy = model && model->fd < 0;
    const int fd = needs_copy ? copy_to_memfd(model->bytes, model->size) : model ? model->fd : -1;
    if (model && fd < 0)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot share the model: %s", strerror(errno));
    const td_order order = {TD_ORDER_PREPARE, .bytes = model ? model->size : 0};
    const td_code code = call_anew(device, job, order, fd, wait, &(td_answer){0}, plan, error);
    if (needs_copy)
        close(fd);
    return code;
}

static void release_plan(td_backend *backend, td_handle plan)
{
    td_order_soon(td_child_of(backend), plan.life,
                  (td_order){TD_ORDER_RELEASE_PLAN, .handle = plan.pointer});
}

typedef struct remote_run {
    td_channel *channel;
    const td_run *shapes;
    td_launch *launch;
    bool lacks_place[TD_MOST_OPERANDS]; /* for each output */
} remote_run;

static td_code lay_desk(remote_run *r, td_error *error)
{
    td_desk *desk = r->channel->desk;
    const int inputs = r->shapes->input_count;
    for (int i = 0; i < inputs + r->shapes->output_count; i++) {
        const td_spec *spec = td_run_spec(r->shapes, i);
        td_spot spot = {0};
        if (i >= inputs)
            r->lacks_place[i - inputs] = !td_shape_is_known(&spec->shape);
        if (i < inputs || !r->lacks_place[i - inputs])
            TD_TRY(td_channel_share(
                r->channel, i < inputs ? r->launch->inputs[i] : r->launch->outputs[i - inputs],
                td_spec_bytes(spec), i >= inputs, &spot, error));
        desk->specs[i] = *spec;
        desk->spots[i] = spot;
    }
    return TD_OK;
}

static td_code grant_place(remote_run *r, const td_answer *wish, td_spot *spot, td_error *error)
{
    const int output = wish->wanted_output;
    if (output < 0 || output >= r->shapes->output_count || !r->lacks_place[output])
        return td_fail(error, TD_INTERNAL, "the plugin did not give each output once");
    r->lacks_place[output] = false;
    td_place where;
    TD_TRY(td_launch_place(r->launch, r->shapes, output, &wish->spec, &where, error));
    return td_channel_share(r->channel, where, td_spec_bytes(&wish->spec), true, spot, error);
}

/* Even after a place has been denied, the run must end before its buffers are let go of. */
static td_code see_through(remote_run *r, td_order order, td_answer *answer, td_error *error)
{
    td_error denial = {0};
    for (int wishes = 0; wishes <= r->shapes->output_count; wishes++) {
        const td_code code = td_channel_call(r->channel, &order, -1, answer, error);
        if (code != TD_OK || answer->wanted_output == -1)
            return denial.code != TD_OK && code != TD_UNAVAILABLE
                       ? td_fail(error, denial.code, "%s", denial.message)
                       : code;
        order = (td_order){TD_ORDER_PLACED};
        if (denial.code != TD_OK || grant_place(r, answer, &order.spot, &denial) != TD_OK)
            order = (td_order){TD_ORDER_DENIED};
    }
    return td_child_kill(r->channel->child, "it asked for too many outputs, and has been killed",
                         error);
}

static td_code try_run(const td_backend_device *device, td_handle plan, const td_run *shapes,
                       td_launch *launch, td_error *error)
{
    AUTO_LEAVE td_channel *channel = NULL;
    TD_TRY(
        td_channel_enter(td_child_of(device->backend), plan.life, &launch->wait, &channel, error));
    remote_run r = {channel, shapes, launch};
    TD_TRY(lay_desk(&r, error));

    volatile td_desk_run *wanted = channel->desk->runs;
    *wanted = (td_desk_run){plan.pointer, shapes->input_count, shapes->output_count};
    const td_order order = {TD_ORDER_RUN, device->index, .bytes = channel->desk_used};
    channel->desk_used = TD_DESK_BYTES; /* the rest is the child's */
    td_answer answer = {0};
    const int64_t start = td_now_ns();
    TD_TRY(see_through(&r, order, &answer, error));
    launch->compute_ns =
        (int64_t)fmin(fmax(wanted->seconds * 1e9, 0), (double)(td_now_ns() - start));
    td_channel_collect(channel);
    for (int i = 0; i < shapes->output_count; i++)
        if (r.lacks_place[i])
            TD_TRY(td_channel_fetch(channel, 0, shapes, i, launch, error));
    return TD_OK;
}

/* Buffers are released in the background, so a device may seem full only for a moment. */
static bool is_worth_another_try(const td_backend_device *device, td_code code)
{
    if (code != TD_RESOURCE_EXHAUSTED || device->facts.host_memory)
        return false;
    td_errands_catch_up(&device->backend->chores);
    return true;
}

static td_code run(const td_backend_device *device, td_handle plan, double estimate,
                   const td_run *shapes, td_launch *launch, td_error *error)
{
    td_child *child = td_child_of(device->backend);
    const int64_t ns = (int64_t)(fmin(estimate, 86400) * 1e9);
    child->running_ns += ns;
    td_code code = try_run(device, plan, shapes, launch, error);
    if (!launch->model && is_worth_another_try(device, code))
        code = try_run(device, plan, shapes, launch, error);
    child->running_ns -= ns;
    return code;
}

static td_code allocate(const td_backend_device *device, size_t bytes, const td_wait *wait,
                        td_handle *buffer, td_error *error)
{
    const td_order order = {TD_ORDER_ALLOCATE, .bytes = bytes};
    td_answer answer;
    const td_code code = call_anew(device, NULL, order, -1, wait, &answer, buffer, error);
    return is_worth_another_try(device, code)
               ? call_anew(device, NULL, order, -1, wait, &answer, buffer, error)
               : code;
}

static void release_buffer(td_backend *backend, td_handle buffer)
{
    td_order_soon(td_child_of(backend), buffer.life,
                  (td_order){TD_ORDER_RELEASE_BUFFER, .handle = buffer.pointer});
}

static td_code copy(td_device_memory *memory, td_place host, size_t bytes, bool to_device,
                    const td_wait *wait, td_error *error)
{
    AUTO_LEAVE td_channel *channel = NULL;
    TD_TRY(
        td_channel_enter(td_child_of(memory->backend), memory->handle.life, wait, &channel, error));
    td_order order = {to_device ? TD_ORDER_UPLOAD : TD_ORDER_DOWNLOAD,
                      .handle = memory->handle.pointer, .bytes = bytes};
    host.on_device = NULL;
    TD_TRY(td_channel_share(channel, host, bytes, !to_device, &order.spot, error));
    TD_TRY(td_channel_call(channel, &order, -1, &(td_answer){0}, error));
    td_channel_collect(channel);
    return TD_OK;
}

static void destroy(td_backend *backend)
{
    td_child *child = td_child_of(backend);
    td_loans_destroy(child->loans);
    free(child->path);
    free(child);
}

td_backend *td_isolated_backend_create(const char *path, const td_settings *settings)
{
    static const td_port port = {td_child_status,
                                 td_child_start,
                                 td_child_await,
                                 validate,
                                 prepare,
                                 release_plan,
                                 run,
                                 allocate,
                                 release_buffer,
                                 copy,
                                 td_child_interrupt,
                                 destroy};
    td_child *child = malloc(sizeof *child);
    if (!child)
        return NULL;
    *child = (td_child){{.isolated = true},
                        settings,
                        strdup(path),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER};
    child->loans = td_loans_create(child);
    if (td_backend_init(&child->backend, &port, path) && child->path && child->loans)
        return &child->backend;
    td_backend_destroy(&child->backend);
    return NULL;
}
