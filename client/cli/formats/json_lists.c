/* Nested arrays of nothing but numbers, which is what large JSON files are. A tree of values would
 * take five times as long and four times the memory. */
#include <string.h>

#include "client/cli/formats/json.h"
#include "client/cli/formats/number.h"
#include "client/cli/formats/reader.h"

typedef struct scan {
    const char *at, *end;
    tensor_file *out;
    td_shape shape; /* a dimension is 0 until the first list at its depth has ended */
    int64_t count, capacity;
} scan;

static void skip_spaces(scan *s)
{
    while (s->at < s->end && (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t'))
        s->at++;
}

static bool take(scan *s, char wanted)
{
    skip_spaces(s);
    const bool found = s->at < s->end && *s->at == wanted;
    s->at += found;
    return found;
}

static bool take_number(scan *s)
{
    skip_spaces(s);
    const char *const start = s->at;
    while (s->at < s->end && ((*s->at >= '0' && *s->at <= '9') || *s->at == '.' || *s->at == '-' ||
                              *s->at == '+' || *s->at == 'e' || *s->at == 'E'))
        s->at++;
    number n;
    return s->count < s->capacity && parse_number(start, (size_t)(s->at - start), '.', &n) &&
           store_number(s->out->tensor.spec.dtype, s->out->tensor.data, s->count++, n.value);
}

static bool take_list(scan *s, int axis)
{
    if (!take(s, '['))
        return false;
    mapping_reach(&s->out->memory,
                  (size_t)(s->count + 1) * td_dtype_size(s->out->tensor.spec.dtype));
    int64_t length = 0, *expected = &s->shape.dims[axis];
    do {
        if (!(axis + 1 < s->shape.rank ? take_list(s, axis + 1) : take_number(s)))
            return false;
        length++;
    } while (take(s, ','));
    *expected = *expected ? *expected : length;
    return length == *expected && take(s, ']');
}

static bool has_any(const text *source, const char *characters)
{
    for (; *characters; characters++)
        if (memchr(source->at, *characters, source->size))
            return true;
    return false;
}

bool read_json_numbers(const reading *in, const text *source, tensor_file *out)
{
    scan s = {source->at, source->at + source->size, out};
    while (s.shape.rank <= TD_MAX_RANK && take(&s, '['))
        s.shape.rank++;
    s.at = source->at;
    s.capacity = (int64_t)source->size / 2;
    const td_dtype dtype = in->hints.dtype          ? in->hints.dtype
                           : has_any(source, ".eE") ? TD_FLOAT64
                                                    : TD_INT64;
    const bool is_read =
        s.shape.rank >= 1 && s.shape.rank <= TD_MAX_RANK &&
        allocate_tensor(in, &(td_spec){dtype, .shape = {1, {s.capacity}}}, out, NULL) == TD_OK &&
        take_list(&s, 0);
    skip_spaces(&s);
    if (is_read && s.at == s.end)
        out->tensor.spec.shape = s.shape;
    else
        tensor_file_close(out);
    return out->tensor.data != NULL;
}
