#include "client/cli/calls/targets.h"

#include <string.h>

#include "client/cli/files/output.h"
#include "client/cli/files/tensor_file.h"
#include "core/error.h"

td_code targets_init(targets *t, size_t count, td_error *error)
{
    *t = (targets){0, calloc(count + 1, sizeof *t->at), calloc(count + 1, sizeof *t->destinations)};
    if (!t->at || !t->destinations)
        return td_out_of_memory(error);
    t->count = count;
    return TD_OK;
}

/* A name may come from a model, so it must not lead out of the folder. */
static char *place_within(const char *place, const char *name, const options *o)
{
    char *path;
    const int length = (int)strlen(place) - (place[strlen(place) - 1] == '/');
    const bool is_file = !is_resident(place);
    if (asprintf(&path, "%.*s/%s%s%s", length, place, name, is_file ? "." : "",
                 is_file ? output_format(NULL, o->out_format)->name : "") < 0)
        return NULL;
    for (char *slash = path + length + 1; (slash = strchr(slash, '/'));)
        *slash = '_';
    return path;
}

td_code targets_set(targets *t, size_t index, const char *place, const char *name, const options *o,
                    td_error *error)
{
    if (!place)
        return TD_OK;
    const char *target = t->at[index] = name ? place_within(place, name, o) : strdup(place);
    if (!target)
        return td_out_of_memory(error);
    if (is_resident(target)) {
        t->destinations[index] = (td_destination){target + 1, o->ttl_seconds};
        t->destination_count = index + 1;
    }
    return TD_OK;
}

td_code targets_set_named(targets *t, const char *place, const char *const *names, const options *o,
                          td_error *error)
{
    const bool is_local = place && !is_resident(place), is_file = names_a_file(place);
    for (size_t i = 0; i < t->count; i++)
        TD_TRY(targets_set(t, i, place, is_file ? NULL : names[i], o, error));
    return !is_local || is_file || (t->folder = strdup(place)) ? TD_OK : td_out_of_memory(error);
}

void targets_clear(targets *t)
{
    for (size_t i = 0; i < t->count; i++)
        free((void *)t->at[i]);
    free(t->at);
    free(t->destinations);
    free(t->folder);
    *t = (targets){0};
}

td_code save_to(const targets *t, const td_reply *reply, const options *o, td_error *error)
{
    if (reply->output_count != t->count)
        return td_fail(error, TD_INTERNAL, "the reply has %zu outputs, where %zu were asked for",
                       reply->output_count, t->count);
    if (t->folder)
        TD_TRY(make_folder(t->folder, error));
    return save_outputs(reply, t->at, o->out_format, error);
}

td_code make_output_folders(const options *o, td_error *error)
{
    const char *const places[] = {o->output, o->indices};
    for (size_t i = 0; i < TD_COUNT(places); i++)
        if (places[i] && !is_resident(places[i]))
            TD_TRY(make_folder(places[i], error));
    return TD_OK;
}
