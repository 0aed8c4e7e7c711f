#include "daemon/models/shelf.h"

#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "core/error.h"
#include "host/log.h"

/* A model that is being loaded. */
typedef struct arrival {
    td_shelf *shelf;
    td_served *served;
} arrival;

static void refresh_file(td_shelf *shelf, td_model_file *file);

static td_model_file *next_of(const td_shelf *shelf, const char *name, td_model_file *after)
{
    const td_listing *listing = &shelf->listing;
    for (size_t i = after ? (size_t)(after - listing->files) + 1 : 0; i < listing->count; i++)
        if (strcmp(listing->files[i].id.name, name) == 0)
            return &listing->files[i];
    return NULL;
}

/* What a pipeline should use. The catalog may still have versions whose files are gone. */
static td_code find_current(td_shelf *shelf, const char *name, int64_t version, td_served **served,
                            td_error *error)
{
    td_code code = td_fail(error, TD_NOT_FOUND, "the folder has no model %s%s", td_quote(name).text,
                           version ? " of that version" : "");
    for (td_model_file *file = NULL; (file = next_of(shelf, name, file));) {
        if (code == TD_OK || (version != 0 && version != file->id.version))
            continue;
        refresh_file(shelf, file);
        code = td_catalog_find(shelf->engine->catalog, name, file->id.version, served, error);
    }
    return code;
}

static td_code lend_to_pipeline(void *context, const char *name, int64_t version, td_model **model,
                                td_error *error)
{
    const arrival *a = context;
    td_served *pipeline = a->served;
    struct td_use *uses = reallocarray(pipeline->uses, pipeline->use_count + 1, sizeof *uses);
    if (!uses)
        return td_out_of_memory(error);
    pipeline->uses = uses;
    struct td_use *use = &uses[pipeline->use_count];
    use->version = version;
    TD_TRY(find_current(a->shelf, name, version, &use->served, error));
    pipeline->use_count++;
    *model = td_model_retain(use->served->model);
    return TD_OK;
}

/* Models leave an eighth of the budget, or no request could run. */
static int64_t room_for(const td_engine *engine, const td_served *served)
{
    return td_budget_most_work(engine->memory.budget) + served->charge.bytes -
           engine->settings->memory / 8;
}

static td_code charge(const td_engine *engine, td_served *served, int64_t bytes, td_error *error)
{
    const int64_t room = room_for(engine, served);
    if (bytes > room)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the model needs %" PRId64 " bytes; memory leaves room for %" PRId64, bytes,
                       td_max(room, 0));
    return td_charge_resize(&served->charge, bytes, error);
}

static td_code read_file(td_shelf *shelf, const td_model_file *file, td_served *served,
                         td_error *error)
{
    const td_engine *engine = shelf->engine;
    const size_t in_folder = strlen(engine->settings->models) + 1;
    if (file->rival)
        return td_fail(error, TD_ALREADY_EXISTS, "%s and %s claim the same name and version",
                       td_quote(file->path + in_folder).text,
                       td_quote(file->rival + in_folder).text);
    if (file->stamp.bytes > engine->settings->max_model)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "the file has %" PRId64 " bytes; max-model allows %" PRId64,
                       file->stamp.bytes, engine->settings->max_model);
    TD_TRY(charge(engine, served, file->stamp.bytes, error));

    /* How much external data there is shows only as it is read. */
    const int64_t most = td_clamp(room_for(engine, served), 1, engine->settings->max_model);
    const td_model_options options = {file->id.name, td_can_hold_models(&engine->registry), most,
                                      lend_to_pipeline, &(arrival){shelf, served}};
    const td_code code = td_model_load(file->path, &options, &served->model, error);
    if (code == TD_RESOURCE_EXHAUSTED && td_model_format_of(file->path) == TD_MODEL_ONNX)
        td_error_prefix(error, most < engine->settings->max_model ? "memory" : "max-model");
    TD_TRY(code);
    const td_stamp after = td_stamp_of(file->path);
    if (memcmp(&after, &file->stamp, sizeof after) != 0)
        return td_fail(error, TD_ABORTED, "the file changed while it was read");

    /* The runtime makes its own copy of the weights. */
    const td_model_info *info = td_model_describe(served->model);
    TD_TRY(charge(engine, served, info->bytes + (info->whole ? (int64_t)info->whole->size : 0),
                  error));
    return info->whole ? td_hold_model(&engine->registry, info->whole, &served->held, error)
                       : TD_OK;
}

static td_code load_file(td_shelf *shelf, const td_model_file *file, td_error *error)
{
    td_engine *engine = shelf->engine;
    td_served *served = malloc(sizeof *served);
    if (!served)
        return td_out_of_memory(error);
    *served = (td_served){file->id, .charge = {engine->memory.budget, NULL, TD_FOR_STORE},
                          .catalog = engine->catalog, .references = 1};
    snprintf(served->version, sizeof served->version, "%" PRId64, file->id.version);
    const td_code code = read_file(shelf, file, served, error);
    if (code != TD_OK) {
        td_served_release(served);
        return code;
    }
    return td_catalog_serve(engine->catalog, &file->id, served) ? TD_OK : td_out_of_memory(error);
}

/* Whether its external data has been replaced, or one of the models of a pipeline. */
static bool is_outdated(td_shelf *shelf, const td_model_id *id)
{
    TD_CLEANUP(td_served_drop) td_served *served = NULL;
    td_catalog_find(shelf->engine->catalog, id->name, id->version, &served, NULL);
    if (served && td_model_data_has_changed(served->model))
        return true;
    for (size_t i = 0; served && i < served->use_count; i++) {
        const struct td_use *use = &served->uses[i];
        TD_CLEANUP(td_served_drop) td_served *current = NULL;
        find_current(shelf, use->served->id.name, use->version, &current, NULL);
        if (current != use->served)
            return true;
    }
    return false;
}

/* A file may have failed for want of memory, of its external data or of another model, so it is
 * tried again each time. */
static void refresh_file(td_shelf *shelf, td_model_file *file)
{
    if (file->is_refreshed || file->is_unloaded || shelf->is_closing)
        return;
    file->is_refreshed = true;
    if (!file->is_changed && !file->has_failed && !is_outdated(shelf, &file->id))
        return;
    td_error error;
    const td_model_id *id = &file->id;
    file->has_failed = load_file(shelf, file, &error) != TD_OK;
    if (!file->has_failed)
        td_log_event(TD_LOG_INFO, "model-loaded", id->name, "model %s version %" PRId64 " is ready",
                     id->name, id->version);
    else if (td_catalog_report(shelf->engine->catalog, id, error.message) || file->is_changed)
        td_log_event(TD_LOG_WARNING, "model-failed", id->name, "cannot load %s: %s", file->path,
                     error.message);
    td_catalog_free_retired(shelf->engine->catalog);
}

/* `forced` names a model that counts as changed. */
static td_code refresh(td_shelf *shelf, const char *forced, td_error *error)
{
    TD_CLEANUP(td_listing_clear) td_listing other = {0};
    TD_TRY(td_folder_list(shelf->engine->settings->models, shelf->inotify, &other, error));
    const td_listing now = other;
    other = shelf->listing;
    shelf->listing = now;

    for (size_t i = 0; i < now.count; i++) {
        td_model_file *file = &now.files[i];
        const td_model_file *before = td_listing_find(&other, &file->id);
        file->is_changed = !before || strcmp(file->id.name, forced) == 0 ||
                           !file->rival != !before->rival ||
                           memcmp(&file->stamp, &before->stamp, sizeof file->stamp) != 0;
        file->has_failed = !file->is_changed && before->has_failed;
        file->is_unloaded = !file->is_changed && before->is_unloaded;
    }
    for (size_t i = 0; i < now.count; i++)
        refresh_file(shelf, &now.files[i]);
    for (size_t i = 0; i < other.count; i++) {
        const td_model_id *id = &other.files[i].id;
        if (td_listing_find(&now, id))
            continue;
        td_catalog_remove(shelf->engine->catalog, id);
        td_log_event(TD_LOG_INFO, "model-unloaded", id->name,
                     "model %s version %" PRId64 " is gone", id->name, id->version);
    }
    malloc_trim(0); /* decoding takes many times what a model keeps */
    return TD_OK;
}

td_code td_shelf_refresh(td_shelf *shelf, td_error *error)
{
    return refresh(shelf, "", error);
}

static td_code check_listed(const td_shelf *shelf, const char *name, td_error *error)
{
    return next_of(shelf, name, NULL)
               ? TD_OK
               : td_fail(error, TD_NOT_FOUND, "the folder has no model %s", td_quote(name).text);
}

td_code td_shelf_load(td_shelf *shelf, const char *name, td_error *error)
{
    TD_TRY(refresh(shelf, name, error));
    TD_TRY(check_listed(shelf, name, error));
    td_code code = TD_OK;
    size_t count;
    const td_catalog_entry *entry = td_catalog_lock(shelf->engine->catalog, name, &count);
    for (; count > 0 && code == TD_OK; count--, entry++)
        if (entry->problem)
            code = td_invalid(error, "cannot load version %" PRId64 " of %s: %s", entry->id.version,
                              td_quote(name).text, entry->problem);
    td_catalog_unlock(shelf->engine->catalog);
    return code;
}

td_code td_shelf_unload(td_shelf *shelf, const char *name, td_error *error)
{
    TD_TRY(check_listed(shelf, name, error));
    for (td_model_file *file = NULL; (file = next_of(shelf, name, file));) {
        file->is_unloaded = true;
        td_catalog_serve(shelf->engine->catalog, &file->id, NULL);
    }
    td_log_event(TD_LOG_INFO, "model-unloaded", name, "model %s is unloaded", name);
    return TD_OK;
}

void td_shelf_clear(td_shelf *shelf)
{
    td_listing_clear(&shelf->listing);
}
