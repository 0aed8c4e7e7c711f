/* What programs and plugins that are already built rely on. A size here may only grow, and only
 * where its header says so. Any other change needs a new TD_PLUGIN_ABI or library version. */
#include <tensord/client.h>
#include <tensord/plugin.h>

#include "tests/unit/unit.h"

#define assert_size(type, bytes) assert_int_equal(sizeof(type), bytes)
#define assert_offset(type, member, bytes) assert_int_equal(offsetof(type, member), bytes)

TEST(descriptors)
{
    assert_size(td_error, 512);
    assert_size(td_shape, 88);
    assert_size(td_spec, 104);
    assert_offset(td_spec, shape, 16);
    assert_size(td_tensor, 112);
    assert_size(td_vector, 32);
    assert_size(td_matrix, 40);
    assert_size(td_view, 120);
    assert_size(td_op, 264);
    assert_size(td_pool, 240);
    assert_offset(td_pool, stride, 80);
    assert_offset(td_pool, p, 224);
    assert_size(td_reduce, 104);
    assert_size(td_contract, 104);
    assert_size(td_cast, 24);
    assert_size(td_binary, 24);
    assert_size(td_top_k, 104);
    assert_size(td_job, 1936);
}

TEST(plugin_tables)
{
    assert_int_equal(TD_PLUGIN_ABI, 1);
    assert_size(td_device, 268);
    assert_size(td_host, 48);
    assert_offset(td_host, parallel_for, 40);
    assert_size(td_work, 32);
    assert_size(td_run, 64);
    assert_offset(td_run, cancel, 24);
    assert_size(td_plugin, 104);
    assert_offset(td_plugin, abi, 4);
    assert_offset(td_plugin, run, 64);
}

TEST(client_structures)
{
    assert_size(td_client_options, 96);
    assert_size(td_input, 144);
    assert_size(td_step, 320);
    assert_size(td_destination, 32);
    assert_size(td_graph, 72);
    assert_size(td_output, 128);
    assert_size(td_step_report, 24);
    assert_size(td_verdict, 56);
    assert_size(td_backend_info, 64);
    assert_size(td_resident_info, 120);
    assert_size(td_completion, 528);
    assert_offset(td_reply, resident_count, 72);
}

/* An insertion anywhere in a list moves the enumerator that was last. */
TEST(enumerations)
{
    assert_int_equal(TD_BOOL, 13);
    assert_int_equal(TD_VIEW_RESHAPE, 5);
    assert_int_equal(TD_OP_MODEL, 13);
    assert_int_equal(TD_POOL_LP, 4);
    assert_int_equal(TD_PAD_SAME_LOWER, 2);
    assert_int_equal(TD_ROUND_CEIL_KEEP, 2);
    assert_int_equal(TD_REDUCE_STD, 16);
    assert_int_equal(TD_BINARY_GE, 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(descriptors),
        cmocka_unit_test(plugin_tables),
        cmocka_unit_test(client_structures),
        cmocka_unit_test(enumerations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
