/* tensorctl ls. */
#include <math.h>
#include <string.h>

#include "client/cli/commands/commands.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"

static short_text ttl_text(double seconds)
{
    short_text out = {"never"};
    const double whole = ceil(seconds);
    if (seconds > 0)
        snprintf(out.text, sizeof out.text, "%.0f:%02.0f:%02.0f", floor(whole / 3600),
                 floor(fmod(whole, 3600) / 60), fmod(whole, 60));
    return out;
}

static json_t *residents_json(const td_reply *reply)
{
    json_t *list = json_array();
    for (size_t i = 0; i < reply->resident_count; i++) {
        const td_resident_info *r = &reply->residents[i];
        json_t *entry = describe(&(td_output){r->name, {r->spec}});
        json_object_set_new(entry, "bytes", json_integer((json_int_t)td_spec_bytes(&r->spec)));
        json_object_set_new(entry, "ttl_seconds",
                            r->ttl_seconds > 0 ? json_real(r->ttl_seconds) : json_null());
        json_array_append_new(list, entry);
    }
    return json_pack("{s:o}", "residents", list);
}

static td_code print_residents(const td_reply *reply, bool json, td_error *error)
{
    if (json)
        return print_json(residents_json(reply), error);
    int width = (int)strlen("NAME");
    for (size_t i = 0; i < reply->resident_count; i++)
        width = (int)td_max(width, (int64_t)strlen(reply->residents[i].name));
#define ROW "%-*s  %10s  %10s  %-8s  %s\n"
    printf(ROW, width, "NAME", "SIZE", "EXPIRES IN", "TYPE", "SHAPE");
    for (size_t i = 0; i < reply->resident_count; i++) {
        const td_resident_info *r = &reply->residents[i];
        printf(ROW, width, r->name, size_text(td_spec_bytes(&r->spec)).text,
               ttl_text(r->ttl_seconds).text, td_dtype_name(r->spec.dtype),
               td_shape_text(&r->spec.shape).text);
    }
    return TD_OK;
}

static td_code list_keys(const options *o, td_error *error)
{
    json_auto_t *keys = json_array();
    TD_TRY(tensor_file_list(o->operands[0], &o->reading, keys, error));
    if (o->json)
        return print_json(json_pack("{s:O}", "keys", keys), error);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        put_name(json_string_value(json_array_get(keys, i)));
        putchar('\n');
    }
    return TD_OK;
}

td_code list_command(td_client *client, const options *o, td_error *error)
{
    if (o->operands[0])
        return list_keys(o, error);
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_list(client, &reply, error));
    return print_residents(reply, o->json, error);
}
