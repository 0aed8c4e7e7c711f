/* The readers of users' files and words, on damaged input. Sanitizers see what an assertion cannot,
 * since each reader gets an allocation of exactly the input's size. */
#include "client/cli/arguments/resident.h"
#include "client/cli/formats/npy.h"
#include "client/cli/formats/reorder.h"
#include "graphfile/graph_file.h"
#include "tests/unit/unit.h"

typedef td_code reader_fn(const char *bytes, size_t size);

/* Replaces bytes by others of the sample, which gets further into a reader than noise does. */
static void assert_survives_damage(reader_fn *read, const char *sample, size_t size)
{
    assert_ok(read(sample, size));
    uint64_t seed = 1;
    int accepted = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const int64_t last = (int64_t)size - 1;
        const int64_t kept = one_in(&seed, 5) ? random_between(&seed, 1, last) : last + 1;
        TD_AUTO_FREE char *damaged = memcpy(malloc((size_t)kept), sample, (size_t)kept);
        for (int64_t changes = random_between(&seed, 1, 2); changes > 0; changes--)
            damaged[random_between(&seed, 0, kept - 1)] = sample[random_between(&seed, 0, last)];

        error.message[0] = 0;
        if (read(damaged, (size_t)kept) == TD_OK) {
            accepted++;
            continue;
        }
        assert_string_not_equal(error.message, "");
        for (const char *next = error.message; *next; next++)
            assert_in_range(*next, ' ', '~');
    }
    assert_in_range(accepted, TRIALS / 100, TRIALS / 2);
}

static td_code read_npy(const char *bytes, size_t size)
{
    npy_header h;
    const td_code code = npy_read_header((const unsigned char *)bytes, size, &h, &error);
    if (code != TD_OK)
        return code;
    TD_CLEANUP(td_tensor_destroy) td_tensor tensor = {0};
    assert_int_equal(npy_file_size((const unsigned char *)bytes, size), size);
    assert_ok(td_tensor_create(&h.spec, &tensor, &error));
    reorder(&tensor, bytes + h.data_offset, h.fortran_order, h.big_endian);
    return TD_OK;
}

TEST(npy_files)
{
    static const char sample[] = "\x93NUMPY\x01\x00\x3a\x00"
                                 "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }"
                                 "0123456789\n8";
    assert_survives_damage(read_npy, sample, sizeof sample - 1);
}

static td_code read_graph(const char *bytes, size_t size)
{
    TD_CLEANUP(td_graph_file_clear) td_graph_file file;
    const td_code code = td_graph_file_parse(&file, bytes, size, &error);
    assert_int_equal(file.step_count > 0, code == TD_OK);
    for (size_t i = 0; i < file.outputs.count; i++)
        assert_true(file.outputs.at[i][0] != '.' && !strchr(file.outputs.at[i], '/'));
    return code;
}

#define JSON(...) #__VA_ARGS__

TEST(graph_files)
{
    /* clang-format off */
    static const char sample[] = JSON({"comment": "../\u001b", "inputs": ["x", "mask"], "steps": [
        {"op": "pool", "mode": "max", "kernel": [3, 3], "pad": [0, 1, 1, 0], "inputs": "x"},
        {"op": "cast", "dtype": "int8", "quant": {"scale": 0.5, "zero_point": -3}},
        {"op": "mul", "scalar": 2e3, "outputs": ["result"]}], "outputs": ["result", "mask"]});
    /* clang-format on */
    assert_survives_damage(read_graph, sample, sizeof sample - 1);
}

static td_code read_resident(const char *bytes, size_t size)
{
    TD_AUTO_FREE char *text = strndup(bytes, size);
    resident_reference reference;
    return parse_resident(text, &reference, &error);
}

TEST(resident_references)
{
    static const char sample[] = "a.b/c[-3, 1:20:1, ...].reshape((2, -1)).matrix()[:4]";
    assert_survives_damage(read_resident, sample, sizeof sample - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(npy_files),
        cmocka_unit_test(graph_files),
        cmocka_unit_test(resident_references),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
