/* What an isolated backend does when it must not, or cannot, start. */
#include "daemon/backends/port.h"
#include "host/log.h"
#include "tests/unit/unit.h"

static int create(void **state)
{
    static const td_settings settings;
    td_log_init("test-backends", TD_LOG_ERROR);
    *state = td_isolated_backend_create("absent.so", &settings);
    return !*state;
}

static int destroy(void **state)
{
    td_backend_destroy(*state);
    return 0;
}

TEST(an_impatient_wait_starts_nothing)
{
    const td_wait wait = {NULL, INT64_MAX, .is_impatient = true};
    assert_int_equal(td_backend_await(*state, &wait, NULL), TD_UNAVAILABLE);
    assert_int_equal(td_backend_status_of(*state).state, TD_BACKEND_NOT_STARTED);
}

static void set_stack_size(size_t bytes)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    assert_int_equal(pthread_setattr_default_np(&attributes), 0);
    pthread_attr_destroy(&attributes);
}

TEST(a_start_without_a_thread_fails_and_is_tried_again)
{
    const td_wait wait = {NULL, td_now_ns() + INT64_C(60000000000)};
    set_stack_size(SIZE_MAX / 4);
    assert_refused(td_backend_await(*state, &wait, &error), TD_UNAVAILABLE,
                   "cannot start a thread");
    set_stack_size(1 << 20);

    /* The host is not installed beside this program. */
    assert_refused(td_backend_await(*state, &wait, &error), TD_UNAVAILABLE, "tensord-host");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_impatient_wait_starts_nothing, create, destroy),
        cmocka_unit_test_setup_teardown(a_start_without_a_thread_fails_and_is_tried_again, create,
                                        destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
