/* CSV and TSV, as spreadsheets and scripts save them. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/cli/formats/heading.h"
#include "client/cli/formats/number.h"
#include "client/cli/formats/plain_rows.h"
#include "client/cli/formats/reader.h"

/* What is assumed at first. A later row can disprove it, and the table is then read again. */
typedef struct assumptions {
    char decimal;
    int64_t decimal_line;             /* whose number can have no other decimal mark, or 0 */
    bool to_left_edge, to_right_edge; /* cells that are empty in the first row are not in others */
} assumptions;

typedef struct table {
    const reading *in;
    const text *source;
    tensor_file *out;
    assumptions *assumed;
    heading heading;

    int64_t first_line, first_count; /* of the first row of numbers */
    int64_t least_count;             /* of cells, for a row to have all the chosen columns */
    int64_t *places;                 /* as for plain_form; NULL if a column is chosen twice */
    int64_t rows, elements, integers;
    td_error ambiguity;     /* unless some number settles the decimal mark */
    bool may_be_one_column; /* each row so far is also one number with a comma in it */
    bool has_padded_cell;   /* as in 1,05, which programs do not write for two numbers */
} table;

static void table_clear(table *t)
{
    heading_clear(&t->heading);
    free(t->places);
}

static const char *mark_name(char mark)
{
    return mark == '.' ? "point" : "comma";
}

static td_code explain_cell(table *t, const row *r, const cell *c, td_error *error)
{
    assumptions *a = t->assumed;
    number ignored;
    if (!parse_number(c->text, c->length, other_mark(a->decimal), &ignored))
        return td_invalid(error,
                          "%s is not a number; correct it, or choose other columns, as in "
                          "FILE:2-4 or FILE:NAME,NAME",
                          td_quote(c->text).text);
    if (t->in->hints.decimal)
        return td_invalid(error, "%s is not a number with a decimal %s; check --decimal",
                          td_quote(c->text).text, mark_name(a->decimal));
    if (a->decimal_line)
        return td_invalid(error,
                          "%s needs a decimal %s, and line %" PRId64 " a decimal %s; use one "
                          "throughout",
                          td_quote(c->text).text, mark_name(other_mark(a->decimal)),
                          a->decimal_line, mark_name(a->decimal));
    a->decimal = other_mark(a->decimal);
    a->decimal_line = r->line;
    return READ_AGAIN;
}

/* 1,234 may be a thousand or about one. */
static void weigh_mark(table *t, const row *r, const cell *c, const number *n)
{
    number other;
    if (!parse_number(c->text, c->length, other_mark(t->assumed->decimal), &other))
        t->assumed->decimal_line = r->line;
    else if (n->is_grouped && other.value != n->value && t->ambiguity.code == TD_OK)
        td_error_set(&t->ambiguity, TD_INVALID_ARGUMENT,
                     "line %" PRId64
                     ": %s may be %Lg or %Lg; give --decimal point or --decimal comma",
                     r->line, td_quote(c->text).text, n->value, other.value);
}

static td_code take_cell(table *t, const row *r, const cell *c, td_error *error)
{
    const td_tensor *tensor = &t->out->tensor;
    number n;
    if (!parse_number(c->text, c->length, t->assumed->decimal, &n)) {
        if (!is_missing(c))
            return explain_cell(t, r, c, error);
        n = (number){NAN};
    } else if (!t->assumed->decimal_line && (n.is_grouped || !n.is_integer) &&
               !t->in->hints.decimal) {
        weigh_mark(t, r, c, &n);
    }
    t->integers += n.is_integer;
    if (n.is_integer && !t->in->hints.dtype && (double)n.value != n.value)
        return td_invalid(error,
                          "float64 would round %s; give --dtype int64, or --dtype float64 "
                          "to allow that",
                          td_quote(c->text).text);
    if (!store_number(tensor->spec.dtype, tensor->data, t->elements++, n.value))
        return td_invalid(error, "%s cannot hold %s; give another --dtype",
                          td_dtype_name(tensor->spec.dtype),
                          c->length ? td_quote(c->text).text : "an empty cell");
    return TD_OK;
}

static td_code check_width(table *t, const row *r, td_error *error)
{
    const heading *h = &t->heading;
    if (r->count < t->least_count || r->end > t->first_count) {
        const bool may_be_decimals =
            h->delimiter == ',' &&
            td_max(r->count, t->first_count) <= 2 * td_min(r->count, t->first_count);
        return td_invalid(
            error,
            "line %" PRId64 " has %" PRId64 " cells, and line %" PRId64 " has %" PRId64
            "; correct it, or give the --last-line of the data%s",
            r->line, r->count, t->first_line, t->first_count,
            may_be_decimals ? " (for one column with decimal commas, give --decimal comma)" : "");
    }
    if (h->key || (r->begin >= h->columns[0] && r->end <= t->least_count))
        return TD_OK;
    t->assumed->to_left_edge |= r->begin < h->columns[0];
    t->assumed->to_right_edge |= r->end > t->least_count;
    return READ_AGAIN;
}

static int64_t *places_of(const heading *h, int64_t cell_count)
{
    int64_t *places = calloc((size_t)cell_count, sizeof *places);
    for (int64_t i = 0; places && i < cell_count; i++)
        places[i] = LEFT_OUT;
    for (int64_t i = 0; places && i < h->column_count; i++) {
        if (h->columns[i] >= cell_count || places[h->columns[i]] != LEFT_OUT) {
            free(places);
            return NULL;
        }
        places[h->columns[i]] = i;
    }
    return places;
}

static td_code begin(table *t, const row *r, td_error *error)
{
    heading *h = &t->heading;
    if (!h->key)
        TD_TRY(heading_take_columns(
            h, t->assumed->to_left_edge ? 0 : h->columns[0],
            t->assumed->to_right_edge ? r->count : h->columns[h->column_count - 1] + 1, error));
    t->first_line = r->line;
    t->first_count = r->count;
    t->places = places_of(h, r->count);
    t->may_be_one_column =
        h->delimiter == ',' && r->count == 2 && !t->in->hints.delimiter && !t->in->hints.decimal;
    for (int64_t i = 0; i < h->column_count; i++)
        t->least_count = td_max(t->least_count, h->columns[i] + 1);

    /* Room for the most rows there can be, since each cell takes at least its delimiter. */
    const int64_t rows = (int64_t)t->source->size / td_max(t->least_count, 1) + 1;
    const td_spec spec = {t->in->hints.dtype ? t->in->hints.dtype : TD_FLOAT64,
                          .shape = {2, {rows, h->column_count}}};
    return allocate_tensor(t->in, &spec, t->out, error);
}

/* In a single column, "" is how a missing value is told from an empty line. Text that was copied
 * from a chat or a README may have its code fence. */
static bool is_left_out(const table *t, const row *r)
{
    const int64_t last = t->in->hints.last_line;
    return (r->end == 0 && t->first_count != 1) || (last && r->line > last) ||
           (r->count == 1 && strncmp(r->cells->text, "```", 3) == 0);
}

/* With its label left out, a row of totals would pass for data. */
static td_code check_not_total(const row *r, td_error *error)
{
    const cell *first = &r->cells[r->begin];
    if (!is_total(first))
        return TD_OK;
    return td_invalid(error,
                      "line %" PRId64 " is labelled %s; give the --last-line of the data, which "
                      "may be that one",
                      r->line, td_quote(first->text).text);
}

static void weigh_joined(table *t, const row *r)
{
    char joined[64];
    number n;
    const cell *cells = r->cells;
    t->may_be_one_column =
        r->end == 2 && r->begin == 0 && cells[0].length + cells[1].length < sizeof joined - 1;
    if (!t->may_be_one_column)
        return;
    const char *end = stpcpy(stpcpy(stpcpy(joined, cells[0].text), ","), cells[1].text);
    t->may_be_one_column = parse_number(joined, (size_t)(end - joined), ',', &n) ||
                           parse_number(joined, (size_t)(end - joined), '.', &n);
    t->has_padded_cell |= cells[1].length > 1 && *cells[1].text == '0';
}

static td_code take_row(void *context, const row *r, td_error *error)
{
    table *t = context;
    const heading *h = &t->heading;
    if (is_left_out(t, r))
        return TD_OK;
    if (!t->first_line) {
        bool is_numbers;
        TD_TRY(heading_take(&t->heading, r, &is_numbers, error));
        if (!is_numbers)
            return TD_OK;
        TD_TRY(begin(t, r, error));
    }
    TD_TRY(check_width(t, r, error));
    if (t->may_be_one_column)
        weigh_joined(t, r);
    if (h->key && !t->in->hints.last_line)
        TD_TRY(check_not_total(r, error));
    mapping_reach(&t->out->memory, (size_t)(t->elements + h->column_count) *
                                       td_dtype_size(t->out->tensor.spec.dtype));
    for (const int64_t *at = h->columns; at < h->columns + h->column_count; at++) {
        const td_code code = take_cell(t, r, &r->cells[*at], error);
        if (code == TD_INVALID_ARGUMENT)
            td_error_prefix(error, "line %" PRId64 ", column %" PRId64, r->line, *at + 1);
        TD_TRY(code);
    }
    t->rows++;
    return TD_OK;
}

static int64_t skim_rows(void *context, int64_t line, const char **at, const char *end)
{
    table *t = context;
    const heading *h = &t->heading;
    const read_hints *hints = &t->in->hints;
    if (!t->places || h->delimiter == t->assumed->decimal || !strchr(",;\t| ", h->delimiter))
        return 0;
    const int64_t room = t->out->tensor.spec.shape.dims[0] - t->rows;
    const plain_form form = {
        h->delimiter,
        t->assumed->decimal,
        .is_decimal_known = t->assumed->decimal_line || hints->decimal,
        .may_be_one_column = t->may_be_one_column,
        .may_round = hints->dtype != TD_DTYPE_NONE,
        .has_key = h->key != NULL,
        .cell_count = t->first_count,
        .width = h->column_count,
        .most_rows = t->rows + (hints->last_line ? td_min(hints->last_line - line, room) : room),
        .places = t->places,
        .out = t->out,
    };
    stretch s = {*at, end, t->rows, t->integers};
    take_plain_rows(&form, &s);
    const int64_t taken = s.rows - t->rows;
    *at = s.at;
    t->rows = s.rows;
    t->elements = s.rows * h->column_count;
    t->integers = s.integers;
    return taken;
}

/* Years, or the 0, 1, 2 that pandas writes above columns of floats that have no names. */
static bool starts_with_numeric_names(const table *t)
{
    const td_tensor *tensor = &t->out->tensor;
    const int64_t width = t->heading.column_count, skipped = isnan(td_tensor_value(tensor, 0)) != 0;
    if (width - skipped < 2 || t->rows < 2)
        return false;
    const double first = td_tensor_value(tensor, skipped);
    for (int64_t i = skipped; i < width; i++)
        if (td_tensor_value(tensor, i) != first + (double)(i - skipped))
            return false;
    if (first == 0)
        return skipped || t->integers == width;
    return first >= 1900 && first <= 2100 &&
           td_tensor_value(tensor, width) != first + (double)width;
}

static td_code check_settled(const table *t, td_error *error)
{
    const heading *h = &t->heading;
    const read_hints *hints = &t->in->hints;
    if (!t->first_line)
        return heading_explain(h, error);
    if (t->ambiguity.code != TD_OK && !t->assumed->decimal_line)
        return td_invalid(error, "%s", t->ambiguity.message);
    if (hints->first_line || h->names.line)
        return TD_OK;
    if (starts_with_numeric_names(t))
        return td_invalid(error,
                          "line %" PRId64 " may name the columns; give --first-line %" PRId64
                          " if it does, or --first-line %" PRId64 " if it is data",
                          t->first_line, t->first_line + 1, t->first_line);
    const bool has_one_name = h->last_count == 1 && h->last_line == t->first_line - 1;
    if (t->may_be_one_column && (has_one_name || t->has_padded_cell))
        return td_invalid(
            error,
            "line %" PRId64 " may be two numbers, or one with a comma in it, since %s; give "
            "--delimiter ',' for two, or --delimiter ';' for one",
            t->first_line,
            has_one_name ? "one name stands above it" : "a row has a 0 after its comma");
    return TD_OK;
}

static td_code read_once(const reading *in, const text *source, char delimiter,
                         assumptions *assumed, tensor_file *out, td_error *error)
{
    TD_CLEANUP(table_clear)
    table t = {in, source, out, assumed, {in->key, in->hints.first_line, delimiter}};
    tensor_file_close(out);
    TD_TRY(for_each_row(source, delimiter, take_row, skim_rows, &t, error));
    TD_TRY(check_settled(&t, error));
    const int64_t width = t.heading.column_count;
    out->tensor.spec.shape = width == 1 ? (td_shape){1, {t.rows}} : (td_shape){2, {t.rows, width}};
    return TD_OK;
}

td_code table_read(const reading *in, tensor_file *out, td_error *error)
{
    TD_CLEANUP(text_clear) text source = {0};
    TD_TRY(text_decode(in->bytes, in->size, &source, error));
    const read_hints *hints = &in->hints;
    char delimiter = hints->delimiter ? hints->delimiter : find_delimiter(&source);
    if (!hints->delimiter && delimiter == hints->decimal && !memchr(source.at, '"', source.size))
        delimiter = ';';

    /* Spreadsheets use semicolons where the comma is the decimal mark. */
    assumptions assumed = {hints->decimal ? hints->decimal : delimiter == ';' ? ',' : '.'};
    td_code code = READ_AGAIN;
    while (code == READ_AGAIN) /* each assumption changes at most once */
        code = read_once(in, &source, delimiter, &assumed, out, error);
    return code;
}
