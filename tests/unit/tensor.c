/* Tensors and their views. */
#include <math.h>

#include "tests/unit/unit.h"

static int32_t numbers[24];
#define CUBE (&(td_tensor){SPEC(INT32, 2, 3, 4), numbers})
#define SCALAR (&(td_tensor){{TD_INT32}, numbers})

TEST(a_new_tensor_is_zero)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 100; trial++) {
        const td_spec spec = random_spec(&seed, 0, 0);
        td_tensor tensor;
        assert_ok(td_tensor_create(&spec, &tensor, &error));
        for (int64_t i = 0; i < td_shape_elements(&spec.shape); i++)
            assert_true(td_tensor_value(&tensor, i) == 0);
        td_tensor_destroy(&tensor);
        assert_null(tensor.data);
        td_tensor_destroy(&tensor);
    }
    td_tensor_destroy(NULL);
}

TEST(bad_specs_name_the_field)
{
    const struct {
        td_spec spec;
        const char *phrase;
    } cases[] = {
        {{0}, "tensor.dtype is 0"},
        {{TD_DTYPE_END}, "tensor.dtype is 14"},
        {{TD_INT8, .shape = {11}}, "tensor.shape has rank 11"},
        {{TD_INT8, .shape = {-1}}, "tensor.shape has rank -1"},
        {SPEC(INT8, 2, -3), "tensor.shape[1] is -3"},
        {SPEC(INT16, INT64_C(1) << 60), "overflows"},
        {SPEC(INT8, 0, INT64_MAX, INT64_MAX), "overflows"},
        {{TD_FLOAT32, {1, 0}}, "only int8 and uint8"},
        {{TD_INT8, {NAN, 0}}, "tensor.quant.scale is nan"},
        {{TD_INT8, {0, 3}}, "tensor.quant.scale is 0"},
        {{TD_INT8, {1, 128}}, "it must be -128 to 127"},
        {{TD_UINT8, {1, -1}}, "it must be 0 to 255"},
    };
    for (size_t i = 0; i < TD_COUNT(cases); i++) {
        td_tensor untouched = {.data = numbers};
        assert_invalid(td_tensor_create(&cases[i].spec, &untouched, &error), cases[i].phrase);
        assert_ptr_equal(untouched.data, numbers);
        assert_int_equal(td_spec_check(&cases[i].spec, "", NULL), TD_INVALID_ARGUMENT);
    }
}

TEST(vectors_and_matrices_share_the_data)
{
    td_vector vector;
    td_matrix matrix;
    td_tensor back;
    assert_ok(td_tensor_as_vector(CUBE, &vector, &error));
    assert_ok(td_vector_as_tensor(&vector, &back, &error));
    assert_shape(back.spec.shape, "(24,)");
    assert_ptr_equal(back.data, numbers);
    assert_ok(td_tensor_as_matrix(CUBE, &matrix, &error));
    assert_ok(td_matrix_as_tensor(&matrix, &back, &error));
    assert_shape(back.spec.shape, "(2, 12)");
    assert_ptr_equal(back.data, numbers);

    assert_invalid(td_tensor_as_matrix(SCALAR, &matrix, &error), "rank 0");
    assert_invalid(td_tensor_as_vector(NULL, &vector, &error), "tensor is NULL");
    vector.data = NULL;
    assert_invalid(td_vector_as_tensor(&vector, &back, &error), "vector.data is NULL");
    matrix.columns = -1;
    assert_invalid(td_matrix_as_tensor(&matrix, &back, &error), "matrix.shape[1] is -1");
}

TEST(subtensors)
{
    td_tensor item;
    assert_ok(td_tensor_subtensor(CUBE, 1, &item, &error));
    assert_ok(td_tensor_subtensor(&item, 2, &item, &error));
    assert_shape(item.spec.shape, "(4,)");
    assert_ptr_equal(item.data, numbers + 20);
    assert_refused(td_tensor_subtensor(CUBE, 2, &item, &error), TD_OUT_OF_RANGE, "index is 2");
    assert_invalid(td_tensor_subtensor(SCALAR, 0, &item, &error), "rank 0");
}

TEST(views_follow_one_another)
{
    const td_view views[] = {{TD_VIEW_RESHAPE, .shape = SHAPE(-1, 2, 2)},
                             {TD_VIEW_RANGE, .begin = -4, .end = TD_TO_END},
                             {TD_VIEW_MATRIX},
                             {TD_VIEW_SUBTENSOR, .index = -1},
                             {TD_VIEW_SUBTENSOR, .index = 4}};
    td_tensor view;
    assert_ok(td_tensor_view(CUBE, (td_views){3, views}, &view, &error));
    assert_shape(view.spec.shape, "(4, 4)");
    assert_ptr_equal(view.data, numbers + 8);
    assert_ok(td_tensor_view(CUBE, (td_views){4, views}, &view, &error));
    assert_ptr_equal(view.data, numbers + 20);
    assert_refused(td_tensor_view(CUBE, (td_views){5, views}, &view, &error), TD_OUT_OF_RANGE,
                   "views[4]: index is 4");
}

static int64_t random_position(uint64_t *seed)
{
    const int64_t extremes[] = {INT64_MIN, INT64_MAX, INT64_C(1) << 32};
    return one_in(seed, 10) ? extremes[random_between(seed, 0, 2)] : random_between(seed, -5, 5);
}

TEST(no_view_reaches_outside_its_tensor)
{
    static int64_t data[5 * 5 * 5 * 5 * 5];
    uint64_t seed = 2;
    int accepted = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const td_tensor tensor = {random_spec(&seed, 0, 0), data};
        td_view views[2] = {0};
        for (td_view *v = views; v < views + TD_COUNT(views); v++) {
            v->kind = (td_view_kind)random_between(&seed, TD_VIEW_NONE, TD_VIEW_RESHAPE + 1);
            v->index = v->begin = random_position(&seed);
            v->end = random_position(&seed);
            v->shape = SHAPE(random_position(&seed), -1);
        }
        td_tensor view;
        if (td_tensor_view(&tensor, (td_views){TD_COUNT(views), views}, &view, NULL) != TD_OK)
            continue;
        accepted++;
        assert_ok(td_spec_check(&view.spec, "view", &error));
        const size_t start = (size_t)((char *)view.data - (char *)data);
        assert_in_range(start, 0, td_spec_bytes(&tensor.spec));
        assert_in_range(td_spec_bytes(&view.spec), 0, td_spec_bytes(&tensor.spec) - start);
    }
    assert_in_range(accepted, TRIALS / 20, TRIALS / 2);
}

static double max_of(td_spec spec, void *data)
{
    double max = 0;
    assert_ok(td_tensor_max(&(td_tensor){spec, data}, &max, &error));
    return max;
}

TEST(the_maximum)
{
    assert_true(max_of(SPEC(FLOAT32, 3), (float[]){-3, -1, -2}) == -1);
    assert_true(isnan(max_of(SPEC(FLOAT32, 3), (float[]){1, NAN, 2})));
    assert_true(max_of(SPEC(FLOAT32, 0), NULL) == -INFINITY);
    assert_true(max_of(SPEC(FLOAT16, 2), (uint16_t[]){0x3c00, 0x4100}) == 2.5);
    assert_true(max_of(SPEC(BOOL, 2), (uint8_t[]){0, 7}) == 1);
    assert_true(max_of((td_spec){TD_UINT8, {0.5F, 100}, SHAPE(2)}, (uint8_t[]){0, 90}) == -5);
}

TEST(same_shape_ignores_the_type_and_unused_axes)
{
    td_tensor other = {SPEC(BOOL, 2, 3, 4, 5)};
    assert_false(td_tensor_same_shape(CUBE, &other));
    other.spec.shape.rank = 3;
    assert_true(td_tensor_same_shape(CUBE, &other));
    other.spec.shape.dims[2] = 5;
    assert_false(td_tensor_same_shape(CUBE, &other));
    assert_false(td_tensor_same_shape(CUBE, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_tensor_is_zero),
        cmocka_unit_test(bad_specs_name_the_field),
        cmocka_unit_test(vectors_and_matrices_share_the_data),
        cmocka_unit_test(subtensors),
        cmocka_unit_test(views_follow_one_another),
        cmocka_unit_test(no_view_reaches_outside_its_tensor),
        cmocka_unit_test(the_maximum),
        cmocka_unit_test(same_shape_ignores_the_type_and_unused_axes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
