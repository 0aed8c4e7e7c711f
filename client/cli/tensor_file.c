#include "client/cli/tensor_file.h"

#include <sys/mman.h>

#include "client/cli/formats/npy.h"
#include "client/cli/formats/reorder.h"
#include "client/cli/resident.h"
#include "core/error.h"

static td_code read_npy(tensor_file *loaded, td_client *client, td_error *error)
{
    npy_header h;
    TD_TRY(npy_read_header(loaded->memory.bytes, loaded->memory.size, &h, error));
    unsigned char *data = loaded->memory.bytes + h.data_offset;
    const size_t bytes = td_spec_bytes(&h.spec);
    const bool column_major = h.fortran_order && h.spec.shape.rank > 1;
    loaded->tensor = (td_tensor){h.spec, data};
    if (bytes == 0 ||
        (!column_major && !h.big_endian && h.data_offset % td_dtype_size(h.spec.dtype) == 0))
        return TD_OK;

    TD_CLEANUP(mapping_close) mapping file = loaded->memory;
    loaded->memory = (mapping){0};
    TD_TRY(mapping_allocate(&loaded->memory, bytes, client, error));
    loaded->tensor.data = loaded->memory.bytes;
    madvise(loaded->tensor.data, bytes,
            MADV_POPULATE_WRITE); /* a hint: one call, not many faults */
    reorder(&loaded->tensor, data, column_major, h.big_endian);
    return TD_OK;
}

td_code tensor_file_open(tensor_file *loaded, const char *path, const read_hints *hints,
                         td_client *client, td_error *error)
{
    *loaded = (tensor_file){0};
    TD_TRY(mapping_open(&loaded->memory, path, npy_file_size, client, error));
    const td_code code = read_npy(loaded, client, error);
    if (code != TD_OK)
        td_error_prefix(error, "%s", path);
    if (hints->dtype == TD_BFLOAT16 && loaded->tensor.spec.dtype == TD_UINT16)
        loaded->tensor.spec.dtype = TD_BFLOAT16;
    return code;
}

void tensor_file_close(tensor_file *loaded)
{
    mapping_close(&loaded->memory);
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
