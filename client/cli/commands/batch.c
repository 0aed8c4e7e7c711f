/* One op or graph on many inputs, into a folder. An input that fails does not stop the others. */
#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "client/cli/arguments/binding.h"
#include "client/cli/arguments/usage.h"
#include "client/cli/calls/pipeline.h"
#include "client/cli/commands/commands.h"
#include "client/cli/formats/parallel.h"
#include "client/cli/terminal/progress.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"

/* A wave of files is decoded in parallel, while the daemon works on the wave before. */
enum { LEAST_WAVE = 2, MOST_WAVE = PIPELINE_DEPTH / 2, WAVE_BYTES = 64 << 20 };

typedef struct item {
    char *word;
    char *name; /* of its outputs */
} item;

typedef struct call {
    source subject;
    targets targets;
    td_error failure; /* to open it */
} call;

typedef struct batch {
    const options *o;
    td_client *client;
    request *request;
    pipeline pipeline;
    item *items;
    size_t count, capacity, failures;
    int64_t largest; /* of the decoded inputs, in bytes */
    call *calls;     /* a ring of PIPELINE_DEPTH */
} batch;

static void call_clear(call *c)
{
    source_close(&c->subject);
    targets_clear(&c->targets);
}

static void batch_close(batch *b)
{
    pipeline_close(&b->pipeline);
    for (int i = 0; b->calls && i < PIPELINE_DEPTH; i++)
        call_clear(&b->calls[i]);
    for (size_t i = 0; i < b->count; i++) {
        free(b->items[i].word);
        free(b->items[i].name);
    }
    free(b->calls);
    free(b->items);
}

/* a/b.png gives b, a/b.npz:c gives b.c, and @a/b gives b. */
static char *name_of(const char *word)
{
    const char *end = word + (is_resident(word) ? strlen(word) : path_length(word));
    const char *slash = memrchr(word, '/', (size_t)(end - word));
    const char *base = slash ? slash + 1 : word + is_resident(word);
    const char *dot = is_resident(word) ? NULL : memrchr(base, '.', (size_t)(end - base));
    const char *stem_end = dot && dot > base + strspn(base, ".") ? dot : end;
    char *name;
    if (asprintf(&name, "%.*s%s%s", (int)(stem_end - base), base, *end ? "." : "", end + !!*end) <
        0)
        return NULL;
    for (char *inner = name; (inner = strchr(inner, '/'));)
        *inner = '_';
    return name;
}

static td_code add_item(batch *b, const char *folder, const char *word, td_error *error)
{
    if (b->count == b->capacity) {
        item *grown = reallocarray(b->items, b->capacity = 2 * b->capacity + 64, sizeof *grown);
        if (!grown)
            return td_out_of_memory(error);
        b->items = grown;
    }
    item *added = &b->items[b->count];
    const bool needs_slash = *folder && strchr(folder, 0)[-1] != '/';
    if (asprintf(&added->word, "%s%s%s", folder, needs_slash ? "/" : "", word) < 0)
        return td_out_of_memory(error);
    b->count++;
    request_spare(b->request, added->word);
    return (added->name = name_of(added->word)) ? TD_OK : td_out_of_memory(error);
}

static int is_readable(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_type != DT_DIR && format_of_path(entry->d_name);
}

static td_code add_folder(batch *b, const char *folder, td_error *error)
{
    TD_AUTO_FREE struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_readable, versionsort);
    if (count <= 0)
        return td_invalid(error, "cannot read %s: %s", folder,
                          count ? strerror(errno) : "no file in it has an extension that is known");
    td_code code = TD_OK;
    for (int i = 0; i < count; i++) {
        code = code == TD_OK ? add_item(b, folder, entries[i]->d_name, error) : code;
        free(entries[i]);
    }
    return code;
}

/* Before any work, so that nothing is lost. */
static td_code check_names(const batch *b, td_error *error)
{
    json_auto_t *owners = json_object();
    for (const item *it = b->items; it < b->items + b->count; it++) {
        const json_t *owner = json_object_get(owners, it->name);
        if (owner)
            return td_invalid(error,
                              "%s and %s would both be saved as %s; rename one, or run them "
                              "into different folders",
                              json_string_value(owner), it->word, td_quote(it->name).text);
        json_object_set_new_nocheck(owners, it->name, json_string_nocheck(it->word));
    }
    return TD_OK;
}

static td_code gather_items(batch *b, td_error *error)
{
    const options *o = b->o;
    for (char *const *given = o->inputs; *given; given++) {
        const char *word = subject_word(o, *given);
        if (word)
            TD_TRY(is_folder(word) && !is_resident(word) ? add_folder(b, word, error)
                                                         : add_item(b, "", word, error));
    }
    return o->output || o->indices ? check_names(b, error) : TD_OK;
}

static void open_in_wave(void *context, int64_t place)
{
    batch *b = context;
    const uint64_t index = b->pipeline.begun + (uint64_t)place;
    call *c = &b->calls[index % PIPELINE_DEPTH];
    c->failure.code = TD_OK;
    request_open_subject(b->request, b->o, b->items[index].word, b->client, &c->subject,
                         &c->failure);
}

/* A file's size says little of its tensor's, so the largest so far is the guide. */
static int64_t wave_size(const batch *b)
{
    const int64_t fitting = b->pipeline.begun ? WAVE_BYTES / (b->largest + 1) : 0;
    return td_min(td_clamp(fitting, LEAST_WAVE, MOST_WAVE),
                  (int64_t)(b->count - b->pipeline.begun));
}

static void submit_next(batch *b)
{
    call *c = &b->calls[b->pipeline.begun % PIPELINE_DEPTH];
    td_error failure = c->failure;
    b->largest = td_max(b->largest, (int64_t)c->subject.file.memory.capacity);
    if (failure.code == TD_OK &&
        request_prepare(b->request, b->o, &c->subject, b->items[b->pipeline.begun].name,
                        &c->targets, &failure) == TD_OK)
        pipeline_submit(&b->pipeline, &b->request->graph);
    else
        pipeline_add_failure(&b->pipeline, &failure);
}

static td_code finish(void *context, const td_completion *done, td_error *error)
{
    batch *b = context;
    call *c = &b->calls[done->id % PIPELINE_DEPTH];
    const char *word = b->items[done->id].word;
    *error = done->error;
    const td_code code = done->reply ? save_to(&c->targets, done->reply, b->o, error) : error->code;
    if (code == TD_UNAVAILABLE || code == TD_UNAUTHENTICATED)
        return code;
    if (code == TD_OK) {
        TD_TRY(print_results(done->reply, c->targets.at, word, b->o->json, error));
        TD_TRY(flush_printed(error));
    } else {
        if (c->failure.code == TD_OK)
            td_error_prefix(error, "%s", word);
        print_error(error);
        b->failures++;
    }
    call_clear(c);
    progress_count("inputs", done->id + 1, b->count);
    return TD_OK;
}

td_code run_batch(td_client *client, const options *o, request *r, td_error *error)
{
    TD_CLEANUP(batch_close) batch b = {o, client, r, .calls = calloc(PIPELINE_DEPTH, sizeof(call))};
    if (!b.calls)
        return td_out_of_memory(error);
    TD_TRY(check_batch(o, error));
    TD_TRY(gather_items(&b, error));
    TD_TRY(make_output_folders(o, error));
    b.pipeline = (pipeline){finish, &b};
    TD_TRY(td_stream_open(client, &b.pipeline.stream, error));

    progress_count("inputs", 0, b.count);
    while (b.pipeline.begun < b.count) {
        const int64_t size = wave_size(&b);
        parallel_for(size, open_in_wave, &b);
        for (int64_t i = 0; i < size; i++)
            submit_next(&b);
        TD_TRY(pipeline_drain(&b.pipeline, (uint64_t)size, error));
    }
    TD_TRY(pipeline_drain(&b.pipeline, 0, error));
    return b.failures ? td_fail(error, TD_UNKNOWN, "%zu of %zu inputs failed", b.failures, b.count)
                      : TD_OK;
}
