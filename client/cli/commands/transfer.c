/* tensorctl put, get, convert and rm. */
#include "client/cli/commands/commands.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"

/* From a file or the daemon, to a file, the daemon or, if `place` is NULL, standard output. */
static td_code transfer(td_client *client, const options *o, const source *from, const char *place,
                        td_error *error)
{
    static const char *const name = "tensor";
    const td_destination to = {is_resident(place) ? place + 1 : NULL, o->ttl_seconds};
    td_input input = from->input;
    input.name = name;
    td_output moved = {.tensor = input.tensor, .resident = to.resident};
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    if (input.resident) {
        const td_graph copy = {&input, 1, .outputs = {1, &name}, &to, 1};
        TD_TRY(to.resident ? td_client_execute(client, &copy, &reply, error)
                           : td_client_get(client, input.resident, input.views, &reply, error));
        if (reply->output_count != 1)
            return td_fail(error, TD_INTERNAL, "the reply has no output");
        moved.tensor = reply->outputs[0].tensor;
    } else if (to.resident) {
        TD_TRY(td_client_put(client, to.resident, &input.tensor, to.ttl_seconds, error));
    }
    TD_TRY(save_outputs(&(td_reply){&moved, 1}, &place, o->out_format, error));
    return print_output(&moved, !place, o->json, error);
}

td_code put_command(td_client *client, const options *o, td_error *error)
{
    char place[TD_MAX_NAME + 2];
    snprintf(place, sizeof place, "@%s", o->resident);
    TD_CLEANUP(source_close) source from = {0};
    TD_TRY(source_open_subject(&from, o->input, o, client, error));
    return transfer(client, o, &from, place, error);
}

td_code get_command(td_client *client, const options *o, td_error *error)
{
    source from;
    TD_TRY(source_open_resident(&from, o->resident, error));
    return transfer(client, o, &from, o->output, error);
}

td_code convert_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(source_close) source from = {0};
    TD_TRY(source_open_subject(&from, o->input, o, client, error));
    return transfer(client, o, &from, o->output, error);
}

td_code remove_command(td_client *client, const options *o, td_error *error)
{
    TD_TRY(td_client_remove(client, o->resident, error));
    return o->json ? print_json(json_pack("{s:s}", "removed", o->resident), error) : TD_OK;
}
