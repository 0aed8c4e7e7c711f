#include "client/cli/formats/number.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/decimal.h"
#include "core/half.h"
#include "core/spec.h"
#include "core/util.h"

enum { LONGEST_NUMBER = 400 }; /* 1e308 may be written out */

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
    return take_one(s, other_mark(decimal)) || take_one(s, '\'') || take(s, "\u2019") ||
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

/* mantissa * 10^exponent, unless that takes strtod. One division of exact operands is exact too. */
static inline bool scale_quickly(uint64_t mantissa, int64_t exponent, double *value)
{
    static const double powers[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    if ((uint64_t)-exponent >= TD_COUNT(powers) || mantissa > EXACT_INTEGERS)
        return td_decimal_value((td_decimal){mantissa, (int)exponent}, value);
    *value = (double)(int64_t)mantissa / powers[-exponent];
    return true;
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

/* Eight digits, the first in the lowest byte. Each step joins neighbouring lanes of the word. */
static inline uint64_t value_of_digits(uint64_t word)
{
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (word * 10000 + (word >> 32)) & 0xffffffff;
}

/* With no check of overflow. A word at a time, since a loop's end would be mispredicted. Returns
 * how many. */
static inline int64_t scan_digits(const char **at, const char *end, uint64_t *value)
{
    enum { WORD = sizeof(uint64_t) };
    static const uint32_t tens[WORD + 1] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8};
    const char *const start = *at;
    for (int count = WORD; count == WORD; *at += count) {
        uint64_t word = 0;
        if (end - *at >= WORD)
            memcpy(&word, *at, WORD);
        else
            memcpy(&word, *at, (size_t)(end - *at));
        word ^= 0x3030303030303030;
        const uint64_t others = (word | (word + 0x7676767676767676)) & 0x8080808080808080;
        count = others ? __builtin_ctzll(others) / 8 : WORD;
        *value =
            *value * tens[count] + value_of_digits(word << (32 - 4 * count) << (32 - 4 * count));
    }
    return *at - start;
}

const char *scan_plain_number(const char *at, const char *end, char decimal, plain_number *parsed)
{
    enum { SAFE_DIGITS = 19 };
    static const double signs[] = {1, -1}; /* a branch on the sign would be mispredicted */
    const bool negative = *at == '-';
    at += negative;
    const char *const start = at;
    uint64_t mantissa = 0, power = 0;
    const int64_t whole = scan_digits(&at, end, &mantissa);
    const char *const whole_end = at;
    int64_t exponent = 0;
    if (*at == decimal) {
        at++;
        exponent = -scan_digits(&at, end, &mantissa);
    }
    int64_t significant = whole - exponent;
    for (const char *zero = start; significant > SAFE_DIGITS && (*zero == '0' || *zero == decimal);)
        significant -= *zero++ == '0';
    if (whole == 0 || significant > SAFE_DIGITS || -exponent > LONGEST_NUMBER)
        return NULL;
    if (*at == 'e' || *at == 'E') {
        const int sign = *++at == '-' ? -1 : 1;
        at += *at == '-' || *at == '+';
        const int64_t digits = scan_digits(&at, end, &power);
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
