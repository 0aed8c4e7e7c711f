#include "client/cli/files/tensor_file.h"

#include <string.h>

#include "client/cli/files/input.h"
#include "client/cli/files/output.h"
#include "client/cli/formats/reader.h"

typedef struct opening {
    reading in;
    const char *path;
} opening;

static size_t limit_of(const unsigned char *bytes, size_t size, void *context)
{
    const opening *file = context;
    return stream_limit(&(reading){bytes, size, .hints = file->in.hints}, file->path);
}

static td_code open_content(opening *file, mapping *content, td_error *error)
{
    reading *in = &file->in;
    TD_TRY(mapping_open(content, file->path, limit_of, file, in->client, error));
    in->bytes = content->bytes;
    in->size = content->size;
    if (!content->is_whole_file && in->size > max_decoded(in) &&
        limit_of(in->bytes, in->size, file) == max_decoded(in))
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "%s: it goes on past %zu bytes; raise --max-decoded, or give --frames",
                       file->path, max_decoded(in));
    return TD_OK;
}

static td_code blame(td_code code, const char *word, td_error *error)
{
    if (code != TD_OK)
        td_error_prefix(error, "%s", word);
    return code;
}

td_code tensor_file_open(tensor_file *loaded, const char *word, const read_hints *hints,
                         td_client *client, td_error *error)
{
    *loaded = (tensor_file){0};
    const size_t length = path_length(word);
    TD_AUTO_FREE char *path = strndup(word, length);
    if (!path)
        return td_out_of_memory(error);
    opening file = {{.key = word[length] ? word + length + 1 : NULL, *hints, client}, path};
    TD_CLEANUP(mapping_close) mapping content = {0};
    TD_TRY(open_content(&file, &content, error));
    TD_TRY(blame(read_tensor(&file.in, path, loaded, error), word, error));
    keep_if_used(loaded, &content);
    return TD_OK;
}

td_code tensor_file_list(const char *path, const read_hints *hints, json_t *keys, td_error *error)
{
    opening file = {{.hints = *hints}, path};
    TD_CLEANUP(mapping_close) mapping content = {0};
    const format *f;
    TD_TRY(open_content(&file, &content, error));
    TD_TRY(blame(identify(&file.in, path, &f, error), path, error));
    if (!f->list)
        return td_invalid(error, "%s holds one tensor, which `tensorctl show` describes", path);
    return blame(f->list(&file.in, keys, error), path, error);
}

const format *output_format(const char *path, const format *chosen)
{
    const format *named = format_of_path(path);
    return chosen ? chosen : named ? named : format_named("npy");
}

static td_code write_file(output_file *file, const char *path, const format *f,
                          const td_output *outputs, size_t count, td_error *error)
{
    if (count > 1 && !f->holds_many)
        return td_invalid(error,
                          "%s cannot hold %zu outputs; name a folder, or a .safetensors or "
                          ".json file",
                          path, count);
    TD_TRY(output_file_open(file, path, error));
    TD_TRY(blame(f->write(outputs, count, file->stream, error), path, error));
    return output_file_flush(file, error);
}

static td_code write_all(output_file *files, const td_reply *reply, const char *const *targets,
                         const format *chosen, td_error *error)
{
    for (size_t i = 0, end = 1; i < reply->output_count; i = end++) {
        if (!targets[i] || is_resident(targets[i]))
            continue;
        while (end < reply->output_count && targets[end] && strcmp(targets[end], targets[i]) == 0)
            end++;
        TD_TRY(write_file(&files[i], targets[i], output_format(targets[i], chosen),
                          &reply->outputs[i], end - i, error));
        for (size_t j = 0; files[i].path && j < i; j++)
            if (files[j].path && strcmp(files[j].path, files[i].path) == 0)
                return td_invalid(error, "two outputs would both be saved as %s", targets[i]);
    }
    for (size_t i = 0; i < reply->output_count; i++)
        TD_TRY(output_file_commit(&files[i], error));
    return TD_OK;
}

td_code save_outputs(const td_reply *reply, const char *const *targets, const format *chosen,
                     td_error *error)
{
    TD_AUTO_FREE output_file *files = calloc(reply->output_count + 1, sizeof *files);
    if (!files)
        return td_out_of_memory(error);
    const td_code code = write_all(files, reply, targets, chosen, error);
    for (size_t i = 0; i < reply->output_count; i++)
        output_file_close(&files[i]);
    return code;
}
