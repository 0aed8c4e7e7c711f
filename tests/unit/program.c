/* Graphs that have a model as a step. */
#include "core/program.h"

#include "tests/unit/unit.h"

typedef struct pipeline {
    td_whole_model model;
    td_spec declared[2];
    td_input input;
    td_step steps[3];
    td_graph graph;
} pipeline;

/* A model with two outputs, the top two of the first, and the sigmoid of those. */
static void make_pipeline(pipeline *p, td_spec first_output)
{
    *p = (pipeline){{{7, 1, 2}}, {first_output, SPEC(INT64, 1)}, {"x", {SPEC(UINT8, 9)}}};
    p->steps[0] = (td_step){{TD_OP_MODEL}, .model = &p->model, .model_outputs = p->declared};
    p->steps[1] = (td_step){{TD_OP_TOP_K, .top_k = {2}}};
    p->steps[2] = (td_step){{TD_OP_SIGMOID}};
    p->graph = (td_graph){&p->input, 1, p->steps, 3};
}

static const td_spec *result_of(const td_program *program)
{
    return program->values[program->results[0]].spec;
}

TEST(known_outputs_resolve_every_step)
{
    pipeline p;
    td_program program;
    make_pipeline(&p, SPEC(FLOAT32, 4, 5));
    assert_ok(td_program_compile(&program, &p.graph, &error));
    assert_int_equal(program.resolved_count, 3);
    assert_shape(result_of(&program)->shape, "(4, 2)");
    td_program_clear(&program);
}

TEST(dynamic_outputs_hold_back_later_steps)
{
    const td_spec open[] = {SPEC(FLOAT32, TD_DYNAMIC, 5), {TD_FLOAT32, .shape = {TD_DYNAMIC}}};
    for (size_t i = 0; i < TD_COUNT(open); i++) {
        pipeline p;
        td_program program;
        make_pipeline(&p, open[i]);
        assert_ok(td_program_compile(&program, &p.graph, &error));
        assert_int_equal(program.resolved_count, 1);
        assert_null(result_of(&program));
        assert_refused(td_program_resume(&program, &p.graph, &error), TD_INTERNAL, "all of its");
        assert_ok(td_program_reveal(&program, 0, &SPEC(FLOAT32, 3, 5), &error));
        assert_ok(td_program_resume(&program, &p.graph, &error));
        assert_shape(result_of(&program)->shape, "(3, 2)");
        td_program_clear(&program);
    }
}

TEST(a_model_keeps_to_what_it_declares)
{
    pipeline p;
    td_program program;
    make_pipeline(&p, SPEC(FLOAT32, 3, TD_DYNAMIC));
    assert_ok(td_program_compile(&program, &p.graph, &error));
    const td_spec wrong[] = {SPEC(FLOAT32, 4, 1), SPEC(FLOAT32, 3), SPEC(INT32, 3, 1)};
    for (size_t i = 0; i < TD_COUNT(wrong); i++)
        assert_refused(td_program_reveal(&program, 0, &wrong[i], &error), TD_INTERNAL, "declares");
    assert_invalid(td_program_reveal(&program, 0, &SPEC(FLOAT32, 3, -1), &error), "negative");
    for (size_t output = 1; output < 3; output++)
        assert_refused(td_program_reveal(&program, output, &SPEC(INT64, 1), &error), TD_INTERNAL,
                       "open shape");
    assert_ok(td_program_reveal(&program, 0, &SPEC(FLOAT32, 3, 1), &error));
    assert_invalid(td_program_resume(&program, &p.graph, &error), "steps[1]: top_k");
    td_program_clear(&program);
}

TEST(a_model_has_any_number_of_operands_and_one_job)
{
    enum { MANY = 5 * TD_MAX_OPERANDS };
    td_input inputs[MANY];
    td_spec outputs[MANY];
    const td_whole_model model = {{1, MANY, MANY}};
    const td_step step = {{TD_OP_MODEL}, .model = &model, .model_outputs = outputs};
    td_program programs[2];
    for (int batch = 0; batch < 2; batch++) {
        for (int i = 0; i < MANY; i++)
            inputs[i] = (td_input){.tensor = {outputs[i] = SPEC(INT8, batch, i)}};
        assert_ok(
            td_program_compile(&programs[batch], &(td_graph){inputs, MANY, &step, 1}, &error));
        assert_int_equal(programs[batch].result_count, MANY);
    }
    assert_shape(programs[1].steps[0].input_specs[MANY - 1].shape, "(1, 39)");
    assert_memory_equal(&programs[0].steps[0].job, &programs[1].steps[0].job, sizeof(td_job));
    td_program_clear(&programs[0]);
    td_program_clear(&programs[1]);
    assert_invalid(td_program_compile(programs, &(td_graph){inputs, 3, &step, 1}, &error),
                   "its model takes 40");
}

TEST(a_model_step_needs_a_model)
{
    pipeline p;
    td_program program;
    make_pipeline(&p, SPEC(FLOAT32, 4, 5));
    p.steps[0].model = NULL;
    assert_invalid(td_program_compile(&program, &p.graph, &error), "model folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_outputs_resolve_every_step),
        cmocka_unit_test(dynamic_outputs_hold_back_later_steps),
        cmocka_unit_test(a_model_keeps_to_what_it_declares),
        cmocka_unit_test(a_model_has_any_number_of_operands_and_one_job),
        cmocka_unit_test(a_model_step_needs_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
