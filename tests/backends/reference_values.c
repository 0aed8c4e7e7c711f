#include "tests/backends/reference_values.h"

#include <math.h>

#include "core/spec.h"
#include "core/tensor.h"
#include "core/util.h"
#include "tests/backends/data.h"

static const struct float_format {
    int digits, highest_exponent;
} formats[] = {
    [TD_FLOAT16] = {11, 15},
    [TD_BFLOAT16] = {8, 127},
    [TD_FLOAT32] = {24, 127},
    [TD_FLOAT64] = {53, 1023},
};

long double nearest_float(td_dtype dtype, long double value)
{
    if (value == 0 || !isfinite(value))
        return value;
    const struct float_format f = formats[dtype];
    const int last_place = (int)td_max(ilogbl(value), 1 - f.highest_exponent) - f.digits + 1;
    const long double rounded = ldexpl(rintl(ldexpl(value, -last_place)), last_place);
    return rounded != 0 && ilogbl(rounded) > f.highest_exponent ? rounded * INFINITY : rounded;
}

static long double clamped(td_dtype dtype, long double value)
{
    return fminl(fmaxl(value, lowest_of(dtype)), highest_of(dtype));
}

static long double wrapped(td_dtype dtype, unsigned __int128 value)
{
    const unsigned __int128 modulus = (unsigned __int128)1 << 8 * td_dtype_size(dtype);
    const long double remainder = (long double)(uint64_t)(value % modulus);
    return remainder > highest_of(dtype) ? remainder - (long double)modulus : remainder;
}

long double cast_element(const td_cast *cast, const td_tensor *input, int64_t index)
{
    const td_quant quant = cast->in_quant.scale != 0 ? cast->in_quant : input->spec.quant;
    const td_dtype from = quant.scale != 0 ? TD_FLOAT32 : input->spec.dtype, to = cast->dtype;
    long double x = td_element(input->spec.dtype, input->data, index);
    if (quant.scale != 0)
        x = nearest_float(TD_FLOAT32, (x - quant.zero_point) * quant.scale);

    if (cast->quant.scale != 0) {
        const long double steps =
            nearest_float(TD_FLOAT32, nearest_float(TD_FLOAT32, x) / cast->quant.scale);
        return clamped(to, (isnan(x) ? 0 : rintl(steps)) + cast->quant.zero_point);
    }
    if (to == TD_BOOL)
        return x != 0;
    if (td_is_float(to))
        return nearest_float(to, to == TD_BFLOAT16 ? nearest_float(TD_FLOAT64, x) : x);
    if (td_is_float(from))
        return isnan(x) ? 0 : clamped(to, cast->round ? rintl(x) : truncl(x));
    return cast->saturate ? clamped(to, x) : wrapped(to, (unsigned __int128)(__int128)x);
}

static bool holds_all(td_dtype holder, td_dtype held)
{
    if (!td_is_float(holder))
        return lowest_of(holder) <= lowest_of(held) && highest_of(holder) >= highest_of(held);
    if (!td_is_float(held))
        return highest_of(held) < ldexpl(1, formats[holder].digits);
    return formats[holder].digits >= formats[held].digits &&
           formats[holder].highest_exponent >= formats[held].highest_exponent;
}

static td_dtype promoted(td_dtype a, td_dtype b)
{
    static const td_dtype narrowest_first[] = {TD_BOOL,  TD_UINT8,  TD_INT8,  TD_UINT16,
                                               TD_INT16, TD_UINT32, TD_INT32, TD_UINT64,
                                               TD_INT64, TD_FLOAT32};
    if (holds_all(a, b) || holds_all(b, a))
        return holds_all(a, b) ? a : b;
    for (size_t i = 0; i < TD_COUNT(narrowest_first); i++)
        if (holds_all(narrowest_first[i], a) && holds_all(narrowest_first[i], b))
            return narrowest_first[i];
    return TD_FLOAT64;
}

td_dtype operand_dtype(const td_binary *binary, const td_spec *inputs)
{
    td_dtype dtype = TD_BOOL;
    for (int i = 0; i < 2 - binary->has_scalar; i++)
        dtype = promoted(dtype, td_is_quantized(&inputs[i]) ? TD_FLOAT32 : inputs[i].dtype);
    dtype = binary->dtype ? binary->dtype : dtype;
    if (dtype == TD_BOOL && (binary->mode == TD_BINARY_SUB || binary->mode == TD_BINARY_DIV))
        return TD_DTYPE_NONE;
    if (!binary->has_scalar || td_is_float(dtype) ||
        clamped(dtype, truncl(binary->scalar)) == binary->scalar)
        return dtype;
    return binary->mode >= TD_BINARY_EQ && !binary->dtype ? TD_FLOAT64 : TD_DTYPE_NONE;
}

static long double integer_result(td_binary_mode mode, td_dtype dtype, __int128 a, __int128 b)
{
    const unsigned __int128 x = (unsigned __int128)a, y = (unsigned __int128)b;
    const unsigned __int128 result = mode == TD_BINARY_ADD   ? x + y
                                     : mode == TD_BINARY_SUB ? x - y
                                     : mode == TD_BINARY_MUL ? x * y
                                                             : (unsigned __int128)(b ? a / b : 0);
    return dtype == TD_BOOL ? result != 0 : wrapped(dtype, result);
}

/* A double has more than twice the digits of the narrower types, so rounding again does no harm. */
static long double float_result(td_binary_mode mode, td_dtype dtype, double a, double b)
{
    return nearest_float(dtype, mode == TD_BINARY_ADD   ? a + b
                                : mode == TD_BINARY_SUB ? a - b
                                : mode == TD_BINARY_MUL ? a * b
                                                        : a / b);
}

long double binary_result(td_binary_mode mode, td_dtype dtype, long double a, long double b)
{
    switch (mode) {
    case TD_BINARY_MIN: return isunordered(a, b) ? NAN : fminl(a, b);
    case TD_BINARY_MAX: return isunordered(a, b) ? NAN : fmaxl(a, b);
    case TD_BINARY_EQ: return a == b;
    case TD_BINARY_NE: return a != b;
    case TD_BINARY_LT: return a < b;
    case TD_BINARY_LE: return a <= b;
    case TD_BINARY_GT: return a > b;
    case TD_BINARY_GE: return a >= b;
    default:
        return td_is_float(dtype) ? float_result(mode, dtype, (double)a, (double)b)
                                  : integer_result(mode, dtype, (__int128)a, (__int128)b);
    }
}
