#include "client/cli/formats/number.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/half.h"
#include "core/spec.h"
#include "core/util.h"

enum { LONGEST_NUMBER = 400, EXACT_POWERS = 28 }; /* 1e308 may be written out */

#define EXACT_INTEGERS (UINT64_C(1) << DBL_MANT_DIG)

typedef struct scanner {
    const char *at, *end;
    uint64_t mantissa;
    bool overflowed;
} scanner;

static inline bool take(scanner *s, const char *token)
{
    const size_t length = strlen(token);
    const bool found = (size_t)(s->end - s->at) >= length && memcmp(s->at, token, length) == 0;
    s->at += found ? length : 0;
    return found;
}

static inline bool take_one(scanner *s, char wanted)
{
    const bool found = s->at < s->end && *s->at == wanted;
    s->at += found;
    return found;
}

/* Returns how many. */
static inline int take_digits(scanner *s)
{
    const char *const start = s->at;
    for (unsigned digit; s->at < s->end && (digit = (unsigned)*s->at - '0') <= 9; s->at++) {
        s->overflowed |= __builtin_mul_overflow(s->mantissa, 10, &s->mantissa);
        s->overflowed |= __builtin_add_overflow(s->mantissa, digit, &s->mantissa);
    }
    return (int)(s->at - start);
}

/* True for a minus, which typography writes as U+2212. */
static inline bool take_sign(scanner *s)
{
    return !take_one(s, '+') && (take_one(s, '-') || take(s, "\u2212"));
}

static inline bool take_group_mark(scanner *s, char decimal)
{
    return take_one(s, decimal == '.' ? ',' : '.') || take_one(s, '\'') || take(s, "\u2019") ||
           take(s, "\u00a0") || take(s, "\u202f") || take(s, "\xa0");
}

static bool parse_word(const scanner *s, long double *value)
{
    static const struct {
        const char *word;
        double value;
    } words[] = {
        {"nan", NAN}, {"inf", INFINITY}, {"infinity", INFINITY}, {"true", 1}, {"false", 0}};
    const size_t length = (size_t)(s->end - s->at);
    for (size_t i = 0; i < TD_COUNT(words); i++)
        if (strlen(words[i].word) == length && strncasecmp(s->at, words[i].word, length) == 0) {
            *value = words[i].value;
            return true;
        }
    return false;
}

/* mantissa * 10^exponent, where one long double operation on exact operands settles the double:
 * everywhere but next to a tie. This is ten times as fast as strtod. */
static inline bool scale_quickly(uint64_t mantissa, int64_t exponent, double *value)
{
    static const long double powers[EXACT_POWERS] = {
        1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,  1e8L,  1e9L,
        1e10L, 1e11L, 1e12L, 1e13L, 1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L,
        1e20L, 1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};
    _Static_assert(LDBL_MANT_DIG >= 64, "the mantissa and the powers must be exact");
    static const double short_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                          1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                          1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (mantissa <= EXACT_INTEGERS && (uint64_t)-exponent < TD_COUNT(short_powers)) {
        *value = (double)(int64_t)mantissa / short_powers[-exponent]; /* exact operands too */
        return true;
    }
    if (llabs(exponent) >= EXACT_POWERS)
        return false;
    const long double close =
        exponent < 0 ? mantissa / powers[-exponent] : mantissa * powers[exponent];
    *value = (double)(close * (1 + LDBL_EPSILON));
    return *value == (double)(close * (1 - LDBL_EPSILON));
}

static double scale_slowly(const char *at, const char *end, int64_t exponent)
{
    char plain[LONGEST_NUMBER + 32], *next = plain;
    for (; at < end; at++)
        if (*at >= '0' && *at <= '9')
            *next++ = *at;
    snprintf(next, 32, "e%lld", (long long)exponent);
    return strtod(plain, NULL);
}

static bool parse_magnitude(scanner s, char decimal, number *parsed)
{
    const char *const start = s.at;
    const int whole = take_digits(&s);
    if (whole >= 1 && whole <= 3 && *start != '0')
        while (s.at < s.end && *s.at != decimal && take_group_mark(&s, decimal)) {
            if (take_digits(&s) != 3)
                return false;
            parsed->is_grouped = true;
        }
    const bool has_mark = take_one(&s, decimal);
    const int fraction = has_mark ? take_digits(&s) : 0;
    if (whole + fraction == 0)
        return !has_mark && parse_word(&s, &parsed->value);

    int64_t exponent = -fraction;
    scanner rest = {s.at, s.end};
    const bool has_exponent = take_one(&rest, 'e') || take_one(&rest, 'E');
    if (has_exponent) {
        const int sign = take_sign(&rest) ? -1 : 1, digits = take_digits(&rest);
        if (digits < 1 || digits > 5 || parsed->is_grouped)
            return false;
        exponent += sign * (int64_t)rest.mantissa;
    }
    if (rest.at != rest.end)
        return false;

    parsed->is_integer = !has_mark && !has_exponent && !s.overflowed;
    if (parsed->is_integer) {
        parsed->value = s.mantissa;
        return true;
    }
    double value;
    if (s.overflowed || !scale_quickly(s.mantissa, exponent, &value))
        value = scale_slowly(start, s.at, exponent);
    parsed->value = value;
    return isfinite(value);
}

bool parse_number(const char *text, size_t length, char decimal, number *parsed)
{
    scanner s = {text, text + length};
    const bool negative = take_sign(&s);
    *parsed = (number){0};
    if (length > LONGEST_NUMBER || !parse_magnitude(s, decimal, parsed))
        return false;
    if (negative)
        parsed->value = -parsed->value;
    return true;
}

/* With no check of the end or of overflow. Returns how many. */
static inline int64_t scan_digits(const char **at, uint64_t *value)
{
    const char *const start = *at;
    for (unsigned digit; (digit = (unsigned)**at - '0') <= 9; ++*at)
        *value = *value * 10 + digit;
    return *at - start;
}

const char *scan_plain_number(const char *at, char decimal, plain_number *parsed)
{
    enum { SAFE_DIGITS = 19 };
    static const double signs[] = {1, -1}; /* a branch on the sign would be mispredicted */
    const bool negative = *at == '-';
    at += negative;
    const bool leads_with_zero = *at == '0';
    uint64_t mantissa = 0, power = 0;
    const int64_t whole = scan_digits(&at, &mantissa);
    const char *const whole_end = at;
    int64_t exponent = 0;
    if (*at == decimal) {
        at++;
        exponent = -scan_digits(&at, &mantissa);
    }
    if (whole == 0 || whole - leads_with_zero - exponent > SAFE_DIGITS)
        return NULL;
    if (*at == 'e' || *at == 'E') {
        const int sign = *++at == '-' ? -1 : 1;
        at += *at == '-' || *at == '+';
        const int64_t digits = scan_digits(&at, &power);
        if (digits < 1 || digits > 3)
            return NULL;
        exponent += sign * (int64_t)power;
    }
    parsed->is_integer = at == whole_end;
    double value;
    if ((parsed->is_integer && mantissa > EXACT_INTEGERS) ||
        !scale_quickly(mantissa, exponent, &value))
        return NULL;
    parsed->value = value * signs[negative];
    return at;
}

static bool store_integer(td_dtype dtype, void *to, long double value)
{
    const size_t size = td_dtype_size(dtype);
    const bool is_signed = td_dtype_class_of(dtype) == TD_CLASS_SIGNED;
    const uint64_t most = dtype == TD_BOOL ? 1 : UINT64_MAX >> (64 - 8 * size + is_signed);
    if (!(value <= most && value >= (is_signed ? -1.0L - most : 0)))
        return false;
    const uint64_t magnitude = (uint64_t)fabsl(value), bits = value < 0 ? -magnitude : magnitude;
    memcpy(to, &bits, size);
    return magnitude == fabsl(value);
}

bool store_number(td_dtype dtype, void *data, int64_t index, long double value)
{
    uint16_t *const halves = data;
    double stored;
    switch (dtype) {
    case TD_FLOAT64: stored = ((double *)data)[index] = (double)value; break;
    case TD_FLOAT32: stored = ((float *)data)[index] = (float)value; break;
    case TD_FLOAT16:
        stored = td_from_float16(halves[index] = td_to_float16(td_to_odd_float((double)value)));
        break;
    case TD_BFLOAT16:
        stored = td_from_bfloat16(halves[index] = td_to_bfloat16(td_to_odd_float((double)value)));
        break;
    default:
        return store_integer(dtype, (char *)data + (size_t)index * td_dtype_size(dtype), value);
    }
    return !isinf(stored) || isinf(value);
}
