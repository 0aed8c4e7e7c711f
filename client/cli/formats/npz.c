/* NumPy's .npz: a zip archive of .npy files, stored or deflated. */
#include <string.h>
#include <zip.h>

#include "client/cli/formats/reader.h"

static void close_archive(zip_t **archive)
{
    if (*archive)
        zip_discard(*archive);
}

static void close_entry(zip_file_t **entry)
{
    if (*entry)
        zip_fclose(*entry);
}

static td_code open_archive(const reading *in, zip_t **archive, td_error *error)
{
    TD_CLEANUP(zip_error_fini) zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *source = zip_source_buffer_create(in->bytes, in->size, 0, &cause);
    *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    if (*archive)
        return TD_OK;
    zip_source_free(source);
    return td_invalid(error, "the archive is truncated or damaged: %s", zip_error_strerror(&cause));
}

static bool ends_with(const char *name, const char *end)
{
    return strlen(name) >= strlen(end) && strcmp(strchr(name, 0) - strlen(end), end) == 0;
}

static td_code list_arrays(zip_t *archive, json_t *keys, td_error *error)
{
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)i, 0);
        if (!name)
            continue;
        if (ends_with(name, "/data.pkl"))
            return td_invalid(error, "it is a PyTorch pickle, which is never loaded; save its "
                                     "tensors with safetensors.torch.save_file or numpy.save");
        if (strcmp(name, "xl/workbook.xml") == 0 || strcmp(name, "content.xml") == 0)
            return td_invalid(error, WORKBOOK_REFUSAL);
        if (ends_with(name, ".npy"))
            json_array_append_new(keys, json_stringn(name, strlen(name) - strlen(".npy")));
    }
    return TD_OK;
}

td_code npz_list(const reading *in, json_t *keys, td_error *error)
{
    TD_CLEANUP(close_archive) zip_t *archive = NULL;
    TD_TRY(open_archive(in, &archive, error));
    return list_arrays(archive, keys, error);
}

static td_code extract(const reading *in, zip_t *archive, const char *key, mapping *content,
                       td_error *error)
{
    enum { STEP = 256 << 10 }; /* the checksum finds it in the cache */
    TD_AUTO_FREE char *name = NULL;
    if (asprintf(&name, "%s.npy", key) < 0)
        return td_out_of_memory(error);
    zip_stat_t facts;
    TD_CLEANUP(close_entry) zip_file_t *entry = NULL;
    if (zip_stat(archive, name, 0, &facts) != 0 || !(entry = zip_fopen(archive, name, 0)))
        return td_invalid(error, "%s", zip_strerror(archive));
    if (facts.size > in->size)
        TD_TRY(check_decoded_size(in, facts.size, error));

    /* One byte more, since libzip compares the checksum only when it is asked past the end. */
    TD_TRY(mapping_allocate(content, facts.size + 1, in->client, error));
    for (zip_int64_t count = 1; count > 0; content->size += (size_t)count) {
        const size_t step = (size_t)td_min(STEP, (int64_t)(content->capacity - content->size));
        mapping_reach(content, content->size + step);
        count = zip_fread(entry, content->bytes + content->size, step);
        if (count < 0)
            return td_invalid(error, "the archive is damaged: %s", zip_file_strerror(entry));
    }
    return TD_OK;
}

static td_code read_entry(const reading *in, zip_t *archive, const char *key, tensor_file *out,
                          td_error *error)
{
    TD_CLEANUP(mapping_close) mapping content = {0};
    TD_TRY(extract(in, archive, key, &content, error));
    const reading npy = {content.bytes, content.size, NULL, in->hints, in->client};
    TD_TRY(npy_read(&npy, out, error));
    keep_if_used(out, &content);
    return TD_OK;
}

td_code npz_read(const reading *in, tensor_file *out, td_error *error)
{
    TD_CLEANUP(close_archive) zip_t *archive = NULL;
    json_auto_t *keys = json_array();
    size_t index;
    TD_TRY(open_archive(in, &archive, error));
    TD_TRY(list_arrays(archive, keys, error));
    TD_TRY(choose_key(in, keys, &index, error));
    return read_entry(in, archive, json_string_value(json_array_get(keys, index)), out, error);
}
