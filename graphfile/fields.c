#include "graphfile/fields.h"

#include <math.h>
#include <string.h>

#include <tensord/graph.h>

#include "core/error.h"
#include "core/parse.h"

static const int64_t exact_in_double = INT64_C(1) << 53;

td_code td_wrong_value(const char *owner, const char *field, const json_t *value,
                       const char *expected, td_error *error)
{
    enum { MOST_SHOWN = 60 };
    TD_AUTO_FREE char *text =
        json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    return td_invalid(error, "%s%s%s is %.*s%s; it must be %s", owner, field ? "." : "",
                      field ? field : "", MOST_SHOWN, text ? text : "missing",
                      text && strlen(text) > MOST_SHOWN ? "..." : "", expected);
}

static td_code check_key(const char *key, const char *owner, const td_field *fields,
                         td_error *error)
{
    char known[sizeof error->message] = "";
    for (const td_field *field = fields; field->name; field++) {
        if (strcmp(key, field->name) == 0)
            return TD_OK;
        snprintf(strchr(known, 0), sizeof known - strlen(known), "%s, ", field->name);
    }
    if (strcmp(key, "comment") == 0)
        return TD_OK;
    return td_invalid(error, "%s has no field %s; it takes %sand comment", owner,
                      td_quote(key).text, known);
}

td_code td_read_fields(json_t *object, const char *owner, const td_field *fields, void *target,
                       td_error *error)
{
    if (!json_is_object(object))
        return td_wrong_value(owner, NULL, object, "an object", error);
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
        TD_TRY(check_key(key, owner, fields, error));

    for (const td_field *field = fields; field->name; field++) {
        value = json_object_get(object, field->name);
        if (!field->required && (!value || json_is_null(value)))
            continue;
        const char *expected = field->read(value, (char *)target + field->offset);
        if (expected)
            return td_wrong_value(owner, field->name, value, expected, error);
    }
    return TD_OK;
}

size_t td_list_size(const json_t *list)
{
    return json_is_array(list) ? json_array_size(list) : list != NULL;
}

json_t *td_list_item(json_t *list, size_t index)
{
    return json_is_array(list) ? json_array_get(list, index) : list;
}

const char *td_text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

bool td_read_integers(json_t *list, int64_t *values, size_t capacity, int64_t *count)
{
    *count = (int64_t)td_list_size(list);
    if (!list || td_list_size(list) > capacity)
        return false;
    for (size_t i = 0; i < td_list_size(list); i++)
        if (td_read_integer(td_list_item(list, i), &values[i]))
            return false;
    return true;
}

const char *td_read_any(json_t *value, void *target)
{
    *(json_t **)target = value;
    return value ? NULL : "given";
}

const char *td_read_flag(json_t *value, void *target)
{
    *(bool *)target = json_is_true(value);
    return json_is_boolean(value) ? NULL : "true or false";
}

/* Some writers have only one kind of number, and write 2 as 2.0. */
const char *td_read_integer(json_t *value, void *target)
{
    const double real = json_real_value(value);
    if (!json_is_number(value) || real != trunc(real) || fabs(real) > (double)exact_in_double)
        return "a whole number";
    *(int64_t *)target = json_is_integer(value) ? json_integer_value(value) : (int64_t)real;
    return NULL;
}

const char *td_read_real(json_t *value, void *target)
{
    const char *text = td_text_of(value);
    if (strcmp(text, "inf") == 0 || strcmp(text, "-inf") == 0 || strcmp(text, "nan") == 0) {
        *(double *)target = strtod(text, NULL);
        return NULL;
    }
    const int64_t integer = json_integer_value(value);
    if (integer != td_clamp(integer, -exact_in_double, exact_in_double))
        return "at most 2^53 in size, or have a decimal point to allow rounding";
    *(double *)target = json_number_value(value);
    return json_is_number(value) ? NULL : "a number, \"inf\", \"-inf\" or \"nan\"";
}

const char *td_read_text(json_t *value, void *target)
{
    *(const char **)target = td_text_of(value);
    return json_is_string(value) ? NULL : "a string";
}

#define NAME_RULE "of 1 to 128 letters, digits, '_', '-' and '.', with no '.' first"
_Static_assert(TD_MAX_NAME == 128, "NAME_RULE differs");

const char *td_read_name(json_t *value, void *target)
{
    const char *name = *(const char **)target = td_text_of(value);
    const size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");
    return length > 0 && length <= TD_MAX_NAME && !name[length] && name[0] != '.'
               ? NULL
               : "a name " NAME_RULE;
}

const char *td_read_names(json_t *value, void *target)
{
    const char *name;
    bool valid = td_list_size(value) > 0;
    for (size_t i = 0; valid && i < td_list_size(value); i++)
        valid = !td_read_name(td_list_item(value, i), &name);
    *(json_t **)target = value;
    return valid ? NULL : "one or more names " NAME_RULE;
}

const char *td_read_spatial(json_t *value, void *target)
{
    td_spatial *list = target;
    return td_read_integers(value, list->at, TD_COUNT(list->at), &list->count)
               ? NULL
               : "a list of up to three whole numbers";
}

const char *td_read_axes(json_t *value, void *target)
{
    td_axes *list = target;
    return td_read_integers(value, list->at, TD_COUNT(list->at), &list->count)
               ? NULL
               : "a list of up to ten whole numbers";
}

const char *td_read_dtype(json_t *value, void *target)
{
    return td_parse_dtype(td_text_of(value), target);
}

const char *td_read_quant(json_t *value, void *target)
{
    const float scale = (float)json_number_value(json_object_get(value, "scale"));
    json_t *given_zero = json_object_get(value, "zero_point");
    int64_t zero = 0;
    if (json_object_size(value) != (given_zero ? 2 : 1) || !(scale > 0) ||
        (given_zero && td_read_integer(given_zero, &zero)) || zero != (int32_t)zero)
        return "like {\"scale\": 0.05, \"zero_point\": 128}, with a scale above 0";
    *(td_quant *)target = (td_quant){scale, (int32_t)zero};
    return NULL;
}
