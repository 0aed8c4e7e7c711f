/* libtensord against a real daemon. In an empty folder: test-library TENSORD shared|inline */
#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tensord/client.h>

#include "tests/unit/unit.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

static const char *program;
static pid_t daemon_pid;
static int lifeline;
static bool inline_only;
static double retry_seconds;
static td_client *client;
static uint64_t seed = 4;

static void start_daemon(void)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    char *const arguments[] = {
        "tensord",          "--listen=unix:socket", "--owner-fd=99",       "--memory=128M",
        "--max-message=2M", "--max-in-flight=8",    "--log-level=warning", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 99);
    assert_int_equal(posix_spawn(&daemon_pid, program, &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    lifeline = ends[0];
    char ready;
    assert_int_equal(read(lifeline, &ready, 1), 1);
}

static int stop_daemon(int number)
{
    int status;
    if (number != SIGKILL) /* a test may have failed while it was frozen */
        kill(daemon_pid, SIGCONT);
    kill(daemon_pid, number);
    waitpid(daemon_pid, &status, 0);
    close(lifeline);
    return status;
}

static void freeze_daemon(void)
{
    kill(daemon_pid, SIGSTOP);
    waitpid(daemon_pid, NULL, WUNTRACED);
}

static void open_client(double timeout_seconds)
{
    td_client_close(client);
    assert_ok(td_client_open(
        &(td_client_options){"unix:socket", timeout_seconds, inline_only, retry_seconds}, &client,
        &error));
}

static int set_up(__attribute__((unused)) void **state)
{
    start_daemon();
    retry_seconds = 60;
    open_client(60);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    td_client_close(client);
    client = NULL;
    return stop_daemon(SIGTERM);
}

static td_tensor fill(void *data, int64_t length, uint64_t *random)
{
    for (int64_t i = 0; i < length; i += 8) {
        const uint64_t bits = random_bits(random);
        memcpy((char *)data + i, &bits, (size_t)td_min(8, length - i));
    }
    return (td_tensor){SPEC(UINT8, length), data};
}

static td_tensor random_bytes(int64_t length)
{
    return fill(malloc((size_t)length + 1), length, &seed);
}

/* The larger of each pair of bytes. */
static const td_step halve = {{TD_OP_POOL, .pool = {.mode = TD_POOL_MAX, .kernel = {1, {2}}}}};

#define HALVE(input, ...) (&(td_graph){&(td_input){.tensor = input}, 1, &halve, 1, __VA_ARGS__})
#define INTO(...) .destinations = &(td_destination){__VA_ARGS__}, 1

static bool is_halved(const td_tensor *input, const td_tensor *output)
{
    const uint8_t *x = input->data, *y = output->data;
    const int64_t length = input->spec.shape.dims[0] / 2;
    bool same = td_shape_equal(&output->spec.shape, &SHAPE(length));
    for (int64_t i = 0; same && i < length; i++)
        same = y[i] == td_max(x[2 * i], x[2 * i + 1]);
    return same;
}

static void assert_halves(td_tensor input)
{
    td_reply *reply;
    assert_ok(td_client_execute(client, HALVE(input), &reply, &error));
    assert_true(is_halved(&input, &reply->outputs[0].tensor));
    assert_string_equal(reply->steps[0].backend, "cpu");
    td_reply_free(reply);
}

static void assert_stored(const char *name, td_views views, const void *expected, size_t bytes)
{
    td_reply *reply;
    assert_ok(td_client_get(client, name, views, &reply, &error));
    assert_int_equal(td_spec_bytes(&reply->outputs[0].tensor.spec), bytes);
    assert_true(bytes == 0 || memcmp(reply->outputs[0].tensor.data, expected, bytes) == 0);
    td_reply_free(reply);
}

static bool daemon_maps(const char *name)
{
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/maps", daemon_pid);
    FILE *maps = fopen(line, "re");
    assert_non_null(maps);
    bool found = false;
    while (!found && fgets(line, sizeof line, maps))
        found = strstr(line, name) != NULL;
    fclose(maps);
    return found;
}

static int open_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    assert_non_null(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

TEST(tensors_of_every_size_travel)
{
    assert_int_equal(td_client_shares_memory(client), !inline_only);
    const int64_t edges[] = {16 * KIB, 32 * KIB, 64 * KIB, MIB, 2 * MIB, 6 * MIB};
    for (size_t i = 0; i < 5 * TD_COUNT(edges); i++) {
        const td_tensor input = random_bytes(edges[i / 5] + (int64_t)(i % 5) - 2);
        assert_halves(input);
        free(input.data);
    }
}

TEST(several_inputs_and_outputs_keep_their_order)
{
    for (int trial = 0; trial < 30; trial++) {
        const char *const names[] = {"a", "b", "c", "d"}, *const reversed[] = {"d", "c", "b", "a"};
        td_input inputs[TD_COUNT(names)];
        for (size_t i = 0; i < TD_COUNT(names); i++)
            inputs[i] = (td_input){
                names[i],
                random_bytes(random_between(&seed, 0, INT64_C(1) << random_between(&seed, 0, 21)))};
        td_reply *reply;
        assert_ok(td_client_execute(client, &(td_graph){inputs, 4, .outputs = {4, reversed}},
                                    &reply, &error));
        for (size_t i = 0; i < TD_COUNT(names); i++) {
            const td_tensor *sent = &inputs[i].tensor, *got = &reply->outputs[3 - i].tensor;
            assert_true(td_tensor_same_shape(sent, got));
            assert_int_equal(memcmp(sent->data, got->data, td_spec_bytes(&sent->spec)), 0);
            free(sent->data);
        }
        td_reply_free(reply);
    }
}

TEST(an_output_needs_no_name)
{
    const td_step step = {{TD_OP_TOP_K, .top_k = {1}},
                          .outputs = {2, (const char *[]){NULL, "at"}}};
    const td_input input = {.tensor = {SPEC(INT32, 3), (int32_t[]){4, 9, 2}}};
    td_reply *reply;
    assert_ok(td_client_execute(client, &(td_graph){&input, 1, &step, 1}, &reply, &error));
    assert_string_equal(reply->outputs[0].name, "");
    assert_string_equal(reply->outputs[1].name, "at");
    assert_int_equal(td_tensor_value(&reply->outputs[1].tensor, 0), 1);
    td_reply_free(reply);
}

TEST(a_reply_outlives_later_calls_and_its_client)
{
    const td_tensor first = random_bytes(MIB), second = random_bytes(MIB);
    td_reply *reply;
    assert_ok(td_client_execute(client, HALVE(first), &reply, &error));
    assert_halves(second);
    open_client(60);
    assert_halves(second);
    assert_true(is_halved(&first, &reply->outputs[0].tensor));
    td_reply_free(reply);
    free(first.data);
    free(second.data);
}

TEST(many_replies_can_be_held)
{
    const td_tensor input = random_bytes(128 * KIB);
    td_reply *replies[300];
    const int before = open_descriptors();
    for (size_t i = 0; i < TD_COUNT(replies); i++)
        assert_ok(td_client_execute(client, HALVE(input), &replies[i], &error));
    assert_in_range(open_descriptors() - before, 0, 140);
    for (size_t i = 0; i < TD_COUNT(replies); i++) {
        assert_true(is_halved(&input, &replies[i]->outputs[0].tensor));
        td_reply_free(replies[i]);
    }
    free(input.data);
}

TEST(destinations_get_their_outputs_and_nothing_more)
{
    void *shared;
    assert_ok(td_client_allocate(client, 8 * MIB, &shared, &error));
    TD_AUTO_FREE char *plain = malloc(2 * MIB);
    char *const places[] = {plain, (char *)shared + 5 * MIB};
    for (int i = 0; i < 6; i++) {
        const int64_t half = (int64_t[]){5, 100 * KIB, MIB + 7}[i / 2];
        const td_tensor input = fill((char *)shared + 3, 2 * half, &seed);
        char *place = places[i % 2];
        td_reply *reply;
        place[half] = '!';
        assert_invalid(td_client_execute(client,
                                         HALVE(input, INTO(.data = place, (size_t)half - 1)),
                                         &reply, &error),
                       "destinations[0]: the buffer has");
        assert_ok(td_client_execute(client, HALVE(input, INTO(.data = place, (size_t)half + 1)),
                                    &reply, &error));
        assert_ptr_equal(reply->outputs[0].tensor.data, place);
        assert_true(is_halved(&input, &reply->outputs[0].tensor));
        assert_int_equal(place[half], '!');
        td_reply_free(reply);
    }
    td_client_free(client, shared);
}

TEST(a_file_is_read_in_place)
{
    const td_tensor written = random_bytes(3 * MIB);
    int fd = open("weights", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    void *data;
    size_t bytes;
    assert_invalid(td_client_map_file(client, fd, &data, &bytes, &error), "not empty");
    assert_int_equal(write(fd, written.data, 3 * MIB), 3 * MIB);
    assert_refused(td_client_map_file(client, fd, &data, &bytes, &error), TD_PERMISSION_DENIED,
                   "cannot map");
    close(fd);
    fd = open("weights", O_RDONLY | O_CLOEXEC);
    assert_ok(td_client_map_file(client, fd, &data, &bytes, &error));
    close(fd);
    unlink("weights");
    assert_int_equal(bytes, 3 * MIB);
    assert_halves((td_tensor){SPEC(UINT8, 3 * MIB - 128), (char *)data + 128});
    assert_int_equal(daemon_maps("weights"), !inline_only);

    td_client_free(client, data);
    for (int i = 0; i < 60000 && daemon_maps("weights"); i++)
        usleep(1000);
    assert_false(daemon_maps("weights"));
    free(written.data);
}

TEST(resident_tensors_come_back_whole_and_in_part)
{
    for (int64_t row = 0; row < 4 * MIB; row = row * 150 + 100) {
        td_tensor tensor = random_bytes(3 * row);
        tensor.spec.shape = SHAPE(3, row);
        assert_ok(td_client_put(client, "rows", &tensor, 0, &error));
        for (int again = 0; again < 2; again++)
            assert_stored("rows", (td_views){0}, tensor.data, (size_t)(3 * row));
        assert_stored("rows", (td_views){1, &(td_view){TD_VIEW_SUBTENSOR, -1}},
                      (char *)tensor.data + 2 * row, (size_t)row);
        free(tensor.data);
    }
    td_reply *reply;
    assert_ok(td_client_remove(client, "rows", &error));
    assert_refused(td_client_get(client, "rows", (td_views){0}, &reply, &error), TD_NOT_FOUND,
                   "in memory only");
    assert_refused(td_client_remove(client, "rows", &error), TD_NOT_FOUND, "\"rows\"");
    assert_invalid(td_client_remove(client, NULL, &error), "resident name");
    assert_invalid(td_client_get(client, "a b", (td_views){0}, &reply, &error), "resident name");
}

TEST(outputs_can_be_stored_and_inputs_viewed)
{
    const td_tensor whole = random_bytes(MIB),
                    tail = {SPEC(UINT8, MIB - 10), (char *)whole.data + 10};
    const td_views from_ten = {1, &(td_view){TD_VIEW_RANGE, .begin = 10, TD_TO_END}};
    assert_ok(td_client_put(client, "whole", &whole, 0, &error));
    const td_input inputs[] = {{.resident = "whole", from_ten},
                               {.tensor = whole, .views = from_ten}};
    for (size_t i = 0; i < TD_COUNT(inputs); i++) {
        const td_graph graph = {&inputs[i], 1, &halve, 1, INTO("half")};
        td_reply *reply;
        assert_ok(td_client_validate(client, &graph, &reply, &error));
        assert_shape(reply->outputs[0].tensor.spec.shape, "(524283,)");
        td_reply_free(reply);
        assert_ok(td_client_execute(client, &graph, &reply, &error));
        assert_string_equal(reply->outputs[0].resident, "half");
        assert_null(reply->outputs[0].tensor.data);
        td_reply_free(reply);
        assert_ok(td_client_get(client, "half", (td_views){0}, &reply, &error));
        assert_true(is_halved(&tail, &reply->outputs[0].tensor));
        td_reply_free(reply);
        assert_ok(td_client_remove(client, "half", &error));
    }
    free(whole.data);
}

TEST(a_list_has_every_page)
{
    enum { COUNT = 1100 };
    char name[16];
    for (int i = COUNT - 1; i >= 0; i--) {
        snprintf(name, sizeof name, "t%04d", i);
        assert_ok(
            td_client_put(client, name, &(td_tensor){SPEC(INT32, 1), &i}, i % 2 * 1000, &error));
    }
    td_reply *reply;
    assert_ok(td_client_list(client, &reply, &error));
    assert_int_equal(reply->resident_count, COUNT);
    for (int i = 0; i < COUNT; i++) {
        snprintf(name, sizeof name, "t%04d", i);
        assert_string_equal(reply->residents[i].name, name);
        assert_shape(reply->residents[i].spec.shape, "(1,)");
        assert_int_equal(reply->residents[i].ttl_seconds > 0, i % 2);
    }
    td_reply_free(reply);
}

TEST(a_refused_upload_leaves_the_client_usable)
{
    td_tensor huge;
    assert_ok(td_tensor_create(&SPEC(UINT8, 300 * MIB), &huge, &error));
    assert_refused(td_client_put(client, "huge", &huge, 0, &error), TD_RESOURCE_EXHAUSTED,
                   "max-store");
    assert_halves(fill(huge.data, 3 * MIB, &seed));
    td_tensor_destroy(&huge);
}

TEST(each_request_on_a_stream_completes_once)
{
    enum { COUNT = 200 };
    td_tensor inputs[COUNT];
    td_stream *stream;
    td_completion done;
    assert_ok(td_stream_open(client, &stream, &error));
    assert_false(td_stream_next(stream, INFINITY, &done));
    for (uint64_t i = 0; i < COUNT; i++) {
        inputs[i] = random_bytes(random_between(&seed, 2, i % 10 ? 100 : 3 * MIB));
        const td_graph missing = {&(td_input){.resident = "missing"}, 1, &halve, 1};
        assert_ok(td_stream_submit(stream, i % 7 ? HALVE(inputs[i]) : &missing, i, &error));
    }
    assert_invalid(td_stream_submit(stream, &(td_graph){0}, 0, &error), "steps is empty");
    for (size_t left = COUNT; left > 0; left--) {
        assert_int_equal(td_stream_pending(stream), left);
        assert_true(td_stream_next(stream, INFINITY, &done));
        td_tensor *input = &inputs[done.id];
        assert_non_null(input->data);
        assert_int_equal(done.error.code, done.id % 7 ? TD_OK : TD_NOT_FOUND);
        assert_true(done.id % 7 ? is_halved(input, &done.reply->outputs[0].tensor) : !done.reply);
        td_reply_free(done.reply);
        td_tensor_destroy(input);
    }
    td_stream_close(stream);
}

TEST(closing_a_stream_drops_what_is_pending)
{
    const td_tensor input = random_bytes(2 * MIB);
    for (int count = 0; count < 12; count++) {
        td_stream *stream;
        assert_ok(td_stream_open(client, &stream, &error));
        for (int i = 0; i < count; i++)
            assert_ok(td_stream_submit(stream, HALVE(input), 0, &error));
        td_stream_close(stream);
    }
    assert_halves(input);
    free(input.data);
}

TEST(a_frozen_daemon_costs_only_the_timeout)
{
    const td_tensor input = random_bytes(3 * MIB), small = {SPEC(UINT8, 8), input.data};
    td_stream *stream;
    td_completion done;
    td_reply *reply;
    assert_halves(small);
    freeze_daemon();
    assert_ok(td_stream_open(client, &stream, &error));
    assert_ok(td_stream_submit(stream, HALVE(small), 0, &error));
    assert_false(td_stream_next(stream, 0, &done));
    td_stream_close(stream);
    kill(daemon_pid, SIGCONT);

    /* This only connects, and may itself time out. */
    open_client(0.2);
    assert_ok(td_stream_open(client, &stream, &error));
    assert_ok(td_stream_submit(stream, HALVE(small), 1, &error));
    assert_true(td_stream_next(stream, INFINITY, &done));
    td_reply_free(done.reply);

    freeze_daemon();
    assert_ok(td_stream_submit(stream, HALVE(small), 2, &error));
    assert_refused(td_client_execute(client, HALVE(input), &reply, &error), TD_DEADLINE_EXCEEDED,
                   "deadline");
    assert_true(td_stream_next(stream, INFINITY, &done));
    assert_int_equal(done.id, 2);
    assert_int_equal(done.error.code, TD_DEADLINE_EXCEEDED);

    /* The late reply is not taken for the next one. */
    kill(daemon_pid, SIGCONT);
    const td_tensor other = {SPEC(UINT8, 12), input.data};
    for (int tries = 0; done.error.code == TD_DEADLINE_EXCEEDED && tries < 300; tries++) {
        assert_ok(td_stream_submit(stream, HALVE(other), 3, &error));
        assert_true(td_stream_next(stream, INFINITY, &done));
    }
    assert_true(done.reply && is_halved(&other, &done.reply->outputs[0].tensor));
    td_reply_free(done.reply);
    td_stream_close(stream);
    free(input.data);
}

TEST(a_client_survives_its_daemon)
{
    void *shared;
    assert_ok(td_client_allocate(client, MIB, &shared, &error));
    const td_tensor inputs[] = {fill(shared, MIB, &seed), random_bytes(MIB)};
    for (int i = 0; i < 4; i++) {
        assert_halves(inputs[i % 2]);
        assert_int_equal(stop_daemon(i < 2 ? SIGTERM : SIGKILL), i < 2 ? 0 : SIGKILL);
        start_daemon();
        assert_halves(inputs[i % 2]);
    }

    td_stream *stream;
    td_completion done;
    retry_seconds = 0.05;
    open_client(60);
    assert_ok(td_stream_open(client, &stream, &error));
    assert_halves(inputs[1]);
    freeze_daemon();
    assert_ok(
        td_stream_submit(stream, HALVE(((td_tensor){SPEC(UINT8, 8), inputs[1].data})), 1, &error));
    stop_daemon(SIGKILL);
    assert_ok(td_stream_submit(stream, HALVE(inputs[1]), 2, &error));
    uint64_t ids = 0;
    while (td_stream_next(stream, INFINITY, &done)) {
        ids += done.id;
        assert_int_equal(done.error.code, TD_UNAVAILABLE);
    }
    assert_int_equal(ids, 1 + 2);
    td_stream_close(stream);
    free(inputs[1].data);
    start_daemon();
}

TEST(lost_requests_go_to_the_next_daemon_unless_they_store)
{
    void *shared;
    td_stream *stream;
    td_completion done;
    assert_ok(td_client_allocate(client, KIB, &shared, &error));
    const td_tensor inputs[] = {random_bytes(8), fill(shared, KIB, &seed), random_bytes(40 * KIB),
                                random_bytes(3 * MIB)};
    const uint64_t last = TD_COUNT(inputs) - 1, storing = last + 1;
    assert_ok(td_stream_open(client, &stream, &error));
    for (uint64_t id = 1; id < last; id++) /* so that their regions are registered */
        assert_halves(inputs[id]);
    freeze_daemon();
    assert_ok(td_stream_submit(stream, HALVE(inputs[0], INTO("kept")), storing, &error));
    for (uint64_t id = 0; id < last; id++) {
        td_step step = halve;
        assert_ok(td_stream_submit(
            stream, &(td_graph){&(td_input){.tensor = inputs[id]}, 1, &step, 1}, id, &error));
        explicit_bzero(&step, sizeof step);
    }
    stop_daemon(SIGKILL);
    start_daemon();
    assert_ok(td_stream_submit(stream, HALVE(inputs[last]), last, &error));
    for (size_t left = storing + 1; left > 0; left--) {
        assert_true(td_stream_next(stream, INFINITY, &done));
        assert_int_equal(done.error.code, done.id == storing ? TD_UNAVAILABLE : TD_OK);
        assert_true(done.id == storing ||
                    is_halved(&inputs[done.id], &done.reply->outputs[0].tensor));
        td_reply_free(done.reply);
    }
    td_stream_close(stream);
    free(inputs[0].data);
    free(inputs[2].data);
    free(inputs[3].data);
}

/* cmocka's assertions are for the main thread, so this returns its argument if all went well. */
static void *call_repeatedly(void *random)
{
    TD_AUTO_FREE void *data = malloc(2 * MIB);
    bool right = true;
    for (int i = 0; right && i < 30; i++) {
        const td_tensor input = fill(data, INT64_C(2) << random_between(random, 0, 20), random);
        td_reply *reply = NULL;
        right = td_client_execute(client, HALVE(input), &reply, NULL) == TD_OK &&
                is_halved(&input, &reply->outputs[0].tensor);
        td_reply_free(reply);
    }
    return right ? random : NULL;
}

TEST(threads_share_a_client)
{
    uint64_t seeds[] = {1, 2, 3, 4, 5, 6};
    pthread_t threads[TD_COUNT(seeds)];
    void *results[TD_COUNT(seeds)];
    for (size_t i = 0; i < TD_COUNT(seeds); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_repeatedly, &seeds[i]), 0);
    for (size_t i = 0; i < TD_COUNT(seeds); i++)
        pthread_join(threads[i], &results[i]);
    for (size_t i = 0; i < TD_COUNT(seeds); i++)
        assert_non_null(results[i]);
}

#define WITH_DAEMON(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        WITH_DAEMON(tensors_of_every_size_travel),
        WITH_DAEMON(several_inputs_and_outputs_keep_their_order),
        WITH_DAEMON(an_output_needs_no_name),
        WITH_DAEMON(a_reply_outlives_later_calls_and_its_client),
        WITH_DAEMON(many_replies_can_be_held),
        WITH_DAEMON(destinations_get_their_outputs_and_nothing_more),
        WITH_DAEMON(a_file_is_read_in_place),
        WITH_DAEMON(resident_tensors_come_back_whole_and_in_part),
        WITH_DAEMON(outputs_can_be_stored_and_inputs_viewed),
        WITH_DAEMON(a_list_has_every_page),
        WITH_DAEMON(a_refused_upload_leaves_the_client_usable),
        WITH_DAEMON(each_request_on_a_stream_completes_once),
        WITH_DAEMON(closing_a_stream_drops_what_is_pending),
        WITH_DAEMON(a_frozen_daemon_costs_only_the_timeout),
        WITH_DAEMON(a_client_survives_its_daemon),
        WITH_DAEMON(lost_requests_go_to_the_next_daemon_unless_they_store),
        WITH_DAEMON(threads_share_a_client),
    };
    if (argc != 3)
        return 2;
    program = argv[1];
    inline_only = strcmp(argv[2], "inline") == 0;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
