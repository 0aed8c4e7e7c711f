/* The scheduler's side of models, with no service in between. The mimic plugin's model gives back
 * its inputs, or their nonzero elements where the output is declared dynamic. */
#include <semaphore.h>

#include "core/memfd.h"
#include "daemon/engine.h"
#include "daemon/scheduler/models.h"
#include "tests/unit/unit.h"

#define NAMES(...) \
    ((td_names){TD_COUNT(((const char *[]){__VA_ARGS__})), (const char *[]){__VA_ARGS__}})

enum { MANY = 5 * TD_MAX_OPERANDS, MEMORY = 4 << 20 };

static char folder[] = "/tmp/model-steps-XXXXXX";
static const char *cpu_plugin, *mimic_plugin;
static td_settings settings;
static td_engine engine;
static td_caller caller;

static int32_t sparse[] = {0, 7, 0, 0, 9, 8};
static const td_input sparse_input = {"x", {{TD_INT32, .shape = {1, {6}}}, sparse}};
static const td_spec open_vector = {TD_INT32, .shape = {1, {TD_DYNAMIC}}};
static const td_whole_model unary = {{1, 1, 1}, "model", 5, -1};

typedef struct call {
    td_request request;
    td_extent inputs[MANY], destination;
    sem_t finished;
} call;

static td_code load_nothing(td_request *request, td_error *failure)
{
    (void)request;
    (void)failure;
    return TD_OK;
}

static void finish(td_request *request, const td_error *failure)
{
    error = failure ? *failure : (td_error){TD_OK};
    sem_post(&TD_CONTAINER_OF(request, call, request)->finished);
}

static void hang_up(call *c)
{
    td_request_clear(&c->request);
    assert_int_equal(td_budget_in_use(engine.memory.budget), 0);
}

/* All inputs are borrowed. */
static td_code run(call *c, td_graph graph)
{
    static const td_sink sink = {load_nothing, finish};
    td_request *request = &c->request;
    *request = (td_request){&sink,     &engine.memory, &caller,
                            INT64_MAX, .graph = graph, .sharing = {c->inputs, &c->destination}};
    assert_ok(td_request_compile(request, &error));
    assert_ok(td_scheduler_check(engine.scheduler, request, &error));
    request->funds = (td_charge){engine.memory.budget, NULL, TD_FOR_WORK};
    assert_ok(td_charge_resize(&request->funds, request->work_bytes, &error));
    sem_init(&c->finished, 0, 0);
    td_scheduler_submit(engine.scheduler, request);
    sem_wait(&c->finished);
    return error.code;
}

static void assert_result(const call *c, size_t result, const char *shape, const void *bytes)
{
    const td_spec *spec = td_result_spec(&c->request, result);
    assert_shape(spec->shape, shape);
    assert_memory_equal(c->request.results[result]->data, bytes, td_spec_bytes(spec));
}

static td_step model_step(const td_whole_model *model, const td_spec *outputs)
{
    return (td_step){{TD_OP_MODEL}, .model = model, .model_outputs = outputs};
}

static td_step top(int64_t k)
{
    return (td_step){{TD_OP_TOP_K, .top_k = {k}}};
}

TEST(steps_follow_a_model_of_known_or_dynamic_shape)
{
    const td_spec *declared[] = {&sparse_input.tensor.spec, &open_vector};
    const int64_t indices[][2] = {{4, 5}, {1, 2}};
    for (size_t i = 0; i < TD_COUNT(declared); i++) {
        const td_step steps[] = {model_step(&unary, declared[i]), top(2)};
        TD_CLEANUP(hang_up) call c = {0};
        assert_ok(run(&c, (td_graph){&sparse_input, 1, steps, 2}));
        assert_result(&c, 0, "(2,)", (int32_t[]){9, 8});
        assert_result(&c, 1, "(2,)", indices[i]);
        assert_string_equal(td_request_step_record(&c.request, 0).backend, "mimic");
        assert_string_equal(td_request_step_record(&c.request, 1).backend, "cpu");
    }
}

TEST(values_live_across_two_dynamic_models)
{
    td_step steps[] = {
        {{TD_OP_BINARY, .binary = {TD_BINARY_MUL, .has_scalar = true, .scalar = 2}},
         .outputs = NAMES("double")},
        model_step(&unary, &open_vector),
        {{TD_OP_BINARY, .binary = {TD_BINARY_SUB, .has_scalar = true, .scalar = 18}}},
        model_step(&unary, &open_vector),
        {{TD_OP_RESHAPE, .reshape = {{2, {-1, 1}}}}, .outputs = NAMES("column")},
        {{TD_OP_BINARY, .binary = {TD_BINARY_ADD}}, NAMES("column", "double"), NAMES("table")},
    };
    TD_CLEANUP(hang_up) call c = {0};
    assert_ok(run(&c, (td_graph){&sparse_input, 1, steps, TD_COUNT(steps), NAMES("table", "x")}));
    assert_result(&c, 0, "(2, 6)", (int32_t[]){-4, 10, -4, -4, 14, 12, -2, 12, -2, -2, 16, 14});
    assert_result(&c, 1, "(6,)", sparse);
    assert_ptr_not_equal(c.request.results[1]->data, sparse);
    assert_ptr_equal(c.request.homes[0].data, sparse);
}

TEST(a_later_step_can_be_refused_after_the_run)
{
    const td_step steps[] = {model_step(&unary, &open_vector), top(4)};
    TD_CLEANUP(hang_up) call c = {0};
    assert_invalid(run(&c, (td_graph){&sparse_input, 1, steps, 2}), "steps[1]: top_k");
}

TEST(late_memory_is_charged)
{
    const td_step steps[] = {
        model_step(&unary, &open_vector),
        {{TD_OP_POOL, .pool = {TD_POOL_MAX, .adaptive = {1, {MEMORY / 8}}}}},
    };
    const td_graph graph = {&sparse_input, 1, steps, 2};
    call c = {0};
    td_charge others = {engine.memory.budget, NULL, TD_FOR_WORK};
    assert_ok(td_charge_resize(&others, MEMORY * 3 / 4, &error));
    assert_refused(run(&c, graph), TD_RESOURCE_EXHAUSTED, "the memory setting");
    td_charge_release(&others);
    hang_up(&c);
    assert_ok(run(&c, graph));
    assert_true(td_budget_in_use(engine.memory.budget) >= MEMORY / 2);
    hang_up(&c);
}

TEST(a_dynamic_output_goes_to_shared_memory_if_it_fits)
{
    const td_step step = model_step(&unary, &open_vector);
    const td_destination destination = {.capacity = SIZE_MAX};
    const td_graph graph = {&sparse_input, 1, &step, 1, {0}, &destination, 1};
    const int fd = td_sealed_memfd(64);
    call c = {.destination = {.offset = 16, .length = 11}};
    assert_ok(td_regions_open(engine.memory.regions, caller.identity, &c, dup(fd),
                              &c.destination.region, &error));
    assert_invalid(run(&c, graph), "the buffer has 11 bytes");
    hang_up(&c);
    c.destination.length = 12;
    assert_ok(run(&c, graph));
    hang_up(&c);
    int32_t written[3];
    assert_int_equal(pread(fd, written, sizeof written, 16), sizeof written);
    assert_memory_equal(written, ((int32_t[]){7, 9, 8}), sizeof written);
    td_regions_close(engine.memory.regions, &c, 0);
    close(fd);
}

TEST(a_held_model_has_many_operands)
{
    const td_whole_model model = {{2, MANY, MANY}, "model", 5, -1};
    td_input inputs[MANY];
    td_spec declared[MANY];
    int32_t numbers[MANY];
    for (int i = 0; i < MANY; i++) {
        numbers[i] = i + 1;
        inputs[i] = (td_input){.tensor = {SPEC(INT32, 1), &numbers[i]}};
        declared[i] = i % 2 ? open_vector : inputs[i].tensor.spec;
    }
    td_held_model *held;
    assert_ok(td_hold_model(&engine.registry, &model, &held, &error));
    assert_true(td_plan_is_ready(held));
    const td_step step = model_step(&model, declared);
    TD_CLEANUP(hang_up) call c = {0};
    assert_ok(run(&c, (td_graph){inputs, MANY, &step, 1}));
    for (size_t i = 0; i < MANY; i++)
        assert_result(&c, i, "(1,)", &numbers[i]);
    assert_ptr_equal(c.request.placements[0].chosen.plan, held);
    td_let_go_of_model(held);
}

static void ignore_alarm(void *context)
{
    (void)context;
}

static void set(const char *name, const char *value)
{
    assert_ok(td_settings_set(&settings, td_setting_named(name), value, &error));
}

/* The plugins' links are needed only until they are loaded. */
static int start_engine(void **state)
{
    (void)state;
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    assert_int_equal(symlink(cpu_plugin, "cpu.so") | symlink(mimic_plugin, "mimic.so"), 0);
    setenv("MIMIC_CPU", cpu_plugin, 1);
    setenv("MIMIC_KIND", "cpu", 1);
    setenv("MIMIC_MEMORY", "host", 1);
    setenv("MIMIC_SECONDS", "1e-3", 1);
    caller.references = 1;
    assert_ok(td_settings_init(&settings, &error));
    set("plugin-dir", folder);
    settings.memory = MEMORY;
    assert_ok(td_settings_complete(&settings, NULL, &error));
    assert_ok(td_engine_start(&engine, &settings, ignore_alarm, NULL, &error));
    return unlink("cpu.so") | unlink("mimic.so") | chdir("/") | rmdir(folder);
}

static int stop_engine(void **state)
{
    (void)state;
    td_engine_stop(&engine);
    td_settings_clear(&settings);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return fputs("usage: test-model-steps /PATH/cpu.so /PATH/mimic.so\n", stderr), 2;
    cpu_plugin = argv[1];
    mimic_plugin = argv[2];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_follow_a_model_of_known_or_dynamic_shape),
        cmocka_unit_test(values_live_across_two_dynamic_models),
        cmocka_unit_test(a_later_step_can_be_refused_after_the_run),
        cmocka_unit_test(late_memory_is_charged),
        cmocka_unit_test(a_dynamic_output_goes_to_shared_memory_if_it_fits),
        cmocka_unit_test(a_held_model_has_many_operands),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
