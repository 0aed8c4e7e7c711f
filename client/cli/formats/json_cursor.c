#include "client/cli/formats/json_cursor.h"

#include <inttypes.h>
#include <string.h>

#include "client/cli/formats/text.h"
#include "core/error.h"

td_code cursor_expected(const json_cursor *c, const char *wanted, td_error *error)
{
    char found[12] = "";
    memcpy(found, c->at, (size_t)td_min(c->end - c->at, sizeof found - 1));
    return td_invalid(error, "line %" PRId64 " is not valid JSON: %s expected at %s",
                      count_line_ends(c->origin, c->at) + 1, wanted,
                      c->at < c->end ? td_quote(found).text : "the end, so it may be truncated");
}

td_code cursor_check_end(json_cursor *c, td_error *error)
{
    cursor_peek(c);
    return c->at == c->end ? TD_OK : cursor_expected(c, "end of file", error);
}

/* Square brackets differ from curly ones in one bit. */
static bool is_structure(char c)
{
    return (c == '"') | ((c | 0x20) == '{') | ((c | 0x20) == '}');
}

static void skip_to_structure(json_cursor *c)
{
    enum { RUN = 16 }; /* a fixed length, so that it is vectorized */
    for (; c->end - c->at >= RUN; c->at += RUN) {
        uint8_t found = 0;
        for (int i = 0; i < RUN; i++)
            found += is_structure(c->at[i]);
        if (found)
            break;
    }
    while (c->at < c->end && !is_structure(*c->at))
        c->at++;
}

static td_code skip_string(json_cursor *c, td_error *error)
{
    for (c->at++; c->at < c->end && *c->at != '"';)
        c->at += *c->at == '\\' && c->at + 1 < c->end ? 2 : 1;
    return cursor_take(c, '"') ? TD_OK : cursor_expected(c, "a closing quote", error);
}

static td_code skip_nested(json_cursor *c, td_error *error)
{
    int64_t depth = 0;
    do {
        skip_to_structure(c);
        if (c->at == c->end)
            return cursor_expected(c, "a closing bracket", error);
        if (*c->at == '"')
            TD_TRY(skip_string(c, error));
        else
            depth += (*c->at++ | 0x20) == '{' ? 1 : -1;
    } while (depth > 0);
    return TD_OK;
}

td_code cursor_take_value(json_cursor *c, json_cursor *value, td_error *error)
{
    const char first = cursor_peek(c);
    *value = *c;
    if (first == '"' || first == '[' || first == '{')
        TD_TRY(skip_nested(c, error));
    else
        while (c->at < c->end && *c->at != ',' && !is_structure(*c->at) && !is_json_space(*c->at))
            c->at++;
    value->end = c->at;
    return value->at < value->end ? TD_OK : cursor_expected(c, "a value", error);
}
