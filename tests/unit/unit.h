/* cmocka, and what every unit test uses with it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include <tensord/tensor.h>

#include "core/util.h"
#include "tests/backends/random.h"

enum { TRIALS = 5000 }; /* of a property */

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define SHAPE(...) ((td_shape){TD_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SPEC(type, ...) ((td_spec){TD_##type, .shape = SHAPE(__VA_ARGS__)})

/* What the calls inside assert_ok and assert_refused write to. */
static td_error error __attribute__((unused));

#define assert_ok(call)                    \
    do {                                   \
        if ((call) != TD_OK)               \
            fail_msg("%s", error.message); \
    } while (0)

#define assert_refused(call, expected_code, phrase)                         \
    do {                                                                    \
        error = (td_error){0};                                              \
        assert_int_equal(call, expected_code);                              \
        assert_int_equal(error.code, expected_code);                        \
        if (!strstr(error.message, phrase))                                 \
            fail_msg("\"%s\" does not have \"%s\"", error.message, phrase); \
    } while (0)

#define assert_invalid(call, phrase) assert_refused(call, TD_INVALID_ARGUMENT, phrase)

#define assert_shape(actual, expected) assert_string_equal(td_shape_text(&(actual)).text, expected)

static inline td_spec random_spec(uint64_t *seed, int64_t least_rank, int64_t shortest_axis)
{
    td_spec spec = {(td_dtype)random_between(seed, TD_DTYPE_NONE + 1, TD_DTYPE_END - 1)};
    spec.shape.rank = random_between(seed, least_rank, 5);
    for (int axis = 0; axis < spec.shape.rank; axis++)
        spec.shape.dims[axis] = random_between(seed, shortest_axis, 5);
    return spec;
}
