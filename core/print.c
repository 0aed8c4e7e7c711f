/* Tensors as text. */
#include "core/print.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "core/decimal.h"
#include "core/error.h"
#include "core/spec.h"
#include "core/tensor.h"

enum { LINE_WIDTH = 100, EIGHT_DIGITS = 100000000 };

/* Eight digits at once, with leading zeros. Each step splits every lane of the word in two. */
static inline uint64_t eight_digits(uint64_t value)
{
    const uint64_t fours = value / 10000 | value % 10000 << 32;
    const uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

static char *put_integer(char *to, uint64_t value)
{
    const bool is_first = value < EIGHT_DIGITS;
    const uint64_t word = eight_digits(value % EIGHT_DIGITS);
    const int zeros = is_first ? __builtin_ctzll(word | UINT64_C(1) << 63) / 8 : 0;
    to = is_first ? to : put_integer(to, value / EIGHT_DIGITS);
    memcpy(to, &(uint64_t){word >> 8 * zeros | 0x3030303030303030}, sizeof word);
    return to + sizeof word - zeros;
}

static int count_digits(uint64_t value)
{
    static const uint64_t tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    const int at_least = (64 - __builtin_clzll(value)) * 1233 >> 12; /* times log10(2) */
    return at_least + (value >= tens[at_least]);
}

/* As %g would, with just enough digits. */
static char *put_decimal(char *to, td_decimal decimal)
{
    const int power = decimal.exponent + count_digits(decimal.digits) - 1;
    const bool is_small = power < 0 && power >= -4;
    stpcpy(to, "0.000");
    char *end = put_integer(to + 1 - (is_small ? power : 0), decimal.digits);
    while (end[-1] == '0')
        end--;
    if (is_small)
        return end;

    /* The digits before the point move one place forward. */
    const bool is_plain = power >= 0 && power < end - to - 1;
    char *point = to;
    for (; point <= to + (is_plain ? power : 0); point++) {
        point[0] = point[1];
        point[1] = '.';
    }
    end -= end == point + 1;
    if (is_plain)
        return end;
    end = stpcpy(end, power < 0 ? "e-0" : "e+0");
    return put_integer(end - (abs(power) >= 10), (uint64_t)abs(power));
}

static char *put_float(char *to, td_dtype dtype, double value)
{
    if (isnan(value))
        return stpcpy(to, "nan");
    *to = '-';
    to += signbit(value) != 0;
    value = fabs(value);
    if (isinf(value))
        return stpcpy(to, "inf");
    if (value < 1e9 && value == (int32_t)value) /* which keeps 1000 from becoming 1e+03 */
        return put_integer(to, (uint64_t)value);
    return put_decimal(to, td_shortest_decimal(dtype, value));
}

char *td_put_element(char *to, const td_tensor *tensor, int64_t index)
{
    const td_dtype dtype = tensor->spec.dtype;
    const long double value = td_element(dtype, tensor->data, index);
    if (td_is_float(dtype))
        return put_float(to, dtype, (double)value);
    if (dtype == TD_BOOL)
        return stpcpy(to, value != 0 ? "true" : "false");
    *to = '-';
    return put_integer(to + (value < 0), (uint64_t)fabsl(value));
}

td_element_string td_tensor_element_text(const td_tensor *tensor, int64_t index)
{
    td_element_string string;
    *td_put_element(string.text, tensor, index) = 0;
    return string;
}

struct printer {
    const td_tensor *tensor;
    bool cut;
    int width;    /* of the widest element seen */
    FILE *stream; /* NULL on the pass that only measures */
};

static void put(const struct printer *printer, int width, const char *text)
{
    if (printer->stream)
        fprintf(printer->stream, "%*s", width, text);
}

static void put_separator(const struct printer *printer, int axis, int64_t items_so_far)
{
    const int rank = (int)printer->tensor->spec.shape.rank;
    const int64_t per_line = td_max((LINE_WIDTH - rank) / (printer->width + 1), 1);
    if (axis == rank - 1 && items_so_far % per_line != 0) {
        put(printer, 0, " ");
        return;
    }
    put(printer, 0, axis < rank - 2 ? "\n\n" : "\n");
    put(printer, axis + 1, "");
}

static void put_axis(struct printer *printer, int axis, int64_t index)
{
    const td_shape *shape = &printer->tensor->spec.shape;
    if (axis == shape->rank) {
        const td_element_string element = td_tensor_element_text(printer->tensor, index);
        printer->width = (int)td_max(printer->width, (int64_t)strlen(element.text));
        put(printer, printer->width, element.text);
        return;
    }
    const int64_t length = shape->dims[axis];
    put(printer, 0, "[");
    for (int64_t i = 0, items = 0; i < length; i++, items++) {
        if (i > 0)
            put_separator(printer, axis, items);
        if (printer->cut && i == TD_EDGE_ITEMS && length - TD_EDGE_ITEMS > TD_EDGE_ITEMS) {
            put(printer, 0, "...");
            i = length - TD_EDGE_ITEMS - 1;
        } else {
            put_axis(printer, axis + 1, index * length + i);
        }
    }
    put(printer, 0, "]");
}

void td_print_spec(const td_spec *spec, FILE *stream)
{
    fprintf(stream, "%s %s", td_dtype_name(spec->dtype), td_shape_text(&spec->shape).text);
    const td_tensor scale = {{TD_FLOAT32}, &(float){spec->quant.scale}};
    if (td_is_quantized(spec))
        fprintf(stream, " scale %s zero point %d", td_tensor_element_text(&scale, 0).text,
                spec->quant.zero_point);
    fputc('\n', stream);
}

void td_print_elements(const td_tensor *tensor, bool cut, FILE *stream)
{
    if (td_shape_elements(&tensor->spec.shape) == 0) {
        fputs("[]", stream);
    } else {
        struct printer printer = {.tensor = tensor, .cut = cut};
        put_axis(&printer, 0, 0);
        printer.stream = stream;
        put_axis(&printer, 0, 0);
    }
    fputc('\n', stream);
}

td_code td_tensor_print(const td_tensor *tensor, int64_t limit, FILE *stream, td_error *error)
{
    TD_TRY(td_tensor_check(tensor, "tensor", error));
    td_print_spec(&tensor->spec, stream);
    td_print_elements(tensor, td_shape_elements(&tensor->spec.shape) > limit, stream);
    if (ferror(stream))
        return td_fail(error, TD_UNKNOWN, "cannot print the tensor: %s", strerror(errno));
    return TD_OK;
}
