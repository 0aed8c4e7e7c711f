/* CSV, TSV and JSON. Streamed, since a tree of jansson values takes ten times the memory and holds
 * no uint64. Every element reads back the same. */
#include <errno.h>
#include <string.h>

#include "client/cli/formats/json.h"
#include "client/cli/formats/parallel.h"
#include "client/cli/formats/reader.h"
#include "core/print.h"
#include "core/spec.h"

/* An element takes its text, two quotes, a comma and a space, and at most two brackets an axis. */
enum { BLOCK = 4096, MOST_ELEMENT_BYTES = sizeof(td_element_string) + 4 + 2 * TD_MAX_RANK };

typedef struct writing {
    const td_tensor *tensor;
    FILE *stream;
    char delimiter;  /* 0 for JSON */
    bool shows_type; /* so whole floats are written as 2.0 */
    int64_t count, width;
    int cause; /* the errno of a failure, which another thread may meet */
} writing;

static char *put_json_float(char *to, const writing *w, int64_t index)
{
    char *end = td_put_element(to, w->tensor, index), *digits = to + (*to == '-');
    if (*digits > '9') { /* nan or inf */
        memmove(to + 1, to, (size_t)(end - to));
        *to = '"';
        return stpcpy(end + 1, "\"");
    }
    while (digits < end && *digits >= '0' && *digits <= '9')
        digits++;
    return w->shows_type && digits == end ? stpcpy(end, ".0") : end;
}

static char *repeat(char *to, char character, int64_t count)
{
    return (char *)memset(to, character, (size_t)count) + count;
}

/* Closes the lists that end after so many elements, and opens the next ones. */
static char *put_brackets(const writing *w, int64_t done, char *to)
{
    const td_shape *shape = &w->tensor->spec.shape;
    int64_t ended = 0;
    for (int64_t rest = done;
         ended < shape->rank && rest % shape->dims[shape->rank - 1 - ended] == 0;)
        rest /= shape->dims[shape->rank - ++ended];
    to = repeat(to, ']', ended);
    return done == w->count ? to : repeat(stpcpy(to, ", "), '[', ended);
}

static void write_block(void *context, int64_t block, turn *mine)
{
    writing *w = context;
    char buffer[BLOCK * MOST_ELEMENT_BYTES], *to = buffer;
    const bool is_json_float = !w->delimiter && td_is_float(w->tensor->spec.dtype);
    const int64_t first = block * BLOCK, end = td_min(first + BLOCK, w->count);
    for (int64_t i = first, left = w->width - first % w->width; i < end; i++) {
        to = is_json_float ? put_json_float(to, w, i) : td_put_element(to, w->tensor, i);
        const bool ends_row = --left == 0;
        left = ends_row ? w->width : left;
        if (w->delimiter)
            *to++ = ends_row ? '\n' : w->delimiter;
        else
            to = ends_row ? put_brackets(w, i + 1, to) : stpcpy(to, ", ");
    }
    await_turn(mine);
    if (!w->cause && fwrite(buffer, (size_t)(to - buffer), 1, w->stream) != 1)
        w->cause = errno;
}

static void write_elements(writing w)
{
    const td_shape *shape = &w.tensor->spec.shape;
    w.count = td_shape_elements(shape);
    w.width = shape->rank > (w.delimiter ? 1 : 0) ? shape->dims[shape->rank - 1] : 1;
    parallel_in_turns(td_ceil_div(w.count, BLOCK), write_block, &w);
    errno = w.cause ? w.cause : errno;
}

td_code csv_table_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    (void)count, (void)error;
    write_elements((writing){&outputs->tensor, stream, ','});
    return TD_OK;
}

td_code tsv_table_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    (void)count, (void)error;
    write_elements((writing){&outputs->tensor, stream, '\t'});
    return TD_OK;
}

static void write_lists(const td_tensor *tensor, bool shows_type, FILE *stream)
{
    if (td_shape_elements(&tensor->spec.shape) == 0) {
        fputs("[]", stream);
        return;
    }
    for (int axis = 0; axis < tensor->spec.shape.rank; axis++)
        putc('[', stream);
    write_elements((writing){tensor, stream, .shows_type = shows_type});
}

void put_json_data(const td_tensor *tensor, FILE *stream)
{
    write_lists(tensor, false, stream);
}

td_code json_write(const td_output *outputs, size_t count, FILE *stream, td_error *error)
{
    json_auto_t *names = json_object();
    for (size_t i = 0; i < count; i++) {
        if (count > 1) {
            json_t *name = json_string(outputs[i].name);
            if (json_object_set_new(names, outputs[i].name, name) != 0 ||
                json_object_size(names) <= i)
                return td_invalid(error, "each tensor needs a name of its own, in UTF-8");
            fputs(i ? ", " : "{", stream);
            json_dumpf(name, stream, JSON_ENCODE_ANY);
            fputs(": ", stream);
        }
        write_lists(&outputs[i].tensor, true, stream);
    }
    fputs(count > 1 ? "}\n" : "\n", stream);
    return TD_OK;
}
