#include "client/cli/deliver.h"

#include <string.h>

#include "client/cli/report.h"
#include "client/cli/tensor_file.h"
#include "core/error.h"

static td_code name_targets(const td_reply *reply, const char *place, char **targets,
                            td_error *error)
{
    if (reply->output_count == 1)
        return (targets[0] = strdup(place)) ? TD_OK : td_out_of_memory(error);
    for (size_t i = 0; i < reply->output_count; i++) {
        if (asprintf(&targets[i], "%s/%s.npy", place, reply->outputs[i].name) < 0)
            return td_out_of_memory(error);
        for (char *slash = targets[i] + strlen(place) + 1; (slash = strchr(slash, '/'));)
            *slash = '_';
    }
    return make_folder(place, error);
}

td_code deliver(const td_reply *reply, const options *o, td_error *error)
{
    TD_AUTO_FREE char **targets = calloc(reply->output_count + 1, sizeof *targets);
    if (!targets)
        return td_out_of_memory(error);
    td_code code = o->output ? name_targets(reply, o->output, targets, error) : TD_OK;
    if (code == TD_OK)
        code = save_outputs(reply, (const char **)targets, error);
    if (code == TD_OK)
        code = print_results(reply, (const char **)targets, o->json, error);
    for (size_t i = 0; i < reply->output_count; i++)
        free(targets[i]);
    return code;
}
