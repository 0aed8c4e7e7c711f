/* What a client cannot see of a model: its lowered graph, its cache and its lifetime. */
#include <pthread.h>
#include <stdatomic.h>

#include "core/program.h"
#include "models/model.h"
#include "models/onnx/writer.h"
#include "tests/unit/unit.h"

#define JSON(...) #__VA_ARGS__

static td_code give(void *context, const char *name, int64_t version, td_model **model,
                    td_error *failure)
{
    (void)name, (void)version, (void)failure;
    *model = td_model_retain(context);
    return TD_OK;
}

static td_code parse_pipeline(const char *text, const char *name, td_model *used, td_model **model)
{
    const td_model_options options = {name, .find = give, .context = used};
    return td_model_parse(TD_MODEL_PIPELINE, text, strlen(text), &options, model, &error);
}

static td_model *pipeline(const char *text, const char *name, td_model *used)
{
    td_model *model = NULL;
    assert_ok(parse_pipeline(text, name, used, &model));
    return model;
}

static const td_lowering *lower(td_model *model, td_spec spec, td_names outputs)
{
    const td_lowering *lowering = NULL;
    td_model_lower(model, &(td_input){"x", {spec}}, 1, outputs, &lowering, NULL);
    return lowering;
}

/* clang-format off */
static const char two_outputs[] = JSON({"inputs": ["x"], "constants": {"c": [1, 2]}, "steps": [
    {"op": "add", "inputs": ["x", "c"], "outputs": ["shifted"]},
    {"op": "sigmoid", "inputs": ["x"], "outputs": ["squashed"]}],
    "outputs": ["shifted", "squashed"]});
static const char wrapper[] = JSON({"inputs": ["x"], "steps": [
    {"op": "model", "model": "inner", "outputs": ["y"]}], "outputs": ["y"]});
/* clang-format on */

TEST(only_what_is_asked_for_is_computed)
{
    td_model *model = pipeline(two_outputs, NULL, NULL);
    const td_lowering *both = lower(model, SPEC(FLOAT32, 3, 2), (td_names){0});
    const td_lowering *one =
        lower(model, SPEC(FLOAT32, 3, 2), (td_names){1, (const char *[]){"squashed"}});
    td_model_release(model); /* the lowerings hold it */

    assert_int_equal(both->graph.step_count, 2);
    assert_int_equal(both->constant_count, 1);
    assert_true(((const float *)both->graph.inputs[1].tensor.data)[1] == 2);
    assert_int_equal(one->graph.step_count, 1);
    assert_int_equal(one->graph.steps[0].op.kind, TD_OP_SIGMOID);
    assert_int_equal(one->constant_count, 0);
    assert_string_equal(one->outputs.at[0], "squashed");
    td_lowering_release(both);
    td_lowering_release(one);
}

TEST(channels_last_pools_need_no_transpose)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    TD_CLEANUP(td_snapshot_clear) td_snapshot bytes = {TD_MAX_MODEL_BYTES};
    const td_axes frames = {4, {TD_DYNAMIC, TD_DYNAMIC, TD_DYNAMIC, 3}};
    td_writer w = {&arena};
    td_write_input(&w, "x", frames);
    const char *y = td_write_node(&w, "Transpose", "x");
    td_set_list(&w, "perm", (td_axes){4, {0, 3, 1, 2}});
    for (int i = 0; i < 2; i++) {
        y = td_write_node(&w, "AveragePool", y);
        td_set_list(&w, "kernel_shape", (td_axes){2, {2, 2}});
    }
    td_write_node(&w, "Transpose", y);
    td_set_list(&w, "perm", (td_axes){4, {0, 2, 3, 1}});
    td_write_output(&w, "y", frames);
    assert_ok(td_writer_pack(&w, &bytes, &error));

    td_model *model;
    assert_ok(td_model_parse(TD_MODEL_ONNX, bytes.bytes, bytes.size, &(td_model_options){0}, &model,
                             &error));
    const td_lowering *lowering = lower(model, SPEC(FLOAT32, 1, 8, 9, 3), (td_names){0});
    TD_CLEANUP(td_program_clear) td_program program;
    assert_ok(td_program_compile(&program, &lowering->graph, &error));
    assert_int_equal(program.step_count, 2);
    assert_shape(program.values[program.results[0]].spec->shape, "(1, 6, 7, 3)");
    td_lowering_release(lowering);
    td_model_release(model);
}

/* More shapes than the cache holds, so that entries are evicted while other threads use them. */
static void *lower_many_shapes(void *model)
{
    static atomic_int last_seed;
    uint64_t seed = (uint64_t)++last_seed;
    for (int trial = 0; trial < TRIALS; trial++) {
        const int64_t rows = random_between(&seed, 0, 200);
        const td_lowering *lowering = lower(model, SPEC(FLOAT32, rows, 2), (td_names){0});
        const bool is_right =
            lowering && lowering->graph.inputs[0].tensor.spec.shape.dims[0] == rows;
        td_lowering_release(lowering);
        if (!is_right)
            return NULL;
    }
    return model;
}

TEST(lowerings_are_shared_between_requests_and_threads)
{
    td_model *model = pipeline(two_outputs, NULL, NULL);
    const td_lowering *first = lower(model, SPEC(FLOAT32, 5, 2), (td_names){0});
    const td_lowering *again = lower(model, SPEC(FLOAT32, 5, 2), (td_names){0});
    assert_ptr_equal(first, again);
    td_lowering_release(again);

    pthread_t threads[4];
    for (size_t i = 0; i < TD_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, lower_many_shapes, model), 0);
    for (size_t i = 0; i < TD_COUNT(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_ptr_equal(result, model);
    }
    assert_shape(first->graph.inputs[0].tensor.spec.shape, "(5, 2)");
    td_lowering_release(first);
    td_model_release(model);
}

TEST(a_pipeline_cannot_wrap_its_earlier_self)
{
    td_model *earlier = pipeline(two_outputs, "a", NULL), *middle = pipeline(wrapper, "b", earlier);
    td_model *later;
    assert_invalid(parse_pipeline(wrapper, "a", middle, &later), "cycle");
    td_model_release(earlier);
    td_model_release(middle);
}

TEST(nesting_is_bounded)
{
    td_model *inner = pipeline(two_outputs, NULL, NULL), *outer;
    for (int depth = 2; depth <= 16; depth++) {
        outer = pipeline(wrapper, NULL, inner);
        td_model_release(inner);
        inner = outer;
    }
    assert_invalid(parse_pipeline(wrapper, NULL, inner, &outer), "nested too deeply");
    td_model_release(inner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_is_asked_for_is_computed),
        cmocka_unit_test(channels_last_pools_need_no_transpose),
        cmocka_unit_test(lowerings_are_shared_between_requests_and_threads),
        cmocka_unit_test(a_pipeline_cannot_wrap_its_earlier_self),
        cmocka_unit_test(nesting_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
