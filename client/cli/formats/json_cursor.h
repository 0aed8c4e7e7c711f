/* A place in JSON text. Tensors are read straight from it: a tree of jansson values would take ten
 * times the time and the memory, and holds neither uint64 nor the bare NaN that Python writes. */
#pragma once

#include "client/cli/formats/format.h"

typedef struct json_cursor {
    const char *at, *end;
    const char *origin; /* of the file, from which lines are counted */
} json_cursor;

static inline bool is_json_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

/* Moves past spaces, and gives the next character, or 0 at the end. */
static inline char cursor_peek(json_cursor *c)
{
    while (c->at < c->end && is_json_space(*c->at))
        c->at++;
    return c->at < c->end ? *c->at : 0;
}

static inline bool cursor_take(json_cursor *c, char wanted)
{
    const bool found = cursor_peek(c) == wanted;
    c->at += found;
    return found;
}

/* Fails, with the line and what stands there instead. */
td_code cursor_expected(const json_cursor *c, const char *wanted, td_error *error);
td_code cursor_check_end(json_cursor *c, td_error *error);

/* Moves past a value, and gives its text. Only its quotes and brackets are checked. */
td_code cursor_take_value(json_cursor *c, json_cursor *value, td_error *error);

/* All of the text, as one number or as regular lists. Without a dtype, the numbers choose one. */
td_code read_json_lists(const reading *in, json_cursor c, td_dtype dtype, tensor_file *out,
                        td_error *error);
