/* Nested arrays; an object of them by name; or an object with data, and its shape and dtype. */
#include <ctype.h>
#include <string.h>

#include "client/cli/formats/json.h"
#include "client/cli/formats/json_cursor.h"
#include "client/cli/formats/reader.h"
#include "client/cli/formats/text.h"

static json_t *load(json_cursor value)
{
    return json_loadb(value.at, (size_t)(value.end - value.at), JSON_DECODE_ANY, NULL);
}

static td_code take_member(json_cursor *c, json_t *members, td_error *error)
{
    json_cursor key, value;
    TD_TRY(cursor_take_value(c, &key, error));
    json_auto_t *name = load(key);
    if (!json_is_string(name) || json_object_get(members, json_string_value(name)))
        return cursor_expected(&key, "a new name in quotes and in UTF-8", error);
    if (!cursor_take(c, ':'))
        return cursor_expected(c, "a colon", error);
    TD_TRY(cursor_take_value(c, &value, error));
    json_t *span =
        json_pack("[II]", (json_int_t)(value.at - c->origin), (json_int_t)(value.end - c->origin));
    return json_object_set_new(members, json_string_value(name), span) == 0
               ? TD_OK
               : td_out_of_memory(error);
}

/* Where each member's value begins and ends, by its name. NULL if the text is not an object. */
static td_code find_members(json_cursor c, json_t **members, td_error *error)
{
    const char first = cursor_peek(&c);
    if (!isalnum((unsigned char)first) && (!first || !strchr("{[\"-", first)))
        return cursor_expected(&c, "a value", error);
    if (!cursor_take(&c, '{'))
        return TD_OK;
    *members = json_object();
    if (cursor_peek(&c) != '}')
        do
            TD_TRY(take_member(&c, *members, error));
        while (cursor_take(&c, ','));
    return cursor_take(&c, '}') ? cursor_check_end(&c, error)
                                : cursor_expected(&c, "a comma or }", error);
}

/* Empty if there is no such member. */
static json_cursor member(json_cursor c, const json_t *members, const char *name)
{
    const json_t *span = json_object_get(members, name);
    c.at = c.origin + json_integer_value(json_array_get(span, 0));
    c.end = c.origin + json_integer_value(json_array_get(span, 1));
    return c;
}

static bool is_described(const json_t *members)
{
    return json_object_get(members, "data") && json_object_get(members, "shape");
}

static td_code read_value(const reading *in, json_cursor c, const json_t *members, tensor_file *out,
                          td_error *error)
{
    if (!is_described(members))
        return read_json_lists(in, c, in->hints.dtype, out, error);
    json_auto_t *shape = load(member(c, members, "shape")),
                *name = load(member(c, members, "dtype"));
    const char *type = json_string_value(name);
    const td_dtype dtype = in->hints.dtype || !type ? in->hints.dtype : td_dtype_from_name(type);
    if (type && !dtype)
        return td_invalid(error, "dtype is %s, which is no type; give --dtype",
                          td_quote(type).text);
    td_view reshape = {TD_VIEW_RESHAPE};
    TD_TRY(shape_from_json(shape, &reshape.shape, error));
    TD_TRY(read_json_lists(in, member(c, members, "data"), dtype, out, error));
    return td_tensor_view(&out->tensor, (td_views){1, &reshape}, &out->tensor, error);
}

static json_cursor all_of(const text *source)
{
    return (json_cursor){source->at, source->at + source->size, source->at};
}

td_code json_read(const reading *in, tensor_file *out, td_error *error)
{
    TD_CLEANUP(text_clear) text source = {0};
    json_auto_t *members = NULL, *inner = NULL, *keys = json_array();
    TD_TRY(text_decode(in->bytes, in->size, &source, error));
    json_cursor c = all_of(&source);
    TD_TRY(find_members(c, &members, error));
    if (!in->key && (!members || is_described(members)))
        return read_value(in, c, members, out, error);
    if (!members)
        return td_invalid(error, "it is not an object; leave out the :KEY");
    size_t index;
    add_member_names(members, keys);
    TD_TRY(choose_key(in, keys, &index, error));
    c = member(c, members, json_string_value(json_array_get(keys, index)));
    TD_TRY(find_members(c, &inner, error));
    return read_value(in, c, inner, out, error);
}

td_code json_list(const reading *in, json_t *keys, td_error *error)
{
    TD_CLEANUP(text_clear) text source = {0};
    json_auto_t *members = NULL;
    TD_TRY(text_decode(in->bytes, in->size, &source, error));
    TD_TRY(find_members(all_of(&source), &members, error));
    add_member_names(members, keys);
    return members ? TD_OK : td_invalid(error, "it is not an object, so it has no keys");
}
