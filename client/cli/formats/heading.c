#include "client/cli/formats/heading.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "client/cli/formats/number.h"
#include "core/error.h"

static bool is_one_of(const cell *c, const char *const *words)
{
    while (*words && (c->length != strlen(*words) || strncasecmp(c->text, *words, c->length) != 0))
        words++;
    return *words != NULL;
}

bool is_missing(const cell *c)
{
    static const char *const words[] = {"", "NA", "N/A", "#N/A", "null", "None", NULL};
    return is_one_of(c, words);
}

bool is_total(const cell *c)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum",
                                        "summe", "gesamt", NULL};
    return isalpha((unsigned char)*c->text) && is_one_of(c, words);
}

static bool is_number(const cell *c)
{
    number ignored;
    return is_missing(c) || parse_number(c->text, c->length, '.', &ignored) ||
           parse_number(c->text, c->length, ',', &ignored);
}

/* No number, and no name either: 12%, (3), a date, full-width digits, or an error such as #REF!. */
static bool is_like_a_number(const cell *c)
{
    enum { SYMBOL_BYTES = 3 }; /* of a currency's sign */
    int foreign = 0;
    bool has_letter = false, has_digit = false;
    for (const unsigned char *next = (const unsigned char *)c->text; *next; next++) {
        if (next[0] == 0xef && next[1] == 0xbc && next[2] >= 0x90 && next[2] <= 0x99 &&
            !has_letter && foreign <= SYMBOL_BYTES)
            return true;
        foreign += *next > 0x7f;
        has_letter |= isalpha(*next) != 0;
        has_digit |= isdigit(*next) != 0;
    }
    return (has_digit && !has_letter && foreign <= SYMBOL_BYTES) ||
           (*c->text == '#' && strchr("!?", c->text[c->length - 1]));
}

static td_code add_columns(heading *h, int64_t begin, int64_t end, td_error *error)
{
    int64_t *grown =
        reallocarray(h->columns, (size_t)(h->column_count + end - begin + 1), sizeof *grown);
    if (!grown)
        return td_out_of_memory(error);
    for (h->columns = grown; begin < end;)
        grown[h->column_count++] = begin++;
    return TD_OK;
}

td_code heading_take_columns(heading *h, int64_t begin, int64_t end, td_error *error)
{
    h->column_count = 0;
    return add_columns(h, begin, end, error);
}

/* 3, 2-4 or 2-, as for cut. */
static bool parse_range(const char *item, size_t length, const row *r, int64_t *begin, int64_t *end)
{
    char *next;
    if (!isdigit((unsigned char)*item))
        return false;
    *end = strtoll(item, &next, 10);
    *begin = *end - 1;
    if (*next == '-')
        *end = isdigit((unsigned char)*++next) ? strtoll(next, &next, 10) : INT64_MAX;
    if (*end == INT64_MAX)
        *end = td_max(r->end, r->count - 1); /* a delimiter may end each row */
    return next == item + length;
}

static int64_t find_name(const row *r, const char *name, size_t length)
{
    for (int64_t i = r->begin; i < r->end; i++) {
        const char *label = r->cells[i].text + (i == 0 ? strspn(r->cells[i].text, "# ") : 0);
        if (strncasecmp(label, name, length) == 0 && !label[length + strspn(label + length, " ")])
            return i;
    }
    return -1;
}

/* Leaves no columns if the row lacks any that the key asks for. */
static td_code apply_key(heading *h, const row *r, td_error *error)
{
    bool has_names = false;
    h->column_count = 0;
    for (const char *item = h->key; *item;) {
        const size_t length = strcspn(item, ",");
        int64_t begin, end;
        if (!parse_range(item, length, r, &begin, &end)) {
            end = (begin = find_name(r, item, length)) + 1;
            has_names = true;
        }
        if (begin < 0 || end <= begin || end > r->count)
            return heading_take_columns(h, 0, 0, error);
        TD_TRY(add_columns(h, begin, end, error));
        item += length + !!item[length];
    }
    h->has_found_names = has_names;
    return TD_OK;
}

static void note_text(heading *h, const row *r)
{
    h->last_line = r->line;
    h->last_count = r->count;
    if (r->end < 2 || h->delimiter == ' ') /* a title, or names that may hold spaces */
        return;
    const bool adds = h->names.line == r->line - 1 && h->names.count == r->count;
    h->names.begin = adds ? td_min(h->names.begin, r->begin) : r->begin;
    h->names.end = adds ? td_max(h->names.end, r->end) : r->end;
    h->names.line = r->line;
    h->names.count = r->count;
    h->doubt.code = TD_OK;
}

static void note_doubt(heading *h, const row *r, int64_t column)
{
    if (h->doubt.code != TD_OK)
        return;
    td_error_set(&h->doubt, TD_INVALID_ARGUMENT,
                 "line %" PRId64 ", column %" PRId64
                 ": %s is not a number; correct it, choose other columns "
                 "as in FILE:%s%" PRId64
                 "%s or FILE:NAME,NAME, or give the --first-line of numbers",
                 r->line, column + 1, td_quote(r->cells[column].text).text, column ? "1-" : "",
                 column ? column : 2, column ? "" : "-");
}

static td_code check_names(const heading *h, const row *r, td_error *error)
{
    if (h->doubt.code != TD_OK)
        return td_invalid(error, "%s", h->doubt.message);
    if (h->names.line > 0 && (r->end > h->names.count || r->count < h->names.end))
        return td_invalid(error,
                          "line %" PRId64 " has %" PRId64 " cells, and the names on line %" PRId64
                          " have %" PRId64 "; if those are no names, give --first-line %" PRId64,
                          r->line, r->count, h->names.line, h->names.count, r->line);
    if (!h->key && h->names.line > 0 && h->names.begin == r->begin + 1)
        return td_invalid(error,
                          "line %" PRId64 ": column %" PRId64 " has no name, so it may only number "
                          "the rows; write FILE:%" PRId64 "- to leave it out, or FILE:%" PRId64
                          "- to keep it",
                          h->names.line, r->begin + 1, r->begin + 2, r->begin + 1);
    return TD_OK;
}

static td_code begin_numbers(heading *h, const row *r, td_error *error)
{
    if (!h->first_line)
        TD_TRY(check_names(h, r, error));
    if (h->key || !h->names.line || h->names.end > r->count)
        return TD_OK;
    return heading_take_columns(h, td_min(r->begin, h->names.begin), td_max(r->end, h->names.end),
                                error);
}

td_code heading_take(heading *h, const row *r, bool *is_numbers, td_error *error)
{
    const bool had_names = h->has_found_names;
    if (!had_names)
        TD_TRY(h->key ? apply_key(h, r, error) : heading_take_columns(h, r->begin, r->end, error));
    int64_t numbers = 0, text_column = -1;
    for (const int64_t *at = h->columns; at < h->columns + h->column_count; at++) {
        const cell *c = *at < r->end ? &r->cells[*at] : &(cell){"", 0};
        numbers += c->length > 0 && (is_number(c) || is_like_a_number(c));
        text_column = text_column < 0 && !is_number(c) ? *at : text_column;
    }

    const bool names_columns = h->has_found_names && !had_names;
    const cell *first = &r->cells[0];
    const bool is_comment = *first->text == '#' && (first->length == 1 || first->text[1] == ' ');
    const bool may_be_numbers = h->column_count > 0 && !names_columns && !is_comment;
    *is_numbers = may_be_numbers &&
                  (h->first_line ? r->line >= h->first_line : numbers > 0 && text_column < 0);
    if (*is_numbers)
        return begin_numbers(h, r, error);
    if (may_be_numbers && numbers > 0 && !h->first_line)
        note_doubt(h, r, text_column);
    else if (!is_comment && strncasecmp(first->text, "sep=", 4) != 0)
        note_text(h, r);
    return TD_OK;
}

td_code heading_explain(const heading *h, td_error *error)
{
    if (h->doubt.code != TD_OK)
        return td_invalid(error, "%s", h->doubt.message);
    if (h->key && h->column_count == 0)
        return td_invalid(error,
                          "it has no columns %s; give names from its heading, or numbers from 1",
                          td_quote(h->key).text);
    return td_invalid(error, "it has no row of numbers");
}

void heading_clear(heading *h)
{
    free(h->columns);
    h->columns = NULL;
}
