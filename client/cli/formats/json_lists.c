/* Nested JSON arrays as a tensor. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/cli/formats/json_cursor.h"
#include "client/cli/formats/number.h"
#include "client/cli/formats/reader.h"

enum { UNKNOWN = -1, REACH_STEP = 4096 };

/* The types that elements can call for. When one needs a later type, all are read again. */
typedef enum need { TRUTHS, INTEGERS, HUGE_INTEGERS, REALS } need;
static const td_dtype type_for[] = {TD_BOOL, TD_INT64, TD_UINT64, TD_FLOAT64};

typedef struct walk {
    json_cursor cursor;
    tensor_file *out;
    need met;
    td_shape shape; /* a dimension is UNKNOWN until the first list at its depth has ended */
    int64_t position[TD_MAX_RANK], count;
    td_error *error;
    td_error misfit; /* stands unless a later type takes the element */
} walk;

static td_code blame(const walk *w, int64_t depth, td_error *error)
{
    char path[sizeof(td_shape_string)] = "";
    for (int axis = 0; axis < depth; axis++)
        snprintf(strchr(path, 0), sizeof path - strlen(path), "[%" PRId64 "]", w->position[axis]);
    td_error_prefix(error, "data%s", path);
    return TD_INVALID_ARGUMENT;
}

static bool is_word(json_cursor value, const char *word)
{
    return value.end - value.at == (int64_t)strlen(word) && !memcmp(value.at, word, strlen(word));
}

static td_code parse_element(walk *w, number *n, need *needed)
{
    json_cursor value;
    TD_TRY(cursor_take_value(&w->cursor, &value, w->error));
    const bool is_quoted = *value.at == '"';
    const char *const start = value.at + is_quoted;
    const int64_t length = value.end - is_quoted - start;
    if (is_word(value, "null")) {
        *n = (number){NAN};
    } else if (!parse_number(start, (size_t)length, '.', n) || n->is_grouped) {
        char shown[32] = "";
        memcpy(shown, start, (size_t)td_min(length, sizeof shown - 1));
        td_error_set(w->error, TD_INVALID_ARGUMENT, "it is %s; it must be a number",
                     *value.at == '['   ? "a list"
                     : *value.at == '{' ? "an object"
                                        : td_quote(shown).text);
        return blame(w, w->shape.rank, w->error);
    }
    *needed = is_word(value, "true") || is_word(value, "false") ? TRUTHS
              : !n->is_integer                                  ? REALS
              : n->value > INT64_MAX                            ? HUGE_INTEGERS
                                                                : INTEGERS;
    return TD_OK;
}

static td_code take_any_element(walk *w)
{
    number n;
    need needed = REALS;
    TD_TRY(parse_element(w, &n, &needed));
    if (needed > w->met) {
        w->met = needed;
        return READ_AGAIN;
    }
    const td_dtype dtype = w->out->tensor.spec.dtype;
    if (!store_number(dtype, w->out->tensor.data, w->count++, n.value) && w->misfit.code == TD_OK) {
        td_error_set(&w->misfit, TD_INVALID_ARGUMENT, "%s cannot hold %.20Lg", td_dtype_name(dtype),
                     n.value);
        blame(w, w->shape.rank, &w->misfit);
    }
    return TD_OK;
}

/* The text ends with a bracket, which stops the scan. */
static td_code take_element(walk *w)
{
    const td_tensor *tensor = &w->out->tensor;
    if (w->count % REACH_STEP == 0)
        mapping_reach(&w->out->memory,
                      (size_t)(w->count + REACH_STEP) * td_dtype_size(tensor->spec.dtype));
    plain_number n;
    const char *end =
        cursor_peek(&w->cursor) ? scan_plain_number(w->cursor.at, w->cursor.end, '.', &n) : NULL;
    if (!end || (*end != ',' && *end != ']' && !is_json_space(*end)) ||
        w->met < (n.is_integer ? INTEGERS : REALS) || !store_plain(tensor, w->count, n))
        return take_any_element(w);
    w->cursor.at = end;
    w->count++;
    return TD_OK;
}

static td_code take_list(walk *w, int axis)
{
    json_cursor *c = &w->cursor, ignored;
    int64_t *const length = &w->position[axis], *const expected = &w->shape.dims[axis];
    const bool is_list = cursor_take(c, '[');
    *length = 0;
    if (!is_list) {
        TD_TRY(cursor_take_value(c, &ignored, w->error));
    } else if (!cursor_take(c, ']')) {
        do {
            TD_TRY(axis + 1 < w->shape.rank ? take_list(w, axis + 1) : take_element(w));
            ++*length;
        } while (cursor_take(c, ','));
        if (!cursor_take(c, ']'))
            return cursor_expected(c, "a comma or ]", w->error);
    }
    *expected = *expected == UNKNOWN ? *length : *expected;
    if (is_list && *length == *expected)
        return TD_OK;
    td_error_set(w->error, TD_INVALID_ARGUMENT,
                 "it must be a list of %" PRId64 ", like the first at its depth", *expected);
    return blame(w, axis, w->error);
}

td_code read_json_lists(const reading *in, json_cursor c, td_dtype dtype, tensor_file *out,
                        td_error *error)
{
    td_shape shape = {0};
    for (json_cursor first = c; cursor_take(&first, '['); shape.dims[shape.rank++] = UNKNOWN)
        if (shape.rank == TD_MAX_RANK)
            return td_invalid(error, "its lists are nested more than %d deep", TD_MAX_RANK);
    while (c.end > c.at && is_json_space(c.end[-1]))
        c.end--;
    if (shape.rank > 0 && c.end[-1] != ']')
        return cursor_expected(&(json_cursor){c.end, c.end, c.origin}, "]", error);

    /* Each element takes a character, and another to part it from the next. */
    const td_spec room = {dtype ? dtype : TD_FLOAT64, .shape = {1, {(c.end - c.at) / 2 + 1}}};
    TD_TRY(allocate_tensor(in, &room, out, error));
    walk w = {.met = dtype ? REALS : TRUTHS};
    td_code code = READ_AGAIN;
    while (code == READ_AGAIN) {
        w = (walk){c, out, w.met, shape, .error = error};
        out->tensor.spec.dtype = dtype ? dtype : type_for[w.met];
        code = shape.rank > 0 ? take_list(&w, 0) : take_any_element(&w);
    }
    TD_TRY(code);
    TD_TRY(cursor_check_end(&w.cursor, error));
    out->tensor.spec = (td_spec){w.count ? out->tensor.spec.dtype : room.dtype, .shape = w.shape};
    return w.misfit.code == TD_OK ? TD_OK : td_invalid(error, "%s", w.misfit.message);
}
