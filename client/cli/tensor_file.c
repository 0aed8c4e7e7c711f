#include "client/cli/tensor_file.h"

#include "client/cli/npy.h"
#include "client/cli/resident.h"
#include "core/error.h"

td_code tensor_file_open(tensor_file *loaded, const char *path, td_client *client, td_error *error)
{
    *loaded = (tensor_file){0};
    TD_TRY(input_file_open(&loaded->file, path, client, error));
    const td_code code =
        npy_read(loaded->file.bytes, loaded->file.size, &loaded->tensor, &loaded->copy, error);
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

static td_code write_all(output_file *files, const td_reply *reply, const char *const *targets,
                         td_error *error)
{
    for (size_t i = 0; i < reply->output_count; i++) {
        if (!targets[i] || is_resident(targets[i]))
            continue;
        TD_TRY(output_file_open(&files[i], targets[i], error));
        npy_write(&reply->outputs[i].tensor, files[i].stream);
        TD_TRY(output_file_flush(&files[i], error));
    }
    for (size_t i = 0; i < reply->output_count; i++)
        TD_TRY(output_file_commit(&files[i], error));
    return TD_OK;
}

td_code save_outputs(const td_reply *reply, const char *const *targets, td_error *error)
{
    TD_AUTO_FREE output_file *files = calloc(reply->output_count, sizeof *files);
    if (!files)
        return td_out_of_memory(error);
    const td_code code = write_all(files, reply, targets, error);
    for (size_t i = 0; i < reply->output_count; i++)
        output_file_close(&files[i]);
    return code;
}
