#include "client/cli/tensor_file.h"

#include "client/cli/npy.h"
#include "core/error.h"

static td_code interpret(tensor_file *loaded, td_dtype dtype, td_quant quant, td_error *error)
{
    TD_TRY(npy_read(loaded->file.bytes, loaded->file.size, &loaded->tensor, &loaded->copy, error));
    td_spec *spec = &loaded->tensor.spec;
    if (dtype == TD_BFLOAT16 && spec->dtype == TD_UINT16)
        spec->dtype = TD_BFLOAT16;
    if (dtype && dtype != spec->dtype)
        return td_invalid(error, "it holds %s, not %s; --dtype only marks uint16 as bfloat16",
                          td_dtype_name(spec->dtype), td_dtype_name(dtype));
    spec->quant = quant;
    return td_spec_check(spec, "input", error);
}

td_code tensor_file_open(tensor_file *loaded, const char *path, td_dtype dtype, td_quant quant,
                         td_error *error)
{
    *loaded = (tensor_file){0};
    TD_TRY(input_file_open(&loaded->file, path, error));
    const td_code code = interpret(loaded, dtype, quant, error);
    if (code != TD_OK)
        td_error_prefix(error, "%s", path);
    return code;
}

void tensor_file_close(tensor_file *loaded)
{
    input_file_close(&loaded->file);
    free(loaded->copy);
    *loaded = (tensor_file){0};
}

static td_code write_all(output_file *files, const td_reply *reply, const char *const *paths,
                         td_error *error)
{
    for (size_t i = 0; i < TD_MAX_OPERANDS; i++) {
        if (!paths[i])
            continue;
        if (i >= reply->output_count)
            return td_fail(error, TD_INTERNAL, "the reply has no output for %s", paths[i]);
        TD_TRY(output_file_open(&files[i], paths[i], error));
        npy_write(&reply->outputs[i].tensor, files[i].stream);
        TD_TRY(output_file_flush(&files[i], error));
    }
    for (size_t i = 0; i < TD_MAX_OPERANDS; i++)
        TD_TRY(output_file_commit(&files[i], error));
    return TD_OK;
}

td_code save_outputs(const td_reply *reply, const char *const paths[TD_MAX_OPERANDS],
                     td_error *error)
{
    output_file files[TD_MAX_OPERANDS] = {0};
    const td_code code = write_all(files, reply, paths, error);
    for (size_t i = 0; i < TD_MAX_OPERANDS; i++)
        output_file_close(&files[i]);
    return code;
}
