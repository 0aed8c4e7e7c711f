/* Numbers, tensors and errors to and from text. */
#include <math.h>

#include "core/decimal.h"
#include "core/error.h"
#include "core/parse.h"
#include "core/tensor.h"
#include "tests/unit/unit.h"

static void assert_prints(td_spec spec, void *data, int64_t limit, const char *expected)
{
    char text[1024] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert_ok(td_tensor_print(&(td_tensor){spec, data}, limit, stream, &error));
    fclose(stream);
    assert_string_equal(text, expected);
}

TEST(tensors_print_in_aligned_brackets)
{
    int8_t small[] = {1, 2, 3, -4, 5, 6, 7, 8};
    assert_prints(SPEC(INT8, 2, 2, 2), small, 8,
                  "int8 (2, 2, 2)\n[[[ 1  2]\n  [ 3 -4]]\n\n [[ 5  6]\n  [ 7  8]]]\n");
    assert_prints(SPEC(INT8, 8), small, 7, "int8 (8,)\n[1 2 3 ... 6 7 8]\n");
    assert_prints(SPEC(INT8, 3, 0), NULL, 8, "int8 (3, 0)\n[]\n");
    assert_prints((td_spec){TD_INT8, {0.1F, -3}}, small, 8, "int8 () scale 0.1 zero point -3\n1\n");
    assert_prints(SPEC(FLOAT32, 4), (float[]){1000, 0.1F, -INFINITY, NAN}, 8,
                  "float32 (4,)\n[1000  0.1 -inf  nan]\n");
    assert_prints(SPEC(INT64, 1), &(int64_t){INT64_MIN + 1}, 8,
                  "int64 (1,)\n[-9223372036854775807]\n");
}

TEST(the_longest_shape_fits_its_string)
{
    td_shape shape = {TD_MAX_RANK};
    for (int axis = 0; axis < TD_MAX_RANK; axis++)
        shape.dims[axis] = INT64_MIN;
    assert_int_equal(strlen(td_shape_text(&shape).text),
                     TD_MAX_RANK * sizeof "-9223372036854775808,");
}

static double read_back(td_dtype dtype, const char *text)
{
    return td_nearest(dtype, strtod(text, NULL));
}

/* It reads back the same, and is what printf gives for the fewest digits that do. At a power of two
 * the digits above may do where the nearest, which lie below, do not. */
static void assert_shortest(td_dtype dtype, void *element)
{
    const td_tensor tensor = {{dtype}, element};
    const double value = td_tensor_value(&tensor, 0);
    const td_element_string ours = td_tensor_element_text(&tensor, 0);
    if (isnan(value))
        return;
    assert_true(read_back(dtype, ours.text) == value);
    int digits = 0;
    for (const char *at = ours.text + strspn(ours.text, "-0."); *at && *at != 'e'; at++)
        digits += *at != '.';
    char theirs[400];
    snprintf(theirs, sizeof theirs, "%.*g", digits, value);
    if (fabs(frexp(value, &(int){0})) != 0.5)
        assert_string_equal(ours.text, theirs);
    snprintf(theirs, sizeof theirs, "%.*g", digits - 1, value);
    if (digits > 1 && isfinite(value) && (fabs(value) >= 1e9 || value != trunc(value)))
        assert_true(read_back(dtype, theirs) != value);
}

TEST(floats_have_the_fewest_digits_that_read_back_the_same)
{
    for (uint32_t bits = 0; bits < 0x8000; bits++) {
        assert_shortest(TD_FLOAT16, &(uint16_t){(uint16_t)bits});
        assert_shortest(TD_BFLOAT16, &(uint16_t){(uint16_t)bits});
    }
    for (int power = -1074; power <= 1023; power++) {
        assert_shortest(TD_FLOAT64, &(double){ldexp(1, power)});
        assert_shortest(TD_FLOAT64, &(double){nextafter(ldexp(1, power), 0)});
    }
    assert_shortest(TD_FLOAT32, &(float){7.038531e-26F});
    uint64_t seed = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        union {
            uint64_t bits;
            double f64;
            float f32;
        } x = {random_bits(&seed)};
        assert_shortest(TD_FLOAT64, &x);
        assert_shortest(TD_FLOAT32, &x);
        assert_shortest(TD_FLOAT64, &(double){(double)random_between(&seed, -99999, 99999) / 1e7});
    }
}

TEST(decimals_become_what_strtod_makes_of_them)
{
    uint64_t seed = 3;
    int decided = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const int most = one_in(&seed, 2) ? 5 : 345;
        const td_decimal decimal = {random_bits(&seed) >> random_between(&seed, 0, 63),
                                    (int)random_between(&seed, -most, most)};
        char text[40];
        double value;
        snprintf(text, sizeof text, "%llue%d", (unsigned long long)decimal.digits,
                 decimal.exponent);
        if (td_decimal_value(decimal, &value)) {
            assert_true(value == strtod(text, NULL));
            decided++;
        }
    }
    assert_in_range(decided, TRIALS * 9 / 10, TRIALS - 1);
}

TEST(numbers_are_read_whole_or_not_at_all)
{
    int64_t integer;
    double real;
    assert_true(td_parse_integer(" -010 ", &integer));
    assert_int_equal(integer, -10);
    assert_true(td_parse_real("2.5e-1", &real) && real == 0.25);
    const char *const bad[] = {"", " ", "1,5", "1 2", "3x", "nan", "inf", "1e999"};
    for (size_t i = 0; i < TD_COUNT(bad); i++) {
        assert_false(td_parse_integer(bad[i], &integer));
        assert_false(td_parse_real(bad[i], &real));
        assert_false(td_parse_size(bad[i], &integer));
    }
    assert_false(td_parse_integer("9223372036854775808", &integer));
}

TEST(sizes_have_binary_units)
{
    const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {{"0", 0}, {"7b", 7}, {"4k", 4096}, {"1.5MiB", 3 << 19}, {"1 gb", 1 << 30}};
    int64_t bytes;
    for (size_t i = 0; i < TD_COUNT(cases); i++) {
        assert_true(td_parse_size(cases[i].text, &bytes));
        assert_int_equal(bytes, cases[i].bytes);
    }
    assert_false(td_parse_size("-1K", &bytes));
    assert_false(td_parse_size("K", &bytes));
    assert_false(td_parse_size("9000000T", &bytes));
}

TEST(times_have_units)
{
    double seconds;
    assert_true(td_parse_seconds("1.5", &seconds) && seconds == 1.5);
    assert_true(td_parse_seconds("250ms", &seconds) && seconds == 0.25);
    assert_true(td_parse_seconds("10 m", &seconds) && seconds == 600);
    assert_true(td_parse_seconds("2H", &seconds) && seconds == 7200);
    assert_false(td_parse_seconds("s", &seconds));
    assert_false(td_parse_seconds("1h30m", &seconds));
    assert_false(td_parse_seconds("1e308d", &seconds));
}

TEST(quoted_text_is_printable_and_closed)
{
    assert_string_equal(td_quote("a\"\\\n\x1b").text, "\"a\\\"\\\\\\x0a\\x1b\"");
    uint64_t seed = 2;
    for (int trial = 0; trial < TRIALS; trial++) {
        char text[200] = "";
        for (int64_t i = random_between(&seed, 0, sizeof text - 1); i-- > 0;)
            text[i] = (char)random_between(&seed, 1, 255);
        const td_quoted quoted = td_quote(text);
        const size_t length = strnlen(quoted.text, sizeof quoted.text);
        assert_in_range(length, 2, sizeof quoted.text - 1);
        assert_int_equal(quoted.text[length - 1], '"');
        for (size_t i = 0; i < length; i++)
            assert_in_range(quoted.text[i], ' ', '~');
    }
}

TEST(context_goes_before_a_message)
{
    td_error_set(&error, TD_NOT_FOUND, "%s", "100%s lost");
    td_error_prefix(&error, "steps[%d]", 2);
    assert_string_equal(error.message, "steps[2]: 100%s lost");
    assert_string_equal(td_code_name(error.code), "NOT_FOUND");
    td_error_prefix(&error, "%600s", "");
    assert_int_equal(strlen(error.message), sizeof error.message - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tensors_print_in_aligned_brackets),
        cmocka_unit_test(the_longest_shape_fits_its_string),
        cmocka_unit_test(floats_have_the_fewest_digits_that_read_back_the_same),
        cmocka_unit_test(decimals_become_what_strtod_makes_of_them),
        cmocka_unit_test(numbers_are_read_whole_or_not_at_all),
        cmocka_unit_test(sizes_have_binary_units),
        cmocka_unit_test(times_have_units),
        cmocka_unit_test(quoted_text_is_printable_and_closed),
        cmocka_unit_test(context_goes_before_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
