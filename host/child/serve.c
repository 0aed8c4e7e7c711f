#include "host/child/serve.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/error.h"
#include "host/child/mappings.h"
#include "host/guard.h"

typedef struct channel {
    const td_module *module;
    int socket;
    td_desk *desk;

    /* During a run. */
    td_run run;
    int first_operand; /* on the desk */
    bool may_ask;      /* for a spot */
    size_t desk_used;
    td_operand operands[TD_MOST_OPERANDS];
    bool on_device[TD_MOST_OPERANDS];
} channel;

static td_code prepare(const channel *c, const td_order *order, int fd, td_answer *answer)
{
    const td_module *module = c->module;
    void *model = NULL;
    if (order->bytes > 0)
        TD_TRY(td_map_shared(fd, order->bytes, false, &model, &answer->error));
    td_plan *plan = NULL;
    const td_code code = module->calls.prepare(
        module->instance, order->device,
        &(td_work){sizeof(td_work), &c->desk->job, model, order->bytes}, &plan, &answer->error);
    answer->handle = plan;
    if (model)
        munmap(model, order->bytes);
    td_guards_install(); /* a compiler may have put its own handler there */
    return code;
}

static bool ask_for_spot(const channel *c, int output, const td_spec *spec, td_spot *spot);

static void *allocate_output(const td_run *run, int output, const td_spec *spec)
{
    channel *c = TD_CONTAINER_OF(run, channel, run);
    const int operand = c->first_operand + run->input_count + output;
    if (output < 0 || output >= run->output_count || td_spec_check(spec, "output", NULL) != TD_OK)
        return NULL;
    const size_t bytes = td_spec_bytes(spec);
    td_spot *spot = &c->desk->spots[operand];
    if ((bytes < TD_DESK_OUTPUT_BYTES || !c->may_ask) && bytes <= TD_DESK_BYTES - c->desk_used) {
        *spot = (td_spot){.offset = c->desk_used};
        c->desk->specs[operand] = *spec;
        c->desk_used += (size_t)td_round_up((int64_t)bytes, 64);
    } else if (!c->may_ask || !ask_for_spot(c, output, spec, spot)) {
        return NULL;
    }
    return td_spot_address(c->desk, spot);
}

static td_code run(channel *c, int device, td_desk_run *wanted, td_error *error)
{
    td_desk *desk = c->desk;
    const td_spot *spots = desk->spots + c->first_operand;
    const int inputs = wanted->input_count, count = inputs + wanted->output_count;

    /* The desk's change when outputs are allocated, and the plugin's must not. */
    td_spec few[2 * TD_MAX_OPERANDS];
    TD_AUTO_FREE td_spec *many =
        count > (int)TD_COUNT(few) ? calloc((size_t)count, sizeof *many) : NULL;
    td_spec *specs = count > (int)TD_COUNT(few) ? many : few;
    if (!specs)
        return td_out_of_memory(error);
    for (int i = 0; i < count; i++) {
        const td_spot *spot = &spots[i];
        specs[i] = desk->specs[c->first_operand + i];
        c->on_device[i] = spot->on_device;
        if (spot->on_device)
            c->operands[i].device = spot->buffer;
        else
            c->operands[i].host =
                td_shape_is_known(&specs[i].shape) ? td_spot_address(desk, spot) : NULL;
    }
    c->run = (td_run){sizeof(td_run),       c->operands,     c->operands + inputs,
                      &desk->cancel,        allocate_output, inputs,
                      wanted->output_count, specs,           specs + inputs};

    const int64_t start = td_now_ns();
    const td_code code =
        td_execute_run(c->module, device, wanted->plan, &c->run, c->on_device, error);
    if (code == TD_OK)
        wanted->seconds = (double)(td_now_ns() - start) * 1e-9;
    for (int i = 0; i < count; i++)
        TD_TRY(td_spot_check_intact(&spots[i], error));
    return code;
}

/* Of several runs, one that fails is only left without its time. */
static td_code run_all(channel *c, const td_order *order, td_error *error)
{
    td_desk_run *runs = c->desk->runs;
    c->run.cancel = &c->desk->cancel;
    c->desk_used = order->bytes;
    c->first_operand = 0;
    c->may_ask = order->kind == TD_ORDER_RUN;
    if (order->kind == TD_ORDER_RUN)
        return run(c, order->device, runs, error);
    for (int i = 0; i < order->run_count && (i == 0 || !td_run_cancelled(&c->run)); i++) {
        run(c, order->device, &runs[i], error);
        c->first_operand += runs[i].input_count + runs[i].output_count;
    }
    return TD_OK;
}

static td_code copy(const channel *c, const td_order *order, td_error *error)
{
    const td_module *module = c->module;
    char *host = td_spot_address(c->desk, &order->spot);
    TD_TRY(
        order->kind == TD_ORDER_UPLOAD
            ? module->calls.upload(module->instance, order->handle, host, order->bytes, error)
            : module->calls.download(module->instance, host, order->handle, order->bytes, error));
    return td_spot_check_intact(&order->spot, error);
}

static td_code carry_out(channel *c, const td_order *order, int fd, td_answer *answer)
{
    const td_plugin *calls = &c->module->calls;
    td_instance *instance = c->module->instance;
    td_error *error = &answer->error;
    switch (order->kind) {
    case TD_ORDER_UNMAP: td_mapping_remove(order->spot.mapping); return TD_OK;
    case TD_ORDER_VALIDATE:
        return calls->validate(instance, order->device, &(td_work){sizeof(td_work), &c->desk->job},
                               &answer->seconds, error);
    case TD_ORDER_PREPARE: return prepare(c, order, fd, answer);
    case TD_ORDER_RELEASE_PLAN: calls->release_plan(instance, order->handle); return TD_OK;
    case TD_ORDER_RUN:
    case TD_ORDER_RUN_ALL: return run_all(c, order, error);
    case TD_ORDER_ALLOCATE: {
        td_device_buffer *buffer = NULL;
        TD_TRY(calls->allocate_buffer(instance, order->device, order->bytes, &buffer, error));
        answer->handle = buffer;
        return TD_OK;
    }
    case TD_ORDER_RELEASE_BUFFER: calls->release_buffer(instance, order->handle); return TD_OK;
    case TD_ORDER_UPLOAD:
    case TD_ORDER_DOWNLOAD: return copy(c, order, error);
    default: return td_fail(error, TD_INTERNAL, "order %d is out of turn", order->kind);
    }
}

static void answer_with(const channel *c, const td_answer *answer)
{
    if (!td_send_message(c->socket, answer, sizeof *answer, -1, 0))
        _exit(EXIT_FAILURE);
}

/* Deals with those that map, which may come even within a run. The daemon closes a channel only
 * when it is done with this process. */
static td_order next_order(const channel *c, int *fd)
{
    for (;;) {
        td_order order;
        if (!td_receive_message(c->socket, &order, sizeof order, fd))
            _exit(EXIT_FAILURE);
        if (order.kind != TD_ORDER_MAP)
            return order;
        td_answer answer = {.wanted_output = -1};
        td_mapping_add(order.spot.mapping, *fd, order.bytes, order.writable, &answer.error);
        close(*fd);
        answer_with(c, &answer);
    }
}

static bool ask_for_spot(const channel *c, int output, const td_spec *spec, td_spot *spot)
{
    int fd;
    answer_with(c, &(td_answer){output, *spec});
    const td_order order = next_order(c, &fd);
    *spot = order.spot;
    return order.kind == TD_ORDER_PLACED;
}

static void *serve(void *argument)
{
    channel *c = argument;
    char byte;
    int fd;
    void *desk;
    if (!td_receive_message(c->socket, &byte, 1, &fd) ||
        td_map_shared(fd, sizeof *c->desk, true, &desk, NULL) != TD_OK)
        _exit(EXIT_FAILURE);
    c->desk = desk;
    close(fd);
    for (;;) {
        const td_order order = next_order(c, &fd);
        td_answer answer = {.wanted_output = -1};
        answer.error.code = carry_out(c, &order, fd, &answer);
        if (fd >= 0)
            close(fd);
        answer_with(c, &answer);
    }
    return NULL;
}

bool td_serve_channel(const td_module *module, int socket)
{
    channel *c = calloc(1, sizeof *c);
    if (!c)
        return false;
    c->module = module;
    c->socket = socket;
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, c) != 0) {
        free(c);
        return false;
    }
    pthread_setname_np(thread, "td-channel");
    return true;
}
