#include "daemon/ini_text.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include <ini.h>

#include "core/error.h"

enum { LONGEST_LINE = 8192 };

typedef struct reading {
    const char *rest;
    int line;
    td_ini_fn *take;
    void *context;
    td_error failure;
} reading;

static char *next_line(char *line, int room, void *state)
{
    reading *r = state;
    if (!*r->rest)
        return NULL;
    r->line++;
    const size_t length = strcspn(r->rest, "\r\n");
    if (length >= (size_t)room) {
        td_error_set(&r->failure, TD_INVALID_ARGUMENT, "the line has more than %d bytes", room - 1);
        return NULL;
    }
    *(char *)mempcpy(line, r->rest, length) = '\0';
    /* No-break spaces, which come with lines that are copied from a web page. */
    for (char *space = line; (space = strstr(space, "\xc2\xa0"));)
        memset(space, ' ', 2);
    r->rest += length;
    r->rest += strncmp(r->rest, "\r\n", 2) == 0 ? 2 : *r->rest != '\0';
    return line;
}

/* A comment begins after a space, and not within quotes. False if a quote is not closed. */
static bool extract_value(const char *raw, char *value)
{
    const char *end = raw;
    if (*raw == '"' || *raw == '\'') {
        end = strchr(raw + 1, *raw);
        if (!end || !strchr("#;", end[1 + strspn(end + 1, " \t")]))
            return false;
        raw++;
    } else {
        for (const char *word = raw; !strchr("#;", *word); word = end + strspn(end, " \t"))
            end = word + strcspn(word, " \t");
    }
    *(char *)mempcpy(value, raw, (size_t)(end - raw)) = '\0';
    return true;
}

static td_code take_pair(reading *r, const char *section, const char *name, const char *raw,
                         td_error *error)
{
    char value[LONGEST_LINE];
    if (*section && strcasecmp(section, "tensord") != 0)
        return td_invalid(error, "the line is in section %s; the only section is [tensord]",
                          td_quote(section).text);
    if (!extract_value(raw, value))
        return td_invalid(error, "a value that begins with a quote must end with it");
    return r->take(r->context, name, value, error);
}

static int on_pair(void *state, const char *section, const char *name, const char *value)
{
    reading *r = state;
    return take_pair(r, section, name, value, &r->failure) == TD_OK;
}

td_code td_ini_parse(const char *source, const char *text, td_ini_fn *take, void *context,
                     td_error *error)
{
    ini_max_line = LONGEST_LINE;
    ini_allow_multiline = false; /* it would join an indented line to the one before */
    ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    reading r = {text, 0, take, context};
    if (ini_parse_stream(next_line, &r, on_pair, &r) != 0 && r.failure.code == TD_OK)
        td_error_set(&r.failure, TD_INVALID_ARGUMENT,
                     "a line must be NAME = VALUE, or a comment that begins with #");
    return r.failure.code == TD_OK
               ? TD_OK
               : td_fail(error, r.failure.code, "%s:%d: %s", source, r.line, r.failure.message);
}
