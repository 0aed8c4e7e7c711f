/* The daemon's side of an isolated backend, against a child that says anything.
 *
 * An input is a greeting and then answers, each without the bytes that nothing reads. The daemon
 * asks for a verdict, prepares a model, and runs it alone and in a convoy. A thread stands in for
 * the process. */
#include <string.h>
#include <sys/socket.h>

#include "core/error.h"
#include "core/memfd.h"
#include "daemon/backends/channel.h"
#include "daemon/backends/convoy.h"
#include "host/log.h"
#include "tests/fuzz/fuzz.h"

enum { OUTPUTS = 3, RIDERS = 2, MOST_OUTPUT_BYTES = 1 << 16, TEXT_BYTES = 8 };

static const td_spec input_spec = {TD_FLOAT32, .shape = {1, {4}}};
static const td_spec output_specs[OUTPUTS] = {{TD_FLOAT32, .shape = {1, {4}}},
                                              {TD_FLOAT32, .shape = {1, {TD_DYNAMIC}}},
                                              {TD_FLOAT32, .shape = {TD_DYNAMIC}}};

typedef struct script {
    const uint8_t *next, *end;
    int control;
} script;

/* Zeros follow the end. */
static void take(script *s, void *to, size_t bytes)
{
    for (uint8_t *byte = to; bytes-- > 0;)
        *byte++ = s->next < s->end ? *s->next++ : 0;
}

static int take_small(script *s)
{
    int8_t value;
    take(s, &value, 1);
    return value;
}

/* Repeated to fill the room, so that it need not end. */
static void take_text(script *s, char *text, size_t size)
{
    take(s, text, TEXT_BYTES);
    for (size_t i = TEXT_BYTES; i < size; i++)
        text[i] = text[i - TEXT_BYTES];
}

static void require_clean(const char *text, size_t size)
{
    REQUIRE(strnlen(text, size) < size);
    for (; *text; text++)
        REQUIRE(*text >= ' ' && *text <= '~');
}

static bool greet(script *s, td_backend *backend)
{
    td_greeting greeting = {{(td_code)take_small(s)}};
    take_text(s, greeting.error.message, sizeof greeting.error.message);
    greeting.device_count = take_small(s);
    for (int i = 0; i < td_min(greeting.device_count, TD_MOST_GREETED); i++) {
        td_device *device = &greeting.devices[i];
        device->kind = (td_device_kind)take_small(s);
        take(s, &device->host_memory, 1);
        device->concurrency = take_small(s);
        take_text(s, device->name, sizeof device->name);
    }
    td_error error;
    if (!accepted(td_take_greeting(backend, &greeting, &error), &error))
        return false;
    const td_device *facts = &backend->devices[0].facts;
    require_clean(facts->name, sizeof facts->name);
    REQUIRE(facts->kind <= TD_DEVICE_EMULATED && facts->concurrency >= 0);
    return true;
}

static void answer_from(script *s, int socket, td_desk *desk)
{
    td_answer answer = {take_small(s)};
    answer.error.code = (td_code)take_small(s);
    const size_t cut = (uint8_t)take_small(s);
    take(s, &answer.seconds, sizeof answer.seconds);
    answer.spec.dtype = (td_dtype)take_small(s);
    answer.spec.shape.rank = take_small(s);
    for (int64_t axis = 0; axis < td_min(answer.spec.shape.rank, TD_MAX_RANK); axis++)
        take(s, &answer.spec.shape.dims[axis], sizeof(int64_t));
    td_spot spot = {0};
    take(s, &spot.offset, sizeof spot.offset);
    take_text(s, answer.error.message, sizeof answer.error.message);
    for (int i = 0; i < RIDERS; i++)
        desk->runs[i].seconds = answer.seconds;
    for (int i = 0; i < RIDERS * (1 + OUTPUTS); i++) {
        desk->specs[i] = answer.spec;
        desk->spots[i] = spot;
    }
    td_send_message(socket, &answer, sizeof answer - cut, -1, 0);
}

static void *pose_as_child(void *argument)
{
    script *s = argument;
    int socket, fd;
    if (!td_receive_message(s->control, &(char){0}, 1, &socket))
        return NULL;
    shutdown(s->control, SHUT_RDWR); /* there is only this channel */
    REQUIRE(td_receive_message(socket, &(char){0}, 1, &fd));
    td_desk *desk = mmap(NULL, sizeof *desk, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(desk != MAP_FAILED);
    close(fd);
    for (td_order order; td_receive_message(socket, &order, sizeof order, &fd);) {
        if (fd >= 0)
            close(fd);
        if (s->next == s->end)
            break;
        answer_from(s, socket, desk);
    }
    munmap(desk, sizeof *desk);
    close(socket);
    return NULL;
}

typedef struct trial {
    td_launch launch;
    void *outputs[OUTPUTS]; /* of exactly their sizes, for the sanitizer */
} trial;

static td_code place_output(td_launch *launch, int output, const td_spec *spec, td_place *place,
                            td_error *error)
{
    trial *t = TD_CONTAINER_OF(launch, trial, launch);
    REQUIRE(output > 0 && output < OUTPUTS && !t->outputs[output]);
    REQUIRE(td_spec_check(spec, "spec", NULL) == TD_OK && spec->dtype == TD_FLOAT32);
    if (td_spec_bytes(spec) > MOST_OUTPUT_BYTES)
        return td_out_of_memory(error);
    place->data = t->outputs[output] = malloc(td_spec_bytes(spec));
    return TD_OK;
}

static void conclude(trial *t, td_code code, const td_error *error)
{
    if (accepted(code, error))
        REQUIRE(t->outputs[1] && t->outputs[2] && t->launch.compute_ns >= 0);
    else
        require_clean(error->message, sizeof error->message);
    for (int i = 0; i < OUTPUTS; i++) {
        free(t->outputs[i]);
        t->outputs[i] = NULL;
    }
}

static void ride(td_cached_plan *plan, trial *t)
{
    TD_CLEANUP(td_convoy_clear) td_convoy convoy = {0};
    int seats[RIDERS];
    for (int i = 0; i < RIDERS; i++)
        seats[i] = td_convoy_board(&convoy, plan, &t->launch);
    td_convoy_drive(&convoy);
    td_error error;
    for (int i = 0; i < RIDERS; i++)
        if (td_convoy_has_brought(&convoy, seats[i]))
            conclude(t, td_convoy_alight(&convoy, seats[i], &t->launch, &error), &error);
}

static void run_model(const td_backend_device *device)
{
    const td_whole_model model = {{1, 1, OUTPUTS}, "model", 5, -1};
    const td_job job = {{TD_OP_MODEL, .model = model.key}};
    float from[4] = {0}, to[4];
    const td_place input = {(char *)from}, outputs[OUTPUTS] = {{(char *)to}};
    trial t = {
        {&input, outputs, {NULL, INT64_MAX}, &model, &input_spec, output_specs, place_output}};
    td_cached_plan *plan;
    td_error error;
    REQUIRE(td_plan_acquire(device, &job, &plan, &error) == TD_OK);
    conclude(&t, td_plan_run(plan, &t.launch, &error), &error);
    ride(plan, &t);
    REQUIRE(td_plan_seconds(plan) >= 0);
    td_plan_release(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static td_settings settings;
    settings.max_hang = settings.max_work = 3600;
    td_log_init("fuzz-child", TD_LOG_ERROR);
    td_backend *backend = td_isolated_backend_create("fake.so", &settings);
    int pair[2];
    REQUIRE(backend && td_ticking_socket_pair(pair));
    script s = {data, data + size, pair[1]};
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, pose_as_child, &s) == 0);

    /* With no pid, nothing is signalled or waited for. */
    td_child *child = td_child_of(backend);
    child->control = pair[0];
    td_error_set(&child->problem, TD_UNAVAILABLE, "it has ended");
    if (greet(&s, backend)) {
        backend->life = 1;
        backend->state = TD_BACKEND_READY;
        run_model(&backend->devices[0]);
    }
    td_errands_finish(&backend->chores);
    td_channels_close(child);
    td_backend_destroy(backend);
    close(pair[0]);
    pthread_join(thread, NULL);
    close(pair[1]);
    return 0;
}
