/* tensorctl backends. */
#include <string.h>

#include "client/cli/commands/commands.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"

static td_code print_backends(const td_reply *reply, bool json, td_error *error)
{
    json_t *list = json ? json_array() : NULL;
    for (const td_backend_info *b = reply->backends; b < reply->backends + reply->backend_count;
         b++) {
        if (json)
            json_array_append_new(
                list, json_pack("{s:s,s:s,s:s,s:b,s:s*,s:b,s:I,s:s}", "name", b->name, "device",
                                b->device, "description", b->description, "available", b->available,
                                "problem", b->available ? NULL : b->problem, "isolated",
                                b->isolated, "restarts", (json_int_t)b->restarts, "kind", b->kind));
        else
            printf("%-12s %-12s %s%s\n", b->name, b->available ? b->device : "unavailable",
                   b->available ? b->description : b->problem,
                   strcmp(b->kind, "emulated") == 0 ? "; software, so auto never uses it" : "");
    }
    return json ? print_json(json_pack("{s:o}", "backends", list), error) : TD_OK;
}

td_code backends_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_list_backends(client, &reply, error));
    return print_backends(reply, o->json, error);
}
