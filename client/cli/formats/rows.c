#include "client/cli/formats/rows.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>

#include "client/cli/formats/number.h"
#include "core/error.h"

typedef struct splitter {
    struct csv_parser parser;
    char delimiter;
    row_fn *take;
    void *context;
    td_code code;
    td_error *error;

    row row;
    int64_t last_line; /* of the row before */
    cell *cells;
    char *texts; /* of the cells, one after another */
    size_t cell_room, text_room, text_size;
} splitter;

static void splitter_clear(splitter *s)
{
    csv_free(&s->parser);
    free(s->cells);
    free(s->texts);
}

static bool make_room(void *pointer, size_t *room, size_t needed)
{
    void *grown = needed > *room ? realloc(*(void **)pointer, 2 * needed) : NULL;
    if (grown) {
        *(void **)pointer = grown;
        *room = 2 * needed;
    }
    return needed <= *room;
}

static void end_cell(void *bytes, size_t length, void *context)
{
    splitter *s = context;
    row *r = &s->row;
    if (s->code != TD_OK || (length == 0 && s->delimiter == ' '))
        return;
    if (!make_room(&s->cells, &s->cell_room, (size_t)(r->count + 1) * sizeof(cell)) ||
        !make_room(&s->texts, &s->text_room, s->text_size + length + 1)) {
        s->code = td_out_of_memory(s->error);
        return;
    }
    memcpy(s->texts + s->text_size, bytes, length + 1);
    s->text_size += length + 1;
    s->cells[r->count++].length = length;
    if (length > 0) {
        r->begin = r->end ? r->begin : r->count - 1;
        r->end = r->count;
    }
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    splitter *s = context;
    if (s->code == TD_OK && (s->row.end > 0 || s->row.count == 1)) {
        const char *next = s->texts;
        for (cell *c = s->cells; c < s->cells + s->row.count; next += c++->length + 1)
            c->text = next;
        s->row.cells = s->cells;
        s->code = s->take(s->context, &s->row, s->error);
    }
    s->last_line = s->row.line;
    s->row = (row){.line = s->row.line};
    s->text_size = 0;
}

static void feed(splitter *s, const char *bytes, size_t size)
{
    if (csv_parse(&s->parser, bytes, size, end_cell, end_row, s) != size)
        s->code = td_out_of_memory(s->error);
}

static char line_end_of(const text *source)
{
    return memchr(source->at, '\n', source->size) ? '\n' : '\r';
}

static const char *next_line(const text *source, const char *at, char line_end)
{
    const char *end = source->at + source->size, *found = memchr(at, line_end, (size_t)(end - at));
    return found ? found + 1 : end;
}

td_code for_each_row(const text *source, char delimiter, row_fn *take, skim_fn *skim, void *context,
                     td_error *error)
{
    TD_CLEANUP(splitter_clear)
    splitter s = {.delimiter = delimiter, .take = take, .context = context, .error = error};
    csv_init(&s.parser, CSV_APPEND_NULL);
    csv_set_delim(&s.parser, (unsigned char)delimiter);

    /* Line by line, since libcsv neither counts lines nor can be stopped. */
    const char line_end = line_end_of(source);
    const char *const last_newline = memrchr(source->at, '\n', source->size);
    for (const char *at = source->at, *next; at < source->at + source->size; at = next) {
        next = next_line(source, at, line_end);
        s.row.line++;
        /* Its buffer grows in equal steps, which for one vast cell would take quadratic time. */
        csv_set_blk_size(&s.parser, csv_get_buffer_size(&s.parser) + (size_t)(next - at));
        feed(&s, at, (size_t)(next - at));
        TD_TRY(s.code);
        /* After a \r within the line, another row may have begun. */
        if (skim && last_newline && next <= last_newline && s.last_line == s.row.line &&
            !memchr(at, '\r', (size_t)td_max(next - at - 2, 0)))
            s.last_line = s.row.line += skim(context, s.row.line, &next, last_newline + 1);
    }
    feed(&s, "\n", 1);
    csv_fini(&s.parser, end_cell, NULL, &s);
    if (s.code == TD_OK && s.row.count > 0)
        return td_invalid(error, "line %" PRId64 " opens a quote that is never closed",
                          s.last_line + 1);
    return s.code;
}

typedef struct tally {
    char delimiter;
    size_t score;
} tally;

/* Spaces are everywhere in text, so they count only in a row of nothing but numbers. */
static td_code score_row(void *context, const row *r, td_error *error)
{
    (void)error;
    tally *t = context;
    size_t score = 0;
    number ignored;
    for (const cell *c = r->cells; c < r->cells + r->end; c++) {
        if (parse_number(c->text, c->length, '.', &ignored) ||
            (parse_number(c->text, c->length, ',', &ignored) && c->text[c->length - 1] != ','))
            score += c->length + 1;
        else if (t->delimiter == ' ')
            return TD_OK;
    }
    t->score += score;
    return TD_OK;
}

char find_delimiter(const text *source)
{
    static const char announcement[] = "sep=", candidates[] = ",;\t| ";
    enum { SAMPLE = 16 << 10 };
    const size_t length = strlen(announcement);
    if (source->size > length && strncasecmp(source->at, announcement, length) == 0)
        return source->at[length];

    /* Whole lines, and more of them while they are all heading. */
    char best = *candidates;
    size_t best_score = 0;
    for (text sample = {source->at};
         sample.size < source->size && best_score < sample.size / 16 + 1;) {
        const int64_t wanted = td_min(4 * (int64_t)sample.size + SAMPLE, (int64_t)source->size);
        sample.size =
            (size_t)(next_line(source, source->at + wanted, line_end_of(source)) - source->at);
        best_score = 0;
        for (const char *candidate = candidates; *candidate; candidate++) {
            tally t = {*candidate};
            if (candidate == candidates || memchr(sample.at, *candidate, sample.size))
                for_each_row(&sample, *candidate, score_row, NULL, &t, NULL);
            best = t.score > best_score ? *candidate : best;
            best_score = t.score > best_score ? t.score : best_score;
        }
    }
    return best;
}
