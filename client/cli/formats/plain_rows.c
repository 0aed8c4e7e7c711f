#include "client/cli/formats/plain_rows.h"

#include <math.h>
#include <string.h>

#include "client/cli/formats/heading.h"
#include "client/cli/formats/number.h"
#include "client/cli/formats/parallel.h"
#include "core/util.h"

enum { BLOCK_BYTES = 64 << 10, MOST_BLOCKS = 64 };

typedef struct wave {
    const plain_form *form;
    stretch blocks[MOST_BLOCKS];
} wave;

static size_t row_bytes(const plain_form *form)
{
    return (size_t)form->width * td_dtype_size(form->out->tensor.spec.dtype);
}

typedef struct row_so_far {
    int64_t first, integers; /* the index of its first element */
    const char *limit;       /* of the text */
    bool is_filled;
} row_so_far;

static const char *skip_spaces(const char *at)
{
    while (*at == ' ')
        at++;
    return at;
}

/* Gives its end, or NULL if it has quotes or control characters that libcsv must judge. */
static const char *find_cell(const char *at, char delimiter, cell *c)
{
    const bool is_quoted = *at == '"';
    const char last = is_quoted ? '"' : delimiter, *const start = at += is_quoted;
    while (*at != last && *at != '"' && (unsigned char)*at >= ' ')
        at++;
    *c = (cell){start, (size_t)(at - start)};
    while (!is_quoted && c->length > 0 && start[c->length - 1] == ' ')
        c->length--;
    return is_quoted && *at != '"' ? NULL : at + is_quoted;
}

/* Whether the table's reader would take it and learn nothing from it. */
static bool parse_without_doubt(const plain_form *form, const cell *c, number *n)
{
    number other;
    if (is_missing(c)) {
        *n = (number){NAN};
        return c->length > 0 || form->delimiter != ' ';
    }
    if (!parse_number(c->text, c->length, form->decimal, n))
        return false;
    if (!form->is_decimal_known && (n->is_grouped || !n->is_integer))
        return !n->is_grouped &&
               parse_number(c->text, c->length, other_mark(form->decimal), &other);
    return !n->is_integer || form->may_round || (double)n->value == n->value;
}

static const char *take_any_cell(const plain_form *form, const char *at, int64_t place,
                                 row_so_far *r)
{
    cell c;
    number n;
    if (!(at = find_cell(at, form->delimiter, &c)))
        return NULL;
    const bool is_label = !r->is_filled;
    r->is_filled |= c.length > 0;
    if (place == LEFT_OUT && c.length == 0)
        return form->delimiter != ' ' ? at : NULL;
    if (place == LEFT_OUT)
        return form->has_key && !(is_label && is_total(&c)) ? at : NULL;
    const td_tensor *tensor = &form->out->tensor;
    if (!parse_without_doubt(form, &c, &n) ||
        !store_number(tensor->spec.dtype, tensor->data, r->first + place, n.value))
        return NULL;
    r->integers += n.is_integer;
    return at;
}

static inline const char *take_cell(const plain_form *form, const char *at, int64_t place,
                                    row_so_far *r)
{
    plain_number n;
    const bool is_quoted = *at == '"';
    const char *end =
        place == LEFT_OUT ? NULL : scan_plain_number(at + is_quoted, r->limit, form->decimal, &n);
    if (!end ||
        (is_quoted ? *end++ != '"' : *end != form->delimiter && (unsigned char)*end > '\r') ||
        !(form->is_decimal_known || n.is_integer) ||
        !store_plain(&form->out->tensor, r->first + place, n))
        return take_any_cell(form, at, place, r);
    r->integers += n.is_integer;
    r->is_filled = true;
    return end;
}

static const char *skip_digits(const char *at)
{
    while (*at >= '0' && *at <= '9')
        at++;
    return at;
}

/* As in 12,5, which leaves open whether the comma is a decimal mark; 12,05 and 12,-5 do not. */
static bool is_pair_of_counts(const char *at)
{
    const char *const comma = skip_digits(at);
    if (comma == at || *comma != ',')
        return false;
    const char *const end = skip_digits(comma + 1);
    return (end == comma + 2 || (end > comma + 2 && comma[1] != '0')) &&
           (*end == '\n' || *end == '\r');
}

static bool take_row(const plain_form *form, stretch *s)
{
    if (s->rows >= form->most_rows || (form->may_be_one_column && !is_pair_of_counts(s->at)))
        return false;
    const char *at = s->at;
    row_so_far r = {s->rows * form->width, .limit = s->end};
    for (int64_t i = 0, last = form->cell_count - 1; i <= last; i++) {
        if (!(at = take_cell(form, skip_spaces(at), form->places[i], &r)))
            return false;
        if (i < last && *at == form->delimiter) {
            at++;
            continue;
        }
        at = skip_spaces(at);
        at += i == last && *at == '\r';
        if (*at++ != (i == last ? '\n' : form->delimiter))
            return false;
    }
    if (r.is_filled)
        *s = (stretch){at, s->end, s->rows + 1, s->integers + r.integers};
    return r.is_filled;
}

static void take_block(void *context, int64_t index)
{
    wave *w = context;
    stretch block = w->blocks[index]; /* its neighbours share a cache line with it */
    while (block.at < block.end && take_row(w->form, &block)) {
    }
    w->blocks[index] = block;
}

/* Each block assumes that all lines before it are plain. False if one was not. */
static bool take_wave(const plain_form *form, stretch *s, int64_t most_blocks)
{
    wave w = {form};
    int64_t count = 0, rows = s->rows;
    for (const char *at = s->at, *end; at < s->end && count < most_blocks; at = end) {
        end = (const char *)rawmemchr(at + td_min(BLOCK_BYTES, s->end - at - 1), '\n') + 1;
        w.blocks[count++] = (stretch){at, end, rows};
        rows += count_line_ends(at, end);
    }
    mapping_reach(&form->out->memory, (size_t)td_min(rows, form->most_rows) * row_bytes(form));
    parallel_for(count, take_block, &w);
    for (const stretch *block = w.blocks; block < w.blocks + count; block++) {
        *s = (stretch){block->at, s->end, block->rows, s->integers + block->integers};
        if (block->at < block->end)
            return false;
    }
    return true;
}

/* A wave is no longer than the plain lines before it, which bounds the work that is done in vain.
 */
void take_plain_rows(const plain_form *form, stretch *s)
{
    const char *const start = s->at;
    for (bool is_plain = true; is_plain && s->at < s->end;) {
        const int64_t blocks = td_min((s->at - start) / BLOCK_BYTES, MOST_BLOCKS);
        mapping_reach(&form->out->memory, (size_t)(s->rows + 1) * row_bytes(form));
        is_plain = blocks > 0 ? take_wave(form, s, blocks) : take_row(form, s);
    }
}
