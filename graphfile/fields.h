/* From a JSON object to a struct, by a table of its fields. */
#pragma once

#include <jansson.h>

#include <tensord/op.h>

/* Stores a value at `target`. Returns NULL, or what the value should have been. */
typedef const char *td_field_reader(json_t *value, void *target);

typedef struct td_field {
    const char *name;
    td_field_reader *read;
    size_t offset;
    bool required;
} td_field;

/* `fields` ends with an empty entry. A key that it lacks is an error, except for "comment", and
 * null is the same as no value. Messages name a field as OWNER.FIELD. */
td_code td_read_fields(json_t *object, const char *owner, const td_field *fields, void *target,
                       td_error *error);

/* Fails with "OWNER.FIELD is VALUE; it must be EXPECTED". `field` may be NULL. */
td_code td_wrong_value(const char *owner, const char *field, const json_t *value,
                       const char *expected, td_error *error);

/* One value stands for a list of one. */
size_t td_list_size(const json_t *list);
json_t *td_list_item(json_t *list, size_t index);

/* "" if it is not a string. */
const char *td_text_of(const json_t *value);

bool td_read_integers(json_t *list, int64_t *values, size_t capacity, int64_t *count);

td_field_reader td_read_any;     /* json_t * */
td_field_reader td_read_flag;    /* bool */
td_field_reader td_read_integer; /* int64_t */
td_field_reader td_read_real;    /* double */
td_field_reader td_read_text;    /* const char *, which the value owns */
td_field_reader td_read_name;    /* likewise, and safe as the name of a file */
td_field_reader td_read_names;   /* json_t *, a list of such names */
td_field_reader td_read_spatial; /* td_spatial */
td_field_reader td_read_axes;    /* td_axes */
td_field_reader td_read_dtype;   /* td_dtype */
td_field_reader td_read_quant;   /* td_quant */
