/* tensorctl's files, read and then written in every format. The first byte picks the hints. */
#include "client/cli/formats/format.h"
#include "core/util.h"
#include "tests/fuzz/fuzz.h"

static void write_all_ways(const td_tensor *tensor)
{
    static const char *const names[] = {"npy", "safetensors", "png", "csv", "tsv", "json", "raw"};
    FILE *nowhere = fopen("/dev/null", "w");
    REQUIRE(nowhere);
    for (size_t i = 0; i < TD_COUNT(names); i++) {
        td_error error = {0};
        accepted(format_named(names[i])->write(&(td_output){"x", *tensor}, 1, nowhere, &error),
                 &error);
    }
    fclose(nowhere);
}

static void list_keys(const reading *in, const char *path)
{
    td_error error = {0};
    const format *found;
    json_t *keys = json_array();
    if (accepted(identify(in, path, &found, &error), &error) && found->list)
        accepted(found->list(in, keys, &error), &error);
    json_decref(keys);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const paths[] = {NULL, "x.csv", "x.json", "x.pb", "x.safetensors", "x.raw"};
    if (size == 0)
        return 0;
    static const char *const keys[] = {"x", "2-", "a,b", "rgb"};
    const char *key = data[0] & 8 ? keys[size % TD_COUNT(keys)] : NULL;
    reading in = {data + 1, size - 1, key, {.max_decoded = 1 << 20}};
    in.hints.dtype = (td_dtype)((data[0] >> 4) % (TD_BOOL + 1));
    const char *path = paths[data[0] % 8 % TD_COUNT(paths)];
    stream_limit(&in, path);
    list_keys(&in, path);
    td_error error = {0};
    tensor_file file = {0};
    if (accepted(read_tensor(&in, path, &file, &error), &error))
        write_all_ways(&file.tensor);
    tensor_file_close(&file);
    return 0;
}
