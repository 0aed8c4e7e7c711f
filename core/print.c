/* Tensors as text. */
#include "core/print.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/error.h"
#include "core/spec.h"
#include "core/tensor.h"

enum { LINE_WIDTH = 100, EXACT_POWERS = 23 };

static td_element_string with_digits(double value, int digits)
{
    td_element_string string;
    snprintf(string.text, sizeof string.text, "%.*g", (int)td_clamp(digits, 1, DBL_DECIMAL_DIG),
             value);
    return string;
}

/* What with_digits' text would read back as, given the power of ten of the first digit. Where both
 * operands are exact, a division or a product rounds just as strtod does, in a tenth of the time.
 */
static double rounded_to_digits(double value, int power, int digits)
{
    static const double tens[EXACT_POWERS] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const int shift = digits - 1 - power;
    if (digits >= DBL_DIG || abs(shift) >= EXACT_POWERS)
        return strtod(with_digits(value, digits).text, NULL);
    return shift < 0 ? rint(value / tens[-shift]) * tens[-shift]
                     : rint(value * tens[shift]) / tens[shift];
}

static td_element_string float_text(td_dtype dtype, double value)
{
    if (isnan(value))
        return (td_element_string){"nan"};
    if (isinf(value) || value == 0)
        return with_digits(value, 1);
    /* Keeping every digit before the point keeps 1000 from becoming 1e+03. */
    const int power = (int)floor(log10(fabs(value)));
    int too_few = power >= 0 && power < 9 ? power : 0;
    int enough = dtype == TD_FLOAT64 ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
    double shortest = value;
    while (enough - too_few > 1) {
        const int digits = (too_few + enough + 1) / 2;
        const double rounded = rounded_to_digits(value, power, digits);
        if (td_nearest(dtype, rounded) == value) {
            enough = digits;
            shortest = rounded;
        } else {
            too_few = digits;
        }
    }
    return with_digits(shortest, enough);
}

td_element_string td_tensor_element_text(const td_tensor *tensor, int64_t index)
{
    const td_dtype dtype = tensor->spec.dtype;
    const long double value = td_element(dtype, tensor->data, index);
    if (td_is_float(dtype))
        return float_text(dtype, (double)value);
    if (dtype == TD_BOOL)
        return value != 0 ? (td_element_string){"true"} : (td_element_string){"false"};
    td_element_string string;
    snprintf(string.text, sizeof string.text, "%s%" PRIu64, value < 0 ? "-" : "",
             (uint64_t)fabsl(value));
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
    if (td_is_quantized(spec))
        fprintf(stream, " scale %s zero point %d", float_text(TD_FLOAT32, spec->quant.scale).text,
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
